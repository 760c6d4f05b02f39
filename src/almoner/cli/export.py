"""almoner export"""

from almoner.cli import live
from almoner.cli.output import AsJson, print_json


def export(
    campaign: live.CampaignFile,
    /,
    *,
    store: live.Store,
    out: live.Out = None,
    as_json: AsJson = False,
) -> None:
    """Write every decision with its record, outcome and money, as a log for `evaluate`."""
    from almoner.tables.write import save

    live.check_out(out, store)
    with live.open_campaign(campaign, store, create=False) as running:
        log = running.export()
    if out is not None:
        save(log, out)
        live.tell(f"{len(log):,} decisions written to {out}.")
    if as_json:
        print_json({"rows": len(log)} | ({} if out else {"decisions": log.to_dicts()}))
    elif out is None:
        live.print_csv(log)
