"""What the tables of a campaign have in common: their columns' names, and messages about rows."""

import logging
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl

from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import Ticket
from almoner.campaign.ledger.ids import read_id
from almoner.campaign.lines import padded
from almoner.campaign.lottery import HELD_OUT
from almoner.compiled import Floats
from almoner.errors import InputError
from almoner.tables.labels import label_key
from almoner.tables.table import Table

Result = TypeVar("Result")

STATUS = "status"


def id_column(spec: Spec) -> str:
    return spec.id or "id"


def blame(table: Table, index: int, check: Callable[..., Result], *arguments: Any) -> Result:
    """Run a check on behalf of a row, which any refusal then names."""
    try:
        return check(*arguments)
    except InputError as error:
        raise InputError(f"{table.where(index)}: {error}") from None


def warn(table: Table, message: str) -> None:
    logging.getLogger("almoner").warning("%s: %s", table.name, message)


def read_ids(table: Table, column: str) -> list[str]:
    ids: list[str] = []
    texts = table.identifiers(column)
    try:
        ids.extend(read_id(text or "") for text in texts)
    except InputError as error:
        raise InputError(f"{table.where(len(ids))}, {column}: {error}") from None
    return ids


def pack(rows: Floats) -> list[bytes]:
    whole, size = rows.tobytes(), 8 * rows.shape[1]
    return [whole[index * size : (index + 1) * size] for index in range(len(rows))]


def unpack(lists: Sequence[bytes | None], count: int, blank: float) -> Floats:
    """A row for each packed list of `count` amounts, or of fewer, or none."""
    none = padded(None, count, blank)
    given = (packed or none for packed in lists)
    whole = (p if len(p) == len(none) else padded(p, count, blank) for p in given)
    return np.frombuffer(bytearray().join(whole)).reshape(len(lists), count)


def draws(spec: Spec, tickets: Sequence[Ticket]) -> dict[str, pl.Series]:
    arms = pl.Series([ticket.arm for ticket in tickets], dtype=pl.Int64)
    return {
        "arm": pl.Series(list(spec.arms)).gather(arms),
        "probability": pl.Series([ticket.probability for ticket in tickets], dtype=pl.Float64),
        "holdout": pl.Series([ticket.side == HELD_OUT for ticket in tickets], dtype=pl.Boolean),
    }


def money_columns(spec: Spec, money: Floats) -> dict[str, pl.Series]:
    return {
        f"{name}_{what}": pl.Series(money[:, part, budget])
        for part, what in enumerate(("spent", "held"))
        for budget, name in enumerate(spec.budgets)
    }


def side_by_side(columns: Sequence[tuple[str, pl.Series]]) -> pl.DataFrame:
    """A name that an earlier column has taken gets an underscore."""
    named: dict[str, pl.Series] = {}
    for name, column in columns:
        free = unused(name, named)
        named[label_key(free)] = column.alias(free)
    return pl.DataFrame(list(named.values()))


def unused(name: str, taken: Container[str]) -> str:
    """`name`, with underscores added until its key is not `taken`."""
    while label_key(name) in taken:
        name += "_"
    return name
