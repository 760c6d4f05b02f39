"""Where a campaign keeps its tickets. A ledger stores what it is given, and judges nothing."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import Any, Protocol

from almoner.campaign.file.changes import Change
from almoner.campaign.ledger.events import DECIDED, Ticket
from almoner.campaign.state import History, State


class Ledger(Protocol):
    """Everything but `close` and the reading of `pages` happens inside `with ledger.lock`.

    The lock may be nested. Inside it `state` reflects every event, and nobody else writes. When
    the outermost block is left, what was written is durable.
    """

    state: State

    @property
    def lock(self) -> AbstractContextManager[Any]: ...

    def find(self, id: str, /) -> Ticket | None: ...

    def find_all(self, ids: Sequence[str]) -> dict[str, Ticket]: ...

    def expect(self, ids: Sequence[str]) -> None:
        """A hint that these are about to be looked up."""

    def write(self, ticket: Ticket) -> None:
        """Record a new ticket, or a change to one, whose step `state` takes in the same block."""

    def overdue(self, cutoff: float) -> list[Ticket]:
        """Tickets decided by `cutoff` that still wait. The caller must resolve them all."""

    def started(self) -> float | None:
        """The time of the first decision."""

    def write_history(self, digest: str, history: History) -> bool:
        """Record past decisions to be learned, unless they were before."""

    def changes(self) -> list[Change]: ...

    def pages(self) -> Iterator[list[Ticket]]:
        """Every ticket up to now. One may come more than once: its last version stands."""

    def close(self) -> None: ...


class MemoryLedger:
    def __init__(self, state: State) -> None:
        self.state, self.lock = state, threading.RLock()
        self._by_id: dict[str, Ticket] = {}
        self._ids: list[str] = []
        self._swept = 0
        self._histories: set[str] = set()
        self.find = self._by_id.get

    def find_all(self, ids: Sequence[str]) -> dict[str, Ticket]:
        return {id: self._by_id[id] for id in ids if id in self._by_id}

    def expect(self, ids: Sequence[str]) -> None:
        pass

    def write(self, ticket: Ticket) -> None:
        self._by_id[ticket.id] = ticket
        if ticket.kind == DECIDED:
            self._ids.append(ticket.id)

    def overdue(self, cutoff: float) -> list[Ticket]:
        ids, tickets, first = self._ids, self._by_id, self._swept
        while self._swept < len(ids) and tickets[ids[self._swept]].decided_at <= cutoff:
            self._swept += 1
        return [tickets[id] for id in ids[first : self._swept] if tickets[id].kind == DECIDED]

    def started(self) -> float | None:
        return self._by_id[self._ids[0]].decided_at if self._ids else None

    def write_history(self, digest: str, history: History) -> bool:
        new = digest not in self._histories
        self._histories.add(digest)
        return new

    def changes(self) -> list[Change]:
        return []

    def pages(self) -> Iterator[list[Ticket]]:
        return iter([[copy(ticket) for ticket in self._by_id.values()]])

    def close(self) -> None:
        pass
