"""A ledger in a database: events that are only ever added, and a snapshot to start from.

Each process keeps its own `State`. Under the write lock it first takes the steps of the events
that it has not seen, with the recorded arms, so every decision is checked against all the others.
"""

import logging
import math
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby, takewhile
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from almoner.campaign.file.changes import Change, differences, obstacles
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import DECIDED, Ticket
from almoner.campaign.ledger.ids import AUTOMATIC
from almoner.campaign.ledger.sql import archives, schema
from almoner.campaign.ledger.sql.archives import SNAPSHOT_FORMAT, Settings
from almoner.campaign.ledger.sql.database import open_database
from almoner.campaign.ledger.sql.journal import Journal, read_pages
from almoner.campaign.ledger.sql.schema import HISTORY, PAGE, SETTINGS, snapshots
from almoner.campaign.ledger.sql.transaction import Transaction
from almoner.campaign.money import Tariff
from almoner.campaign.state import History, State
from almoner.errors import InputError, StoreError

_SETTINGS_ID = f"{AUTOMATIC}settings"
_HISTORY_PARTS = ("rows", "arms", "rewards", "costs")
# A snapshot is due once the events since the last are as large as it is, or nearly.
_EVENT_BYTES, _FEWEST_EVENTS = 200, 1_000


class StoredLedger:
    """Implements `Ledger`. Opening one records any change in the campaign, or refuses it."""

    _position: int | None  # The last event that `state` has taken; None if it was dropped.
    _saved: int  # The last event in the snapshot.
    _snapshot_due: bool
    _interval: int  # Events between snapshots.
    _swept: int  # No decision up to this event still waits.
    _next_due: float  # Nor is any later one older than this.
    _started: float | None

    def __init__(
        self,
        state: State,
        store: str | os.PathLike[str],
        create: bool,
        clock: Callable[[], float],
    ) -> None:
        self.state, self._create = state, create
        self._database = open_database(store, create)
        self.lock = Transaction(self._database, self._begin, self._finish, self._drop)
        self._journal = Journal(self.lock, clock)
        self._opening: Spec | None = state.spec
        self._changed: list[str] = []
        self._drop()
        with self.lock:
            pass
        if self._changed:
            # An old copy of the file changes the campaign as surely as an edit does.
            logging.getLogger("almoner").warning(
                "%s: the campaign has changed: %s", self._database.name, "; ".join(self._changed)
            )

    def find(self, id: str, /) -> Ticket | None:
        # A database may be unable to take text that could never be an id.
        return self._journal.find(id) if id.isprintable() else None

    def find_all(self, ids: Sequence[str]) -> dict[str, Ticket]:
        return self._journal.find_all(ids)

    def expect(self, ids: Sequence[str]) -> None:
        self._journal.fetch([id for id in ids if id.isprintable()])

    def write(self, ticket: Ticket) -> None:
        self._journal.write(ticket)

    def overdue(self, cutoff: float) -> list[Ticket]:
        if cutoff < self._next_due:
            return []
        self._journal.flush()
        ids: list[str] = []
        most = 16
        while True:
            page = self._journal.run(schema.DECISIONS_AFTER, after=self._swept, most=most).all()
            due = list(takewhile(lambda event: event.decided_at <= cutoff, page))
            ids += [event.id for event in due]
            self._swept = due[-1].seq if due else self._swept
            if len(due) < most:
                break
            most = min(8 * most, PAGE)
        self._next_due = page[len(due)].decided_at if len(due) < len(page) else cutoff
        tickets = self._journal.find_all(ids)
        return [tickets[id] for id in ids if tickets[id].kind == DECIDED]

    def started(self) -> float | None:
        if self._started is None and self.state.rounds:
            self._journal.flush()
            self._started = self._journal.run(schema.DECISIONS_AFTER, after=0, most=1).one()[2]
        return self._started

    def write_history(self, digest: str, history: History) -> bool:
        id = f"{AUTOMATIC}history-{digest}"
        if self._journal.run(schema.ANY_WITH_ID, id=id).first():
            return False
        for start in range(0, len(history[0]), PAGE):
            parts = (part[start : start + PAGE] for part in history)
            payload = archives.pack(dict(zip(_HISTORY_PARTS, parts, strict=True)))
            self._journal.write_note(id, HISTORY, self.state.rounds, payload)
        self._snapshot_due = True
        return True

    def changes(self) -> list[Change]:
        return [
            Change(datetime.fromtimestamp(note.at, UTC), note.round, settings.changed)
            for note, settings in self._all_settings()[1:]
        ]

    def pages(self) -> Iterator[list[Ticket]]:
        self._journal.flush()
        return self._pages(self._journal.head)

    def close(self) -> None:
        self.lock.close()

    def _pages(self, last: int) -> Iterator[list[Ticket]]:
        # Events never change, so reading them needs no lock and holds up nobody.
        try:
            with self._database.engine.connect() as connection:
                for page in read_pages(connection, 0, last):
                    yield [Ticket(*event[1:]) for event in page if event.kind < HISTORY]
        except SQLAlchemyError as error:
            raise self._database.explain(error) from error

    def _drop(self) -> None:
        self._position = self._started = None
        self._saved, self._snapshot_due = 0, False
        self._swept, self._next_due = 0, -math.inf

    def _begin(self) -> None:
        if self._opening is not None:
            spec, self._opening = self._opening, None
            self._open(spec)
            return
        self._journal.begin()
        position = self._position
        near = position is not None and 0 <= self._journal.head - position <= self._interval
        if position is None or not near or not self._replay(position, settled=False):
            self._load(self._all_settings()[-1][1].spec())

    def _finish(self) -> None:
        journal = self._journal
        journal.flush()
        self._position = journal.head
        if journal.head - self._saved >= self._interval:
            # Another process may have written one since.
            self._saved = min(journal.run(select(snapshots.c.seq)).scalar() or 0, journal.head)
        if self._snapshot_due or journal.head - self._saved >= self._interval:
            journal.run(snapshots.delete())
            journal.run(
                snapshots.insert(),
                seq=journal.head,
                swept=self._swept,
                version=SNAPSHOT_FORMAT,
                arrays=archives.pack(self.state.snapshot()),
            )
            self._saved, self._snapshot_due = journal.head, False

    def _open(self, given: Spec) -> None:
        journal = self._journal
        journal.set_up(self._database.name, self._create)
        journal.begin()
        stored = self._all_settings()
        if not stored:
            settings = Settings(msgspec.to_builtins(given), secrets.randbits(63), [])
            self._load(settings.spec())
        else:
            old = stored[-1][1]
            before, after = old.spec(), old.seeded(given)
            settings = Settings(
                msgspec.to_builtins(given), old.spare_seed, differences(before, after)
            )
            if not settings.changed:
                self._load(before)
                return
            # While the store holds nothing but settings, there is nothing to misread.
            for obstacle in obstacles(before, after) if journal.head > len(stored) else ():
                raise InputError(
                    f"{self._database.name}: {obstacle}; undo the change, or start a new store"
                )
            journal.run(snapshots.delete())
            self._load(after)
            self._changed = settings.changed
        journal.write_note(_SETTINGS_ID, SETTINGS, self.state.rounds, msgspec.json.encode(settings))

    def _all_settings(self) -> list[tuple[Any, Settings]]:
        notes = sorted(self._journal.run(schema.NOTES, id=_SETTINGS_ID), key=lambda note: note.seq)
        return [(note, msgspec.json.decode(note.payload, type=Settings)) for note in notes]

    def _load(self, spec: Spec) -> None:
        """Start from the snapshot if this version can use it, or else from the first event."""
        self._drop()
        state = State(spec)
        size = sum(array.nbytes for array in state.snapshot().values())
        self._interval = max(_FEWEST_EVENTS, size // _EVENT_BYTES)
        saved = self._journal.run(select(snapshots)).first()
        if saved is not None and saved.version == SNAPSHOT_FORMAT:
            with suppress(ValueError):
                state.restore(archives.unpack(saved.arrays))
                self._saved, self._swept = saved.seq, saved.swept
        if saved is not None and not self._saved:
            state, self._snapshot_due = State(spec), True
        self.state, self._journal.tariff = state, Tariff(spec)
        self._replay(self._saved, settled=True)

    def _replay(self, after: int, settled: bool) -> bool:
        """Take the steps of later events. Gives up at new settings, unless those are `settled`."""
        for page in read_pages(self.lock.connection, after, self._journal.head):
            for kind, events in groupby(page, lambda event: max(event.kind, HISTORY - 1)):
                if kind == HISTORY:
                    for event in events:
                        self._relearn(event.seq)
                elif kind != SETTINGS:
                    tickets = [Ticket(*event[1:]) for event in events]
                    self._check_rewards([r for t in tickets for r in (t.reward, t.assumed)])
                    self.state.apply(tickets)
                elif not settled:
                    return False
        return True

    def _relearn(self, seq: int) -> None:
        try:
            arrays = archives.unpack(self._journal.run(schema.PAYLOAD, seq=seq).scalar_one())
        except ValueError as error:
            raise StoreError(f"event {seq} of the store {self._database.name}: {error}") from None
        rows, arms, rewards, costs = (arrays[name] for name in _HISTORY_PARTS)
        self._check_rewards(rewards)
        self.state.learn(rows, arms, rewards, costs)

    def _check_rewards(self, rewards: Any) -> None:
        values = np.array(rewards, np.float64)
        for reward in values[self.state.refuses(values) & ~np.isnan(values)][:1]:
            raise InputError(
                f"{self._database.name}: policy: it cannot take the stored reward {reward:g}; "
                "undo the change, or start a new store"
            )
