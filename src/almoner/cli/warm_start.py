"""almoner warm-start"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson, print_json, print_lines


def warm_start(
    campaign: live.CampaignFile,
    log: Annotated[Path, Parameter(help="Past decisions, with their arms and outcomes.")],
    /,
    *,
    store: live.Store,
    as_json: AsJson = False,
) -> None:
    """Teach a live campaign from a log, charging nothing to its budgets."""
    from almoner.campaign.file import read_spec
    from almoner.campaign.state import State
    from almoner.offline.logs.reader import read_log
    from almoner.offline.warm_start import teach
    from almoner.report.findings import reading_notes

    # Read first, so that a bad log leaves no new store behind.
    past = read_log(State(read_spec(campaign)), log, weighted=False)
    with live.open_campaign(campaign, store, create=True) as running:
        result = teach(running, past)
    if as_json:
        print_json(result)
        return
    done = f"Learned from {result.learned:,} past decisions, and charged nothing."
    repeat = "This log was learned before; nothing has changed."
    print_lines(
        done if result.learned else repeat, *reading_notes(result.log), *past.reading.warnings
    )
