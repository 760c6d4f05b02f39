"""A campaign: named arms, records and money. The rules about ids are all here."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from almoner.campaign import pacing
from almoner.campaign.explain import ArmExplanation, explain
from almoner.campaign.features.records import Rows
from almoner.campaign.file import read_spec
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import (
    CANCELLED,
    DECIDED,
    EXPIRED,
    LATE,
    OBSERVED,
    UNDRAWN,
    WITHDRAWN,
    Ticket,
)
from almoner.campaign.ledger.ids import AUTOMATIC, read_id, read_new_id
from almoner.campaign.ledger.memory import Ledger, MemoryLedger
from almoner.campaign.lottery import HELD_OUT
from almoner.campaign.state import State
from almoner.campaign.status import Status, read_status
from almoner.errors import InputError

if TYPE_CHECKING:
    import polars as pl


class Decision(Struct, frozen=True, gc=False):
    """`probability` is that with which `arm` was drawn, after masks, prices and the holdout."""

    id: str
    arm: str
    probability: float
    holdout: bool


class Receipt(Struct, frozen=True):
    """What became of the rows of a table of outcomes. `late` ones are among the `new`."""

    new: int
    late: int
    repeated: int
    blank: int


class Campaign:
    """Decides for records, learns from their outcomes, and keeps every cap.

    `spec` is the path of a campaign file, or a dict of the same shape. `store` is the path of an
    SQLite file or a postgresql:// address, made if need be unless `create` is off; without one the
    campaign lives in memory. `clock` gives the time in seconds. Threads may share a campaign, and
    processes a store.
    """

    def __init__(
        self,
        spec: str | os.PathLike[str] | Mapping[str, Any] | Spec,
        store: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        state = State(read_spec(spec))
        self._clock = clock
        self._ledger: Ledger
        if store is None:
            self._ledger = MemoryLedger(state)
        else:
            from almoner.campaign.ledger.sql.ledger import StoredLedger

            self._ledger = StoredLedger(state, store, create, clock)

    @property
    def state(self) -> State:
        return self._ledger.state

    @property
    def spec(self) -> Spec:
        return self._ledger.state.spec

    def decide(
        self,
        record: Mapping[str, Any],
        id: str | int | None = None,
        allowed: Iterable[str] | None = None,
    ) -> Decision:
        """Choose an arm for a record, and charge or hold its cost.

        Repeating an `id` returns the first answer and charges nothing. Raises `BudgetExhausted`
        if none of the `allowed` arms is affordable.
        """
        ledger, key = self._ledger, None if id is None else read_new_id(id)
        with ledger.lock:
            state = ledger.state
            row = state.records.read(record)
            flags = None if allowed is None else state.check_allowed(allowed)
            if key is not None and (ticket := ledger.find(key)) is not None:
                _check_same_record(ticket, row)
            else:
                now = self._clock()
                horizon = self._prepare(now, 1) if state.timed else None
                arm, chance, trial, round = state.decide(row, flags, horizon)
                key, mask = key or f"{AUTOMATIC}{round}", None if flags is None else flags.tobytes()
                ticket = Ticket(key, DECIDED, round, now, row, arm, chance, trial, mask, horizon)
                ledger.write(ticket)
        return Decision(
            key, state.arms.names[ticket.arm], ticket.probability, ticket.trial == HELD_OUT
        )

    def observe(
        self, id: str | int, reward: float, costs: Mapping[str, float] | None = None
    ) -> None:
        """Learn a decision's outcome and settle its holds. `costs` are those with a `max`.

        Repeating an outcome is harmless. One that comes after the waiting time still counts.
        """
        ledger = self._ledger
        with ledger.lock:
            state = ledger.state
            ticket = (type(id) is str and ledger.find(id)) or self._find(id)
            value, paid = state.check_reward(reward), state.check_costs(ticket.arm, costs)
            if ticket.kind == DECIDED:  # The usual case, without the arrays that `apply` builds.
                state.observe(ticket.row, ticket.arm, value, paid, ticket.trial)
                ticket.kind, ticket.reward, ticket.costs = OBSERVED, value, paid
                ledger.write(ticket)
            elif (changed := _with_outcome(ticket, value, paid)) is not None:
                self._apply([changed])

    def cancel(self, id: str | int) -> None:
        """Free the money of a decision that was not carried out. Repeating this is harmless."""
        with self._ledger.lock:
            ticket = self._find(id)
            if ticket.kind in (OBSERVED, LATE):
                raise InputError(f"decision {ticket.id!r} has an outcome, so cannot be cancelled")
            if ticket.kind in (DECIDED, EXPIRED):
                kind = CANCELLED if ticket.kind == DECIDED else WITHDRAWN
                self._apply([replace(ticket, kind=kind)])

    def assign(self, people: object) -> "pl.DataFrame":
        """`decide` for every row of a file or frame: all of them, or none if one is refused.

        Returns id, arm, probability and holdout in the rows' order, which has no effect on them.
        Assigning the same rows again returns the same answers and charges nothing.
        """
        from almoner.campaign import sheets

        table, ledger = sheets.open_people(self.state, people), self._ledger
        with ledger.lock:
            ids, rows = sheets.read_people(ledger.state, table)
            tickets, new, now = ledger.find_all(ids), [], self._clock()
            for index, (key, row) in enumerate(zip(ids, rows, strict=True)):
                if key in tickets:
                    sheets.blame(table, index, _check_same_record, tickets[key], row)
                else:
                    tickets[key] = Ticket(key, DECIDED, 0, now, row, UNDRAWN, 0.0, 0)
                    new.append(tickets[key])
            if twice := len(ids) - len(tickets):
                sheets.warn(table, f"rows that repeat an id, which is charged only once: {twice:,}")
            if undone := sum(t.kind in (CANCELLED, WITHDRAWN) for t in tickets.values()):
                sheets.warn(table, f"rows whose decision was cancelled, and is unpaid: {undone:,}")
            horizon = self._prepare(now, len(new))
            for round, ticket in enumerate(self._shuffle(new), ledger.state.rounds + 1):
                ticket.round, ticket.horizon = round, horizon
            self._apply(new)
            return sheets.decisions(ledger.state, [tickets[key] for key in ids])

    def observe_many(self, outcomes: object) -> Receipt:
        """`observe` for every row of a file or frame that has a reward: all of them, or none."""
        from almoner.campaign import sheets

        whole, ledger = sheets.open_outcomes(self.state, outcomes), self._ledger
        with ledger.lock:
            table, ids, rewards = sheets.read_outcomes(ledger.state, whole)
            tickets, new = ledger.find_all(ids), []
            for index, key in enumerate(ids):
                if key not in tickets:
                    sheets.blame(table, index, self._find, key)
            costs = sheets.read_costs(ledger.state, table, [tickets[key].arm for key in ids])
            for index, (key, reward, paid) in enumerate(zip(ids, rewards, costs, strict=True)):
                if changed := sheets.blame(table, index, _with_outcome, tickets[key], reward, paid):
                    tickets[key] = changed
                    new.append(changed)
            self._apply(self._shuffle(new))
        late = sum(ticket.kind == LATE for ticket in new)
        return Receipt(len(new), late, len(table) - len(new), len(whole) - len(table))

    def learn(
        self,
        rows: Rows | ArrayLike,
        arms: ArrayLike,
        rewards: ArrayLike,
        costs: ArrayLike | None = None,
    ) -> bool:
        """Learn from past decisions, charging nothing and counting none of them.

        `rows` come from `state.records.read_table`, and `arms` are numbers. `costs` has a column
        per budget, with NaN where none was reported. Returns False, and changes nothing, if the
        same arrays were learned before.
        """
        with self._ledger.lock:
            history = self.state.check_history(rows, arms, rewards, costs)
            digest = hashlib.sha256(b"".join(part.tobytes() for part in history)).hexdigest()
            if new := self._ledger.write_history(digest, history):
                self.state.learn(*history)
        return new

    def status(self) -> Status:
        with self._ledger.lock:
            now = self._clock()
            self._expire(now)
            progress = pacing.share_of_time(self.spec, self._started(now), now)
            return read_status(self.state, progress, self._ledger.changes())

    def explain(
        self, record: Mapping[str, Any], allowed: Iterable[str] | None = None
    ) -> dict[str, ArmExplanation]:
        """Per arm: expected reward and cost, price, probability and any mask. Decides nothing."""
        with self._ledger.lock:
            state = self.state
            row, flags = state.records.read(record), state.check_allowed(allowed)
            with state.paced(self._prepare(self._clock(), 1)):
                return explain(state, np.frombuffer(row).copy(), flags)

    def export(self) -> "pl.DataFrame":
        """A row per decision, in order, with its record, outcome and money."""
        from almoner.campaign import export

        with self._ledger.lock:
            self._expire(self._clock())
            state, pages = self.state, self._ledger.pages()
        return export.log(state, pages)

    @contextmanager
    def one_commit(self, ids: Iterable[str | int] = ()) -> Iterator[None]:
        """A block whose calls share one commit. Act on none of its decisions until it has ended.

        Naming the `ids` that the calls will use saves a query for each.
        """
        with self._ledger.lock:
            self._ledger.expect([str(id) for id in ids])
            yield

    def close(self) -> None:
        """Let go of the store's connection. Everything is already saved."""
        self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _find(self, id: object) -> Ticket:
        if (ticket := self._ledger.find(read_id(id))) is None:
            raise InputError(f"no decision has the id {id!r}; use one that was decided here")
        return ticket

    def _apply(self, tickets: list[Ticket]) -> None:
        self.state.apply(tickets)
        for ticket in tickets:
            self._ledger.write(ticket)

    def _shuffle(self, tickets: list[Ticket]) -> list[Ticket]:
        """In place, to an order that depends on the seed and the ids alone."""
        tickets.sort(key=attrgetter("id"))
        seed = None if self.spec.seed is None else [self.spec.seed, self.state.rounds]
        np.random.default_rng(seed).shuffle(tickets)
        return tickets

    def _prepare(self, now: float, queued: int) -> float | None:
        """Resolve what is overdue, and return the horizon to pace `queued` decisions by."""
        self._expire(now)
        state = self.state
        return pacing.expected_horizon(state.spec, self._started(now), now, state.rounds, queued)

    def _started(self, now: float) -> float:
        started = self._ledger.started()
        return now if started is None else started

    def _expire(self, now: float) -> None:
        if (wait := self.spec.wait) and (overdue := self._ledger.overdue(now - wait.duration)):
            self._apply([replace(ticket, kind=EXPIRED, assumed=wait.reward) for ticket in overdue])


def _check_same_record(ticket: Ticket, row: bytes) -> None:
    if ticket.row != row:
        raise InputError(
            f"id {ticket.id!r} was already used for a different record; give each its own id"
        )


def _with_outcome(ticket: Ticket, reward: float, costs: bytes) -> Ticket | None:
    """The ticket after this outcome, or None if it has had it already."""
    if ticket.kind in (DECIDED, EXPIRED):
        kind = OBSERVED if ticket.kind == DECIDED else LATE
        return replace(ticket, kind=kind, reward=reward, costs=costs)
    if ticket.kind in (CANCELLED, WITHDRAWN):
        raise InputError(f"decision {ticket.id!r} was cancelled; leave its outcome out")
    if (ticket.reward, ticket.costs) != (reward, costs):
        raise InputError(
            f"decision {ticket.id!r} already has a different outcome, with the reward "
            f"{ticket.reward:g}; repeat that one or leave it out"
        )
    return None
