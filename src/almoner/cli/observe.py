"""almoner observe"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson

_MEANINGS = {
    "new": "new",
    "late": "new, but after the waiting time",
    "unbilled": "new, and still awaiting a cost",
    "repeated": "known already",
    "blank": "left out for having no reward or cost",
}


def observe(
    campaign: live.CampaignFile,
    outcomes: Annotated[Path, Parameter(help="A table of ids, with rewards, costs or both.")],
    /,
    *,
    store: live.Store,
    confirm: live.Confirm = False,
    as_json: AsJson = False,
) -> None:
    """Learn the rewards and costs in every row of a file, or in none if one is refused.

    Running it again changes nothing.
    """
    with live.open_matching(campaign, store) as running:
        receipt, status = running.observe_many(outcomes, confirm=confirm), running.status()
    live.print_receipt("Outcomes", _MEANINGS, receipt, status, as_json)
