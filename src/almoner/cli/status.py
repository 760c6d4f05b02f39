"""almoner status"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson, print_json, print_lines, print_table
from almoner.cli.targets import PAGE, check_target
from almoner.errors import InputError
from almoner.report.page import Section

if TYPE_CHECKING:
    from almoner.campaign.campaign import Campaign


def status(
    campaign: live.ComparedFile = None,
    /,
    *,
    store: live.Store,
    report: Annotated[
        Path | None, Parameter(help="Also write an HTML page here, with who gets what.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show where a live campaign stands: its money, its parity and its measured lift."""
    from almoner.report.status import alarms, prices, status_page, summary, tables

    check_target(report, PAGE, campaign, store)
    with live.open_stored(campaign, store) as running:
        standing = running.status()
        if report is not None:
            status_page(standing, live.title(campaign), _rules(running)).save(report)
    if as_json:
        print_json(standing)
        return
    print_lines(*alarms(standing), *summary(standing), *prices(standing))
    for title, rows in tables(standing).items():
        print()
        print_table(title, rows)


def _rules(running: "Campaign") -> Section:
    from almoner.report.segments import segments_section

    try:
        return segments_section(running.segments())
    except InputError as error:
        return Section("Who gets what", [f"There are no rules to show: {error}."])
