"""Tables of people and of outcomes, read into the ids and packed rows that a campaign takes."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import Ticket
from almoner.campaign.ledger.ids import AUTOMATIC, read_id, read_new_id
from almoner.campaign.lottery import HELD_OUT
from almoner.campaign.state import State
from almoner.checks import LARGEST_AMOUNT
from almoner.compiled import Floats
from almoner.errors import InputError
from almoner.tables.labels import label_key
from almoner.tables.read import read_table
from almoner.tables.table import Table

Result = TypeVar("Result")


def id_column(spec: Spec) -> str:
    return spec.id or "id"


def cost_columns(spec: Spec) -> dict[tuple[int, int], str]:
    """By arm and budget, the column of each reported cost. Unless named, it is the budget's."""
    return {
        (index, list(spec.budgets).index(budget)): cost.reported or budget
        for index, arm in enumerate(spec.arms.values())
        for budget, cost in arm.cost.items()
        if cost.max is not None
    }


def blame(table: Table, index: int, check: Callable[..., Result], *arguments: Any) -> Result:
    """Run a check on behalf of a row, which any refusal then names."""
    try:
        return check(*arguments)
    except InputError as error:
        raise InputError(f"{table.where(index)}: {error}") from None


def warn(table: Table, message: str) -> None:
    logging.getLogger("almoner").warning("%s: %s", table.name, message)


def open_people(state: State, source: object) -> Table:
    """Without an id column every column is loaded, since any may tell two files apart."""
    fields = state.records.fields
    if state.spec.id is not None:
        return read_table(source, [state.spec.id, *fields])
    return read_table(source)


def read_people(state: State, table: Table) -> tuple[list[str], list[bytes]]:
    rows, missing, unknown = state.records.read_table(table)
    for counts, what in [(missing, "no value"), (unknown, "a level that is not declared")]:
        for field, count in counts.items():
            if count:
                warn(table, f"rows with {what} in {field!r}, which counts as average: {count:,}")
    if state.spec.id is not None:
        return _ids(table, state.spec.id, read_new_id), _pack(rows)
    prefix = AUTOMATIC + _fingerprint(table, state.records.fields, rows)
    return [f"{prefix}-{number}" for number in range(1, len(rows) + 1)], _pack(rows)


def open_outcomes(state: State, source: object) -> Table:
    spec = state.spec
    return read_table(source, [id_column(spec), spec.reward.field, *cost_columns(spec).values()])


def read_outcomes(state: State, whole: Table) -> tuple[Table, list[str], list[float]]:
    """The rows that have a reward, with their ids and rewards."""
    field = state.spec.reward.field
    rewards = whole.numbers(field)
    table, rewards = whole.take(~np.isnan(rewards)), rewards[~np.isnan(rewards)]
    for index in np.flatnonzero(state.refuses(rewards))[:1]:
        try:
            state.check_reward(rewards[index].item())
        except InputError as error:
            raise InputError(f"{table.where(index)}, {field}: {error}") from None
    return table, _ids(table, id_column(state.spec), read_id), rewards.tolist()


def read_costs(state: State, table: Table, arms: Sequence[int]) -> list[bytes]:
    """A cost's column is read only in the rows of the arms that report it."""
    costs, given = np.zeros((len(table), len(state.budgets))), np.array(arms, np.int64)
    for (arm, budget), column in cost_columns(state.spec).items():
        if not (billed := given == arm).any():
            continue
        part = table.take(billed)
        costs[billed, budget] = amounts = part.numbers(column) + 0.0
        for index in np.flatnonzero(~((amounts >= 0) & (amounts <= LARGEST_AMOUNT)))[:1]:
            raise InputError(
                f"{part.where(index)}, {column}: {state.arms.names[arm]!r} is billed later; give "
                "its cost, 0 or more, or leave the reward blank until that is known"
            )
    return _pack(costs)


def decisions(state: State, tickets: Sequence[Ticket]) -> pl.DataFrame:
    columns = {
        "arm": pl.Series([state.arms.names[ticket.arm] for ticket in tickets], dtype=pl.String),
        "probability": pl.Series([ticket.probability for ticket in tickets], dtype=pl.Float64),
        "holdout": pl.Series([ticket.trial == HELD_OUT for ticket in tickets], dtype=pl.Boolean),
    }
    ids = pl.Series([ticket.id for ticket in tickets], dtype=pl.String)
    return side_by_side([(id_column(state.spec), ids), *columns.items()])


def side_by_side(columns: Sequence[tuple[str, pl.Series]]) -> pl.DataFrame:
    """A name that an earlier column has taken gets an underscore."""
    named: dict[str, pl.Series] = {}
    for name, column in columns:
        while label_key(name) in named:
            name += "_"
        named[label_key(name)] = column.alias(name)
    return pl.DataFrame(list(named.values()))


def _ids(table: Table, column: str, read: Callable[[object], str]) -> list[str]:
    ids: list[str] = []
    texts = table.texts(column)
    try:
        ids.extend(read(text or "") for text in texts)
    except InputError as error:
        raise InputError(f"{table.where(len(ids))}, {column}: {error}") from None
    return ids


def _pack(rows: Floats) -> list[bytes]:
    whole, size = rows.tobytes(), 8 * rows.shape[1]
    return [whole[index * size : (index + 1) * size] for index in range(len(rows))]


def _fingerprint(table: Table, fields: Sequence[str], rows: Floats) -> str:
    """The same for a file saved again, in another format or with its columns in another order."""
    digest, used = (
        hashlib.sha256(f"{len(rows)}".encode() + rows.tobytes()),
        set(map(label_key, fields)),
    )
    for column in sorted(table.columns, key=label_key):
        if label_key(column) not in used:
            with suppress(InputError):  # It is named twice, or holds more than a value a row.
                digest.update(msgspec.json.encode(table.texts(column)))
    return digest.hexdigest()[:16]
