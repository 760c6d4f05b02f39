"""almoner correct"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson

_MEANINGS = {
    "new": "corrected",
    "repeated": "right already",
    "blank": "left out for having no reward or cost",
}


def correct(
    campaign: live.CampaignFile,
    corrections: Annotated[Path, Parameter(help="A table of ids, with rewards, costs or both.")],
    /,
    *,
    store: live.Store,
    confirm: live.Confirm = False,
    as_json: AsJson = False,
) -> None:
    """Replace rewards and costs that were reported wrongly, or none if a row is refused.

    A blank leaves that value as it is. `almoner explain --id` still shows the old ones.
    """
    with live.open_matching(campaign, store) as running:
        receipt, status = running.correct_many(corrections, confirm=confirm), running.status()
    live.print_receipt("Corrections", _MEANINGS, receipt, status, as_json)
