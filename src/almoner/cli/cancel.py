"""almoner cancel"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson
from almoner.errors import InputError

_MEANINGS = {"new": "cancelled", "repeated": "cancelled already"}


def cancel(
    campaign: live.CampaignFile,
    table: Annotated[Path | None, Parameter(help="A table with a column of ids.")] = None,
    /,
    *,
    store: live.Store,
    ids: Annotated[
        list[str] | None,
        Parameter(name="--id", consume_multiple=True, negative=(), help="One id, or several."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Free the money of decisions that were not carried out, or of none if one is refused.

    Running it again changes nothing.
    """
    from almoner.cli.id_list import IdList

    if table is None and not ids:
        raise InputError("say which decisions to cancel: give a table of ids, --id ID, or both")
    with live.open_matching(campaign, store) as running:
        receipt = running.cancel_many(IdList(running.spec, table, ids) if ids else table)
        status = running.status()
    live.print_receipt("Decisions", _MEANINGS, receipt, status, as_json)
