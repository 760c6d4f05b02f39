"""What the commands of a live campaign share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from almoner.cli.output import printable
from almoner.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from almoner.campaign.campaign import Campaign

CampaignFile = Annotated[Path, Parameter(help="The campaign file.")]
Store = Annotated[
    str, Parameter(env_var="ALMONER_STORE", help="An SQLite file, or a postgresql:// address.")
]
Out = Annotated[
    Path | None,
    Parameter(help="A .csv or .parquet file to write. Default: CSV on standard output."),
]


def open_campaign(campaign: Path, store: str, *, create: bool) -> "Campaign":
    from almoner.campaign.campaign import Campaign

    return Campaign(campaign, store, create=create)


def check_distinct(target: Path | None, *inputs: Path | str) -> None:
    if target is not None and target.resolve() in [Path(path).resolve() for path in inputs]:
        raise InputError(f"{target} is also an input of this command; write to another file")


def check_out(out: Path | None, *inputs: Path | str) -> None:
    from almoner.tables.write import check_target

    if out is not None:
        check_distinct(out, *inputs)
        check_target(out)


def print_csv(frame: "pl.DataFrame") -> None:
    from almoner.tables.write import as_csv

    sys.stdout.flush()
    sys.stdout.buffer.write(as_csv(frame))
    sys.stdout.buffer.flush()


def tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)
