"""A campaign's decisions as a log."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import polars as pl

from almoner.campaign.batches import sheets
from almoner.campaign.expiry import Present
from almoner.campaign.ledger.events import STANDINGS, Event, Note, Ticket
from almoner.campaign.ledger.ledger import PAGE, Ledger
from almoner.campaign.state import State


def log(ledger: Ledger, present: Present) -> pl.DataFrame:
    """Each decision as it stands, a row each, by round."""
    state, blanks = present.state, dict[str, pl.Series]()
    for version in range(state.version, state.tariffs.first - 1, -1):
        blanks |= {n: c for n, c in _fields(state, version, []).items() if n not in blanks}
    rounds, frames = [], [_frame(state, state.version, [], blanks)]
    for events in _latest(ledger, present):
        events.sort(key=_version)
        frames += [_frame(state, v, list(run), blanks) for v, run in groupby(events, _version)]
        rounds += [event.ticket.round for event in events]
    # A field may have been text under some settings, and a number under others.
    return pl.concat(frames, how="diagonal_relaxed")[np.argsort(np.array(rounds, np.int64))]


def _latest(ledger: Ledger, present: Present) -> Iterator[list[Event]]:
    """From the end, where the first event met of a decision is its last."""
    seen = bytearray(present.last + 1)
    pages = (ledger.page(max(end - PAGE, 0), end) for end in range(present.last, 0, -PAGE))
    page: Sequence[Event | Note]
    for page in chain([present.expiries], pages):
        events = []
        for entry in reversed(page):
            if isinstance(entry, Event) and not seen[entry.ticket.round]:
                seen[entry.ticket.round] = True
                events.append(entry)
        yield events


def _version(event: Event) -> int:
    return event.ticket.version


def _frame(
    state: State, version: int, events: Sequence[Event], blanks: dict[str, pl.Series]
) -> pl.DataFrame:
    """It has the fields of every version, as `blanks` if need be, so all name columns alike."""
    spec, tickets = state.spec, [event.ticket for event in events]
    draws, logged = sheets.draws(spec, tickets), spec.log.probability if spec.log else None
    microseconds = pl.Series([round(t.decided_at * 1e6) for t in tickets], dtype=pl.Int64)
    kinds = pl.Series([event.kind for event in events], dtype=pl.Int64)
    chances = sheets.unpack([ticket.probabilities for ticket in tickets], len(spec.arms), 0.0)
    chances[[ticket.probabilities is None for ticket in tickets]] = np.nan
    fields = {name: blank.clear(len(events)) for name, blank in blanks.items()}
    fields |= _fields(state, version, tickets)
    return sheets.side_by_side(
        [
            (sheets.id_column(spec), pl.Series([t.id for t in tickets], dtype=pl.String)),
            *fields.items(),
            (spec.log.arm if spec.log else "arm", draws["arm"]),
            (logged if isinstance(logged, str) else "probability", draws["probability"]),
            ("holdout", draws["holdout"]),
            (spec.reward.field, pl.Series([event.counted for event in events], dtype=pl.Float64)),
            *_bills(state, events).items(),
            (sheets.STATUS, pl.Series(STANDINGS).gather(kinds)),
            *sheets.money_columns(spec, state.money_of(events)).items(),
            ("round", pl.Series([ticket.round for ticket in tickets], dtype=pl.Int64)),
            ("decided_at", microseconds.cast(pl.Datetime("us", "UTC"))),
            ("settings_version", pl.Series(np.full(len(events), version))),
            *(
                (f"probability_of_{name}", pl.Series(column, nan_to_null=True))
                for name, column in zip(spec.arms, chances.T, strict=True)
            ),
        ]
    )


def _fields(state: State, version: int, tickets: Sequence[Ticket]) -> dict[str, pl.Series]:
    records, fields = state.records_at(version), {}
    rows = [ticket.row for ticket in tickets]
    table = np.frombuffer(b"".join(rows)).reshape(len(rows), len(records.columns))
    for name, values, labels in records.decode(table):
        if values.ndim > 1:
            fields[name] = pl.Series(values, dtype=pl.Array(pl.Float64, values.shape[1]))
        elif labels is None:
            fields[name] = pl.Series(values, nan_to_null=True)
        else:  # The negative codes pick the blanks at the end.
            fields[name] = pl.Series([*labels, None, None]).gather(values.astype(np.int64))
    keys = [records.keys(t.row, t.keys, ()) for t in tickets if records.key_fields]
    for name in records.key_fields:
        fields.setdefault(name, pl.Series([own.get(name) for own in keys], dtype=pl.String))
    return fields


def _bills(state: State, events: Sequence[Event]) -> dict[str, pl.Series]:
    bills = sheets.unpack([event.bills for event in events], len(state.budgets), np.nan)
    arms, places = np.array([event.ticket.arm for event in events]), state.tariffs.bill_columns
    columns = {name: np.full(len(events), np.nan) for name in places.values()}
    for (arm, budget), name in places.items():
        np.copyto(columns[name], bills[:, budget], where=arms == arm)
    return {name: pl.Series(column, nan_to_null=True) for name, column in columns.items()}
