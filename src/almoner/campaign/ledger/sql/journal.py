"""The table of events, read and written inside a transaction."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from operator import itemgetter
from typing import Any

import msgspec
from msgspec.structs import astuple
from sqlalchemy import Connection, Executable, inspect, select

from almoner.campaign.ledger.events import Ticket
from almoner.campaign.ledger.sql import schema
from almoner.campaign.ledger.sql.schema import FORMAT, PAGE
from almoner.campaign.ledger.sql.transaction import Transaction
from almoner.campaign.money import Tariff
from almoner.errors import InputError

_json = msgspec.json.Encoder().encode


class Journal:
    """Tickets are gathered, and inserted together before the commit or any wider read."""

    tariff: Tariff

    def __init__(self, transaction: Transaction, clock: Callable[[], float]) -> None:
        self._transaction, self._clock = transaction, clock
        self.head = 0  # The last event inserted.
        self._gathered: list[Ticket] = []
        self._latest: dict[str, Ticket] = {}
        self._fetched: dict[str, Ticket | None] = {}

    def run(self, statement: Executable, **values: Any) -> Any:
        return self._transaction.connection.execute(statement, values)

    def set_up(self, name: str, create: bool) -> None:
        """Make the tables if there are none, and refuse those of another format."""
        connection = self._transaction.connection
        if not inspect(connection).has_table(schema.formats.name):
            if not create:
                raise InputError(f"{name} holds no campaign; check the store's name")
            schema.metadata.create_all(connection)
            self.run(schema.formats.insert(), version=FORMAT)
        if (found := self.run(select(schema.formats)).scalar()) != FORMAT:
            raise InputError(f"{name} has format {found}, not {FORMAT}; upgrade almoner to read it")

    def begin(self) -> None:
        self._gathered, self._latest, self._fetched = [], {}, {}
        self.head = self.run(schema.HEAD).scalar() or 0

    def find(self, id: str) -> Ticket | None:
        if id in self._latest:
            return copy(self._latest[id])
        if id in self._fetched:
            return self._fetched.pop(id)
        versions = self.run(schema.VERSIONS, id=id).all()
        return Ticket(*max(versions, key=itemgetter(0))[1:]) if versions else None

    def find_all(self, ids: Sequence[str]) -> dict[str, Ticket]:
        self.flush()
        found, query = {}, self._transaction.database.versions_of_many
        for start in range(0, len(ids), PAGE):
            versions = self.run(query, ids=ids[start : start + PAGE]).all()
            found.update({v[1]: Ticket(*v[1:]) for v in sorted(versions, key=itemgetter(0))})
        return found

    def fetch(self, ids: Sequence[str]) -> None:
        """Look these up together, so that the next `find` of each needs no query."""
        found = self.find_all(ids)
        self._fetched = {id: found.get(id) for id in ids}

    def write(self, ticket: Ticket) -> None:
        self._fetched.pop(ticket.id, None)
        self._gathered.append(ticket)
        self._latest[ticket.id] = ticket
        if len(self._gathered) >= PAGE:
            self.flush()

    def write_note(self, id: str, kind: int, round: int, payload: bytes) -> None:
        self.flush()
        self.head += 1
        note = {"seq": self.head, "at": self._clock(), "id": id, "kind": kind, "round": round}
        self.run(schema.INSERT, **note, payload=payload)

    def flush(self) -> None:
        if not self._gathered:
            return
        now, rows = self._clock(), []
        for seq, ticket in enumerate(self._gathered, self.head + 1):
            spent, held = self.tariff.amounts(ticket)
            rows.append((seq, now, *astuple(ticket), _json(spent).decode(), _json(held).decode()))
        self._transaction.database.insert(self._transaction.connection, rows)
        self.head += len(rows)
        self._gathered, self._latest = [], {}


def read_pages(connection: Connection, after: int, last: int) -> Iterator[Sequence[Any]]:
    """The events after one up to another, each as its number followed by a ticket's fields."""
    for start in range(after, last, PAGE):
        bounds = {"after": start, "last": min(start + PAGE, last)}
        yield connection.execute(schema.BETWEEN, bounds).all()
