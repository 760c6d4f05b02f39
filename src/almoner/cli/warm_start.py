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
    randomised: Annotated[
        bool,
        Parameter(
            negative=(), help="Its arms were drawn at random, though it has no probabilities."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Teach a live campaign from a log, charging nothing to its budgets."""
    from almoner.offline.logs.reader import read_log
    from almoner.offline.warm_start import teach
    from almoner.report.findings import reading_notes

    with live.open_matching(campaign, store) as running:
        past = read_log(running.state, log, weighted=False)
        result = teach(running, past, randomised)
    if as_json:
        print_json(result)
        return
    done = [f"Learned from {result.learned:,} past decisions, and charged nothing."]
    if result.repeated:
        done.append(f"Rows that were learned before, and are passed over: {result.repeated:,}.")
    if not result.randomised:
        done.append(
            "The log has no probabilities, so what it says of the arms' effects is held lightly. "
            "For a log whose arms were drawn at random, pass --randomised."
        )
    if not result.learned:
        done = ["This log was learned before; nothing has changed."]
    print_lines(*done, *reading_notes(result.log), *past.reading.warnings)
