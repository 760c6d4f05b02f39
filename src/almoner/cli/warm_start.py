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
    from almoner.offline.logs.reader import read_log
    from almoner.offline.warm_start import teach
    from almoner.report.findings import reading_notes

    with live.open_matching(campaign, store) as running:
        past = read_log(running.state, log, weighted=False)
        result = teach(running, past)
    if as_json:
        print_json(result)
        return
    done = f"Learned from {result.learned:,} past decisions, and charged nothing."
    repeat = "This log was learned before; nothing has changed."
    print_lines(
        done if result.learned else repeat, *reading_notes(result.log), *past.reading.warnings
    )
