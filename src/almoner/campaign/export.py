"""A campaign's decisions as a log, and files of them that are safe to open in a spreadsheet."""

import os
import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from almoner.campaign.ledger.events import EXPIRED, STANDINGS, Ticket
from almoner.campaign.money import Tariff
from almoner.campaign.sheets import cost_columns, decisions, side_by_side
from almoner.campaign.state import State
from almoner.errors import InputError
from almoner.tables.labels import FORMULA

_PAGE = 50_000
_PLAIN_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def log(state: State, pages: Iterable[list[Ticket]]) -> pl.DataFrame:
    """The last version of every ticket, a row each, by round."""
    frames = [
        _frame(state, page[start : start + _PAGE])
        for page in pages
        for start in range(0, len(page), _PAGE)
    ]
    whole = pl.concat(frames or [_frame(state, [])])
    rounds = whole.to_series(-2)
    last = rounds.is_last_distinct()
    return whole.filter(last)[rounds.filter(last).arg_sort()]


def as_csv(frame: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which readers drop."""
    columns = [_defuse(c) if c.dtype == pl.String else c for c in frame.iter_columns()]
    names = _defuse(pl.Series(frame.columns))
    safe = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return safe.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.6fZ").encode()


def check_target(path: Path) -> None:
    """Refuse, before anything is decided, a path that `save` could not write."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(
            f"{path}: cannot write this kind of file; end its name in .csv or .parquet"
        )
    with suppress(OSError):
        if path.parent.is_dir() and os.access(path.parent, os.W_OK) and not path.is_dir():
            return
    raise InputError(f"{path} cannot be written; give a file in a folder that you can write to")


def save(frame: pl.DataFrame, path: Path) -> None:
    """Replace `path` in one step. Excel needs the byte-order mark to read a CSV as UTF-8."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        if path.exists():  # A file that was kept private stays so.
            draft.touch()
            shutil.copymode(path, draft)
        if path.suffix.lower() == ".parquet":
            frame.write_parquet(draft)
        else:
            text = as_csv(frame)
            draft.write_bytes(text if text.isascii() else "\ufeff".encode() + text)
        draft.replace(path)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be written: {error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _defuse(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(f"^{FORMULA}") & ~texts.str.contains(_PLAIN_NUMBER)
    return ("'" + texts).zip_with(risky.fill_null(False), texts)


def _frame(state: State, tickets: Sequence[Ticket]) -> pl.DataFrame:
    spec, (ids, arm, probability, holdout) = state.spec, decisions(state, tickets).iter_columns()
    logged = spec.log.probability if spec.log else None
    rewards = [t.assumed if t.kind == EXPIRED else t.reward for t in tickets]
    tariff, shape = Tariff(spec), (len(tickets), 2, len(spec.budgets))
    amounts = (amount for t in tickets for part in tariff.amounts(t) for amount in part)
    money = np.fromiter(amounts, np.float64).reshape(shape)
    microseconds = pl.Series([round(t.decided_at * 1e6) for t in tickets], dtype=pl.Int64)
    return side_by_side(
        [
            (ids.name, ids),
            *_fields(state, tickets).items(),
            (spec.log.arm if spec.log else "arm", arm),
            (logged if isinstance(logged, str) else "probability", probability),
            ("holdout", holdout),
            (spec.reward.field, pl.Series(rewards, dtype=pl.Float64)),
            *_reported(state, tickets).items(),
            ("status", pl.Series([STANDINGS[t.kind] for t in tickets], dtype=pl.String)),
            *((f"{b}_spent", pl.Series(money[:, 0, j])) for j, b in enumerate(spec.budgets)),
            *((f"{b}_held", pl.Series(money[:, 1, j])) for j, b in enumerate(spec.budgets)),
            ("round", pl.Series([t.round for t in tickets], dtype=pl.Int64)),
            ("decided_at", microseconds.cast(pl.Datetime("us", "UTC"))),
        ]
    )


def _fields(state: State, tickets: Sequence[Ticket]) -> dict[str, pl.Series]:
    records = state.records
    rows = np.frombuffer(b"".join(t.row for t in tickets))
    columns = iter(rows.reshape(len(tickets), len(records.fields)).T)
    fields = {
        n: pl.Series(next(columns), nan_to_null=True) for n in records.numbers + records.cost_fields
    }
    for name, labels in records.levels + records.groups:
        # The code of an unknown level, −1, picks the blank at the end.
        fields[name] = pl.Series([*labels.names, None]).gather(next(columns).astype(np.int64))
    return fields


def _reported(state: State, tickets: Sequence[Ticket]) -> dict[str, pl.Series]:
    blank = np.full(len(state.budgets), np.nan).tobytes()
    costs = np.frombuffer(b"".join(t.costs or blank for t in tickets))
    costs = costs.reshape(len(tickets), len(state.budgets))
    arms, places = np.array([t.arm for t in tickets]), cost_columns(state.spec)
    columns = {name: np.full(len(tickets), np.nan) for name in places.values()}
    for (arm, budget), name in places.items():
        np.copyto(columns[name], costs[:, budget], where=arms == arm)
    return {name: pl.Series(column, nan_to_null=True) for name, column in columns.items()}
