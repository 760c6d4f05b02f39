"""The table of events, and its rows as events and notes."""

from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from almoner.campaign.ledger.events import PAST_ROWS, WAITING, Event, Note, Ticket
from almoner.campaign.ledger.ledger import PAGE, Alike, Waiting, with_latest
from almoner.campaign.ledger.sql.database import Database, Row
from almoner.errors import StoreError

# The ticket's columns are in the order of its fields.
_TICKET = (*Ticket.__struct_fields__, "seq", "at", "kind", "spent", "held")
_SINCE = ("reward", "costs", "assumed", "was", "was_reward", "was_costs", "was_spent", "was_held")
_NOTE = ("id", "key", "kind", "at", "round", "version", "payload", "seq")
_FIELDS = len(Ticket.__struct_fields__)
_SEQ, _KIND = _FIELDS, _FIELDS + 2

_COLUMNS = ", ".join(f'"{name}"' for name in (*_TICKET, *_SINCE, "payload"))
_SELECT = f"SELECT {_COLUMNS} FROM {{events}} WHERE "
_WAITING = f"""SELECT seq, "key", id, decided_at FROM {{events}} e
    WHERE seq > ? AND seq <= ? AND kind = {WAITING} AND was IS NULL AND (
        SELECT count(*) FROM {{events}} later WHERE later."key" = e."key" AND later.id = e.id
        AND later.kind <> {WAITING} AND later.seq + 0 <= ?) = 0
    ORDER BY seq LIMIT ?"""

_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(list[float]).decode


class Journal:
    """Events are gathered, and inserted together before the commit or any read."""

    def __init__(self, database: Database) -> None:
        self._database, self.head = database, 0
        self.forget()

    def refresh(self) -> int:
        self.forget()
        self.head = self._database.run("SELECT max(seq) FROM {events}")[0][0] or 0
        return self.head

    def forget(self) -> None:
        self._decisions: list[Row] = []
        self._others: list[Row] = []

    def find_all(self, keys: Sequence[str], last: int) -> dict[str, Alike]:
        if len(keys) == 1:
            rows = self._run(_SELECT + '"key" = ?', keys[0])
        else:
            rows = self._run(_SELECT + '"key" {one_of}', self._database.listed(keys))
        latest: dict[str, Row] = {}
        for row in rows:
            if row[_KIND] < PAST_ROWS and row[_SEQ] <= last:
                known = latest.get(row[0])
                latest[row[0]] = row if known is None or known[_SEQ] < row[_SEQ] else known
        found: dict[str, Alike] = {}
        for event in map(_event, latest.values()):
            key = event.ticket.key
            found[key] = with_latest(found[key], event) if key in found else (event,)
        return found

    def history(self, ticket: Ticket) -> list[Event]:
        rows = self._run(_SELECT + '"key" = ? AND id = ?', ticket.key, ticket.id)
        return sorted(map(_event, rows), key=lambda event: event.seq)

    def waiting(self, after: int, until: int, most: int, last: int) -> list[Waiting]:
        return [Waiting(*row) for row in self._run(_WAITING, after, until, last, most)]

    def page(self, after: int, last: int) -> list[Event | Note]:
        rows = self._run(_SELECT + "seq > ? AND seq <= ? ORDER BY seq", after, last)
        if len(rows) != last - after:
            raise StoreError(
                f"the store {self._database.name} has lost entries between {after + 1} and {last}; "
                "restore it from a backup"
            )
        return [_event(row) if row[_KIND] < PAST_ROWS else _note(row) for row in rows]

    def notes(self, id: str) -> list[Note]:
        rows = self._run(_SELECT + '"key" = ?', id)
        return sorted((_note(row) for row in rows if row[_KIND] >= PAST_ROWS), key=lambda n: n.seq)

    def past_notes(self) -> list[Note]:
        return [_note(row) for row in self._run(_SELECT + "kind = ? ORDER BY seq", PAST_ROWS)]

    def count_notes(self, id: str) -> int:
        query = 'SELECT count(*) FROM {events} WHERE "key" = ? AND kind >= ?'
        return int(self._run(query, id, PAST_ROWS)[0][0])

    def write(self, event: Event) -> None:
        self.head = event.seq = self.head + 1
        ticket, was = msgspec.structs.astuple(event.ticket), event.before
        row = (*ticket, event.seq, event.at, event.kind, *_as_lists(event.money))
        if was is None:
            self._decisions.append(row)
        else:
            since = event.reward, event.bills, event.assumed, was.kind, was.reward, was.bills
            self._others.append(row + since + _as_lists(was.money))
        if len(self._decisions) + len(self._others) >= PAGE:
            self.flush()

    def write_note(self, note: Note) -> None:
        self.flush()
        self.head = note.seq = self.head + 1
        self._database.insert("{events}", _NOTE, [(note.id, *msgspec.structs.astuple(note))])

    def flush(self) -> None:
        """A decision leaves many columns empty, and they cost as much to send as full ones."""
        decisions, others = self._decisions, self._others
        self.forget()
        if decisions:
            self._database.insert("{events}", _TICKET, decisions)
        if others:
            self._database.insert("{events}", _TICKET + _SINCE, others)

    def _run(self, statement: str, *values: Any) -> list[Row]:
        self.flush()
        return self._database.run(statement, *values)


def _event(row: Row) -> Event:
    ticket = Ticket(*row[:_FIELDS])
    seq, at, kind, spent, held, reward, bills, assumed, was = row[_FIELDS : _FIELDS + 9]
    before = None
    if was is not None:
        was_reward, was_bills, was_spent, was_held, _ = row[_FIELDS + 9 :]
        money = _as_money(was_spent, was_held)
        before = Event(ticket, at, was, None, was_reward, was_bills, assumed, money)
    return Event(ticket, at, kind, before, reward, bills, assumed, _as_money(spent, held), seq)


def _note(row: Row) -> Note:
    values = dict(zip(_TICKET, row, strict=False)) | {"payload": row[-1]}
    return Note(*(values[name] for name in Note.__struct_fields__))


@lru_cache(4096)
def _as_lists(money: bytes) -> tuple[str, str]:
    amounts = array("d", money).tolist()
    half = len(amounts) // 2
    return _encode(amounts[:half]).decode(), _encode(amounts[half:]).decode()


@lru_cache(4096)
def _as_money(spent: str, held: str) -> bytes:
    return array("d", _decode(spent) + _decode(held)).tobytes()
