"""almoner assign"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson, print_json
from almoner.errors import InputError


def assign(
    campaign: live.CampaignFile,
    people: Annotated[Path, Parameter(help="A table with a row per person.")],
    /,
    *,
    store: live.Store,
    out: live.Out = None,
    as_json: AsJson = False,
) -> None:
    """Decide for every row of a file, or for none if one is refused.

    Running it again gives the same answers and spends nothing more.
    """
    from almoner.tables.write import save

    live.check_out(out, people, store)
    with live.open_campaign(campaign, store, create=True) as running:
        before = running.state.rounds
        decisions, status = running.assign(people), running.status()
    new = status.decisions - before
    repeated = len(decisions) - new
    if out is not None:
        try:
            save(decisions, out)
        except InputError as error:
            raise InputError(f"{error}; the decisions are stored, so run this again") from None
    if as_json:
        rows = {} if out else {"decisions": decisions.to_dicts()}
        print_json({"new": new, "repeated": repeated, **rows, "status": status})
    elif out is None:
        live.print_csv(decisions)
    live.tell(f"Rows decided: {new:,}.")
    if repeated:
        live.tell(f"Rows that had their answer already, and are not charged again: {repeated:,}.")
    if new and not before:
        live.tell("These are the store's first decisions. If they should not be, check --store.")
    if new and running.spec.id is None:
        live.tell("The campaign has no `id`, so this file would be charged again if it is edited.")
    live.tell(*status.notes)
