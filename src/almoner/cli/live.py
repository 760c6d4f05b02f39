"""What the commands of a live campaign share."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from almoner.cli.output import escaped, print_json, print_table, tell

if TYPE_CHECKING:
    import polars as pl

    from almoner.campaign.answers import Receipt
    from almoner.campaign.campaign import Campaign
    from almoner.campaign.status import Status

CampaignFile = Annotated[Path, Parameter(help="The campaign file.")]
ComparedFile = Annotated[
    Path | None, Parameter(help="A campaign file to compare with the stored settings.")
]
Store = Annotated[
    str, Parameter(env_var="ALMONER_STORE", help="An SQLite file, or a postgresql:// address.")
]
Out = Annotated[
    Path | None,
    Parameter(help="A .csv or .parquet file to write. Default: CSV on standard output."),
]
Confirm = Annotated[
    bool, Parameter(negative=(), help="Accept values that are far beyond their max or range.")
]


def open_matching(campaign: Path, store: str) -> "Campaign":
    """For a command that writes, which must not act on settings that its user has not seen."""
    from almoner.campaign.campaign import Campaign

    return Campaign(campaign, store, create=False)


def open_stored(campaign: Path | None, store: str) -> "Campaign":
    """With the stored settings, whatever the file says, unless it is another campaign's."""
    from almoner.campaign.campaign import Campaign

    running = Campaign.open(store)
    try:
        if campaign is not None and (changed := running.differences(campaign)):
            more = f"; and {len(changed) - 1} more" if changed[1:] else ""
            tell(
                f"{campaign} differs from the stored settings ({changed[0]}{more}). The stored "
                "ones are used; `almoner apply` changes them."
            )
    except BaseException:
        running.close()
        raise
    return running


def title(campaign: Path | None) -> str:
    return "Campaign" if campaign is None else campaign.stem


def print_csv(frame: "pl.DataFrame") -> None:
    from almoner.tables.write import as_csv

    sys.stdout.flush()
    sys.stdout.buffer.write(escaped(as_csv(frame).decode()).encode())
    sys.stdout.buffer.flush()


def print_receipt(
    heading: str, meanings: Mapping[str, str], receipt: "Receipt", status: "Status", as_json: bool
) -> None:
    """`meanings` words the fields of the receipt that matter to this command."""
    from msgspec.structs import asdict

    counts = asdict(receipt)
    if as_json:
        print_json(counts | {"status": status})
    else:
        print_table(heading, [{"": text, "rows": counts[key]} for key, text in meanings.items()])
    tell(*status.notes)
