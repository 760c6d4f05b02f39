"""Deciding for a table of people."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from almoner.campaign import expiry, standings
from almoner.campaign.batches import sheets
from almoner.campaign.batches.people import read_people
from almoner.campaign.batches.runs import Run
from almoner.campaign.batches.slices import in_slices, shuffled
from almoner.campaign.ledger.events import FILE, WAITING, Event, Note, Ticket
from almoner.campaign.ledger.ids import FILE_ID, check_unreserved, id_key
from almoner.campaign.ledger.ledger import Alike, Ledger
from almoner.campaign.state import State
from almoner.errors import BudgetExhausted, StoreError


class Assignment:
    """Making one checks every row and changes nothing. Then `store` or `try_out` decides."""

    def __init__(self, ledger: Ledger, source: object, clock: Callable[[], float]) -> None:
        self._ledger, self._clock = ledger, clock
        with ledger.reading:
            self._state, self._checked_at = ledger.state, ledger.head
            marks = self._marks()
        self._people = people = read_people(self._state, source)
        people.check_mark(marks)
        self._keys = list(map(id_key, people.ids))
        found = ledger.find_all(self._keys, self._checked_at)
        self._repeated = [True] * len(people.ids)
        self._answers = [self._answer(index, found) for index in range(len(people.ids))]
        order = shuffled(people.ids, self._state.spec.seed)
        self._new = [index for index in order if not self._repeated[index]]
        self._queued = len(self._new)
        self._run, self._sliced = Run(ledger, people.ids), False

    def store(self) -> pl.DataFrame:
        if self._new and self._state.spec.may_refuse:
            self._rehearse(on_copies=True)  # The money may run out, and then nothing is stored.
        if self._new:
            expiry.expire_all(self._ledger, self._clock())
        in_slices(self._ledger, self._checked_at, self._new, self._write)
        return self._frame({}, lambda: self._run.claim(self._clock()))

    def try_out(self) -> pl.DataFrame:
        """What `store` would answer now, and what each row would add to the spending."""
        state = self._rehearse(on_copies=False)
        money = state.money_of(self._answers).copy()
        money[self._repeated] = 0.0
        return self._frame(sheets.money_columns(state.spec, money), self._run.unshown)

    def _rehearse(self, on_copies: bool) -> State:
        now = self._clock()
        with expiry.as_of(self._ledger, now, private=True) as (state, _, _, tallies):
            events = self._dated(state, self._new, now)
            events = [Event(replace(e.ticket), now) for e in events] if on_copies else events
            try:
                state.take(events, tallies, len(events))
            except BudgetExhausted as error:
                raise BudgetExhausted(f"{self._people.table.name}: {error}") from None
        return state

    def _marks(self) -> list[bytes]:
        return [note.payload for note in self._ledger.notes(FILE_ID)]

    def _answer(self, index: int, found: dict[str, Alike]) -> Event:
        """The decision that a row repeats, or else a new one, which later rows may repeat."""
        people, key = self._people, self._keys[index]
        id, row, alike = people.ids[index], people.rows[index], found.get(key, ())
        if alike and (known := self._recognise(index, alike)):
            return known
        if people.own_ids:
            sheets.blame(people.table, index, check_unreserved, id)
        self._repeated[index] = False
        event = Event(Ticket(id, key, self._state.version, 0.0, row, keys=people.keys[index]), 0.0)
        found[key] = (*alike, event)
        return event

    def _recognise(self, index: int, alike: Alike, state: State | None = None) -> Event | None:
        table, ids, rows, keys, _ = self._people
        arguments = state or self._state, ids[index], rows[index], keys[index], alike
        return sheets.blame(table, index, standings.recognise, *arguments)

    def _write(self, indices: Sequence[int], raced: bool) -> None:
        ledger, now, state = self._ledger, self._clock(), self._ledger.state
        if indices[0] == self._new[0]:
            self._people.check_mark(marks := self._marks())
            if (mark := self._people.mark) is not None and not marks:
                ledger.write_note(Note(FILE_ID, FILE, now, state.rounds, state.version, mark))
        self._sliced = len(indices) < len(self._new)
        self._queued -= len(indices)
        if raced:
            indices = self._still_new(indices)
        ledger.record(self._dated(state, indices, now), self._queued + len(indices))
        if self._sliced:
            self._run.note(len(indices), now)

    def _still_new(self, indices: Sequence[int]) -> list[int]:
        ledger = self._ledger
        found = ledger.find_all([self._keys[index] for index in indices], ledger.head)
        for index in indices:
            alike = found.get(self._keys[index])
            if alike and (known := self._recognise(index, alike, ledger.state)):
                # In place, since later rows of the table may repeat this one.
                answer, self._repeated[index] = self._answers[index], True
                answer.ticket, answer.kind = known.ticket, known.kind
        return [index for index in indices if not self._repeated[index]]

    def _dated(self, state: State, indices: Sequence[int], now: float) -> list[Event]:
        if not state.records.reads_like(self._state.records):
            raise StoreError(
                f"{self._people.table.name}: the campaign's fields were changed while this was "
                "being assigned; assign it again to finish"
            )
        events = [self._answers[index] for index in indices]
        for event in events:
            ticket, event.at = event.ticket, now
            ticket.version, ticket.decided_at = state.version, now
        return events

    def _repeats(self, unshown: Callable[[], list[range]]) -> pl.Series:
        """A row is new if this is the first answer to show its decision, whichever run made it."""
        rounds = pl.Series([event.ticket.round for event in self._answers], dtype=pl.Int64)
        # One that has an outcome, was cancelled or has expired is no longer to be offered.
        waiting = pl.Series([event.kind == WAITING for event in self._answers], dtype=pl.Boolean)
        offers = waiting & rounds.is_first_distinct()
        own = ~pl.Series(self._repeated, dtype=pl.Boolean) & (not self._sliced)
        # Last, since what is claimed and then not returned is a repeat from then on.
        spans = [np.arange(span.start, span.stop) for span in unshown()]
        return ~(own | (offers & pl.Series(np.isin(rounds, np.concatenate([[0], *spans])))))

    def _frame(
        self, more: dict[str, pl.Series], unshown: Callable[[], list[range]]
    ) -> pl.DataFrame:
        spec, (table, ids, *_) = self._ledger.state.spec, self._people
        tickets = [event.ticket for event in self._answers]
        written = pl.Series(ids, dtype=pl.String)
        stored = pl.Series([ticket.id for ticket in tickets], dtype=pl.String)
        cancelled = pl.Series([event.cancelled for event in self._answers], dtype=pl.Boolean)
        counts = {
            "repeat an id, which is charged only once": len(ids) - stored.n_unique(),
            "spell an earlier id another way, and are not charged": (written != stored).sum(),
            "have a cancelled decision, which is unpaid": cancelled.sum(),
        }
        for what, count in counts.items():
            if count:
                sheets.warn(table, f"rows that {what}: {count:,}")
        columns = sheets.draws(spec, tickets)
        columns |= {"repeated": self._repeats(unshown), "cancelled": cancelled} | more
        return sheets.side_by_side([(sheets.id_column(spec), written), *columns.items()])
