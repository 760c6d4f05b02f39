"""A ledger that lasts as long as its process."""

import threading
from collections.abc import Sequence
from itertools import islice
from typing import Any, NoReturn

from almoner.campaign.ledger.events import PAST_ROWS, WAITING, Event, Note
from almoner.campaign.ledger.ledger import Alike, Ledger, Waiting, with_latest
from almoner.campaign.state import State
from almoner.errors import InputError


class MemoryLedger(Ledger):
    reading: Any = None
    writing: Any = None

    def __init__(self, state: State) -> None:
        self.reading = self.writing = threading.RLock()
        self._entries: list[Event | Note] = []
        self._latest: dict[str, Alike] = {}
        self._notes: dict[str, list[Note]] = {}
        self.adopt(state)

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "a campaign in memory cannot be pickled or copied, since each copy would spend the "
            "whole budget; give it a store, or send its `spec`"
        )

    @property
    def head(self) -> int:
        return len(self._entries)

    def find(self, key: str, /) -> Alike | None:
        return self._latest.get(key)

    def find_all(self, keys: Sequence[str], last: int) -> dict[str, Alike]:
        found = {key: self._latest[key] for key in keys if key in self._latest}
        if self.head > last:
            earlier = {key: [_as_of(event, last) for event in found[key]] for key in found}
            found = {key: tuple(filter(None, events)) for key, events in earlier.items()}
        return found

    def waiting(self, after: int, until: int, most: int, last: int) -> list[Waiting]:
        entries = (self._entries[index] for index in range(after, until))
        decisions = (e for e in entries if isinstance(e, Event) and e.before is None)
        found = (
            Waiting(e.seq, e.ticket.key, e.ticket.id, e.ticket.decided_at)
            for e in decisions
            for latest in self._latest[e.ticket.key]
            if latest.ticket is e.ticket and (_as_of(latest, last) or e).kind == WAITING
        )
        return list(islice(found, most))

    def page(self, after: int, last: int) -> Sequence[Event | Note]:
        return self._entries[after:last]

    def notes(self, id: str) -> list[Note]:
        return self._notes.get(id, [])

    def count_notes(self, id: str) -> int:
        return len(self.notes(id))

    def past_notes(self) -> list[Note]:
        return [e for e in self._entries if isinstance(e, Note) and e.kind == PAST_ROWS]

    def history(self, last: Event) -> list[Event]:
        return [last] if last.before is None else [*self.history(last.before), last]

    def write(self, event: Event) -> None:
        self._entries.append(event)
        event.seq, key = len(self._entries), event.ticket.key
        alike = self._latest.get(key)
        alone = alike is None or (len(alike) == 1 and alike[0] is event.before)
        self._latest[key] = (event,) if alone else with_latest(alike, event)

    def write_note(self, note: Note) -> None:
        self._entries.append(note)
        note.seq = len(self._entries)
        self._notes.setdefault(note.id, []).append(note)


def _as_of(event: Event | None, last: int) -> Event | None:
    while event is not None and event.seq > last:
        event = event.before
    return event
