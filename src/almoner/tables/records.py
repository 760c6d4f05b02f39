"""Tables from formats that name the fields anew in each record."""

from collections.abc import Container, Iterable, Iterator
from functools import cache
from itertools import islice

import polars as pl

from almoner.errors import InputError
from almoner.tables.batches import stack
from almoner.tables.header import Wanted, is_wanted
from almoner.tables.table import ROW, Table

MAX_COLUMNS = 2_000
BATCH_RECORDS = 20_000
# The column of the chance that a decision like this one was dropped from the log.
DROP_CHANCE = "pdrop"

Record = dict[str, str | None]


def table_of(
    name: str,
    records: Iterable[tuple[int, Record]],
    wanted: Wanted,
    zero_if_absent: Container[str] = (),
) -> Table:
    """A table from records, each with its line number. A field that a record lacks is blank."""
    titles: dict[str, None] = {}
    keep = cache(lambda title: is_wanted(title, wanted))

    def batches(rest: Iterator[tuple[int, Record]]) -> Iterator[pl.DataFrame]:
        while batch := list(islice(rest, BATCH_RECORDS)):
            present = dict.fromkeys(title for _, record in batch for title in record)
            titles.update(present)
            if sum(map(keep, titles)) > MAX_COLUMNS:
                raise InputError(f"{name}: more than {MAX_COLUMNS} different fields; keep fewer")
            cells = {
                title: pl.Series([record.get(title) for _, record in batch], dtype=pl.String)
                for title in filter(keep, present)
            }
            yield pl.DataFrame({ROW: [row for row, _ in batch], **cells})
        if not titles:
            raise InputError(f"{name}: no record has any field; export the data again")

    cells = stack(batches(iter(records)))
    zeros = [title for title in titles if title in zero_if_absent]
    return Table(name, cells, [(title, title) for title in titles], zero_if_absent=zeros)


def decision(arm: str | None, cost: str | None, probability: str | None, shared: Record) -> Record:
    """A logged decision under the common names. The reward is the negated cost."""
    reward = None if cost is None else repr(0.0 - float(cost))
    features = {feature_column(title): value for title, value in shared.items()}
    return {"arm": arm, "reward": reward, "probability": probability, **features}


def feature_column(title: str) -> str:
    """A feature's column name, kept apart from those of the decision itself."""
    own = ("arm", "reward", "probability", DROP_CHANCE)
    return f"feature.{title}" if title.lower() in own else title


def other_kind(name: str, row: int, kind: str) -> InputError:
    """The refusal of a Vowpal Wabbit log whose decisions are not one arm each."""
    kinds = {"ccb": "conditional bandit (CCB)", "slates": "slates", "ca": "continuous action"}
    return InputError(
        f"{name}, row {row}: a Vowpal Wabbit {kinds[kind]} log cannot be read; "
        "give a log with one action, from a list, for each decision"
    )
