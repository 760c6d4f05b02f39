"""All that differs between SQLite and PostgreSQL: connecting, locking, and working in bulk."""

import os
import re
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ARRAY,
    URL,
    Connection,
    Engine,
    Executable,
    NullPool,
    Text,
    any_,
    bindparam,
    create_engine,
    event,
    make_url,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from almoner.campaign.ledger.sql.schema import INSERT, TICKET_COLUMNS, TICKETS, events
from almoner.errors import InputError, StoreError

# How long to wait for the write lock, in seconds. A large file holds it for a while.
PATIENCE = 300
# Taken for a file's name, a server's address would give each machine a whole budget of its own.
_NOT_A_PATH = r"(?i)://|^postgres(ql)?:|^\s*(host|hostaddr|port|dbname|user|password|service)\s*="


class Database:
    name: str  # Fit for messages: it holds no password.
    engine: Engine
    lock: str  # Takes the write lock until the transaction ends.
    versions_of_many: Executable  # The events about the decisions in `ids`.

    def __init__(self, name: str, engine: Engine) -> None:
        self.name, self.engine = name, engine
        self._insert = str(INSERT.compile(engine, column_keys=TICKET_COLUMNS))

    def insert(self, connection: Connection, rows: list[tuple[Any, ...]]) -> None:
        """Given tuples, a compiled statement takes half the time that it would with dicts."""
        connection.exec_driver_sql(self._insert, rows)

    def explain(self, error: BaseException) -> Exception:
        """The driver's own first line, without the statement and the records in it."""
        cause = getattr(error, "orig", None) or error
        reason = str(cause).strip().partition("\n")[0]
        if getattr(cause, "sqlite_errorname", None) == "SQLITE_NOTADB":
            return InputError(f"{self.name} is not a store; give a new path, or a store's")
        return StoreError(f"the store {self.name} failed: {reason}")


class SQLite(Database):
    lock = "BEGIN IMMEDIATE"
    versions_of_many = TICKETS.where(events.c.id.in_(bindparam("ids", expanding=True)))


class PostgreSQL(Database):
    # One lock for the schema that holds the tables, or will.
    lock = """SELECT pg_advisory_xact_lock(1634495855, coalesce(
        (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('almoner_events')),
        to_regnamespace(quote_ident(current_schema()))::oid)::int)"""
    versions_of_many = TICKETS.where(events.c.id == any_(bindparam("ids", type_=ARRAY(Text))))

    def insert(self, connection: Connection, rows: list[tuple[Any, ...]]) -> None:
        if len(rows) < 8:  # COPY takes one more round trip, and far less for each row.
            super().insert(connection, rows)
            return
        statement = f"COPY {events.name} ({', '.join(TICKET_COLUMNS)}) FROM STDIN"
        cursor: Any = connection.connection.cursor()
        try:
            with cursor, cursor.copy(statement) as copy:
                for row in rows:
                    copy.write_row(row)
        except connection.dialect.loaded_dbapi.Error as error:
            raise DBAPIError(statement, None, error) from error


def open_database(store: str | os.PathLike[str], create: bool) -> Database:
    if not isinstance(store, str | os.PathLike):
        raise InputError(f"store must be a file's path or an address, not {store!r}")
    address = os.fspath(store)
    if re.match(r"postgres(ql)?(\+\w+)?://", address):
        return PostgreSQL(*_postgresql(address))
    if re.search(_NOT_A_PATH, address) or address.strip() in ("", ":memory:"):
        raise InputError("store must be an SQLite file's path, or a postgresql:// address")
    try:
        return SQLite(address, _sqlite(Path(address).expanduser(), create))
    except (OSError, RuntimeError) as error:  # A closed folder, say, or nobody's home.
        raise InputError(f"{address} cannot be a store: {error}") from None


def _sqlite(path: Path, create: bool) -> Engine:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be a store; give a file's path in a folder that exists")
    if not create and not path.exists():
        raise InputError(f"{path}: no such store; check the path")
    engine = create_engine(
        URL.create("sqlite", database=str(path.resolve())),
        poolclass=NullPool,
        connect_args={"timeout": PATIENCE, "isolation_level": None, "check_same_thread": False},
    )
    if create:  # The mode stays with the file, which may otherwise be another program's.
        event.listen(engine, "connect", _write_ahead)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _write_ahead(connection: sqlite3.Connection, _: Any) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Processes that make a store together are told it is busy without any wait.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # Without this, macOS leaves it to the disk.
    connection.execute("PRAGMA cache_size = -65536")
    connection.execute("PRAGMA journal_size_limit = 67108864")


def _postgresql(address: str) -> tuple[str, Engine]:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise InputError("store: write the address as postgresql://user@host:5432/name") from None
    if "@" in f"{url.host}{url.database}":  # The rest of a password, which errors would show.
        raise InputError("store: write each @ in the password as %40, or use PGPASSWORD")
    # A peer that vanishes is noticed within a minute.
    timeouts = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
    try:
        engine = create_engine(
            url.update_query_dict({k: v for k, v in timeouts.items() if k not in url.query}),
            poolclass=NullPool,
            paramstyle="format",
            # Each statement must see all that was committed while the lock was awaited.
            isolation_level="READ COMMITTED",
        )
    except ImportError:
        raise InputError("PostgreSQL needs an extra; install almoner with [postgres]") from None
    event.listen(engine, "connect", _prepare_postgresql)
    return url.set(drivername="postgresql", query={}).render_as_string(), engine


def _prepare_postgresql(connection: Any, _: Any) -> None:
    connection.execute(f"SET lock_timeout = '{PATIENCE}s'")
    # A client that freezes must not keep the lock for ever.
    connection.execute(f"SET idle_in_transaction_session_timeout = '{PATIENCE}s'")
    # A plan made while the table was small would go on reading all of it. Where there is no other
    # plan, the cost that this adds would set off the compiler.
    connection.execute("SET enable_seqscan = off; SET jit = off")
    connection.execute(
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )
    connection.commit()
