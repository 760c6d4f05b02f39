"""The lock of a stored ledger: one thread of one process at a time, in one transaction."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from almoner.campaign.ledger.sql.database import Database
from almoner.errors import BudgetExhausted, InputError, StoreError


class Transaction:
    """Blocks nest; the outermost takes the store's write lock, and commits.

    A refusal has changed nothing, so what came before it is committed. After any other failure
    the state may be ahead of the store: all is rolled back, and `on_failure` must drop the state.
    """

    def __init__(
        self,
        database: Database,
        on_begin: Callable[[], None],
        before_commit: Callable[[], None],
        on_failure: Callable[[], None],
    ) -> None:
        self.database = database
        self._on_begin, self._before_commit, self._on_failure = on_begin, before_commit, on_failure
        self._threads, self._process = threading.RLock(), os.getpid()
        self._connection: Connection | None = None
        self._depth, self._failed = 0, False

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            self._connection = self.database.engine.connect()
        return self._connection

    def __enter__(self) -> None:
        if os.getpid() != self._process:
            raise StoreError("a store's connection cannot cross a fork; open it in each process")
        self._threads.acquire()
        self._depth += 1
        try:
            if self._depth == 1:
                self._failed = False
                self.connection.exec_driver_sql(self.database.lock)
                self._on_begin()
        except BaseException as error:
            self._failed = True
            self.__exit__(type(error), error, None)
            raise

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        try:
            if not isinstance(error, InputError | BudgetExhausted | None):
                self._failed = True
            if self._depth == 1:
                self._finish(error)
        except SQLAlchemyError as failure:
            error = failure
        finally:
            self._depth -= 1
            self._threads.release()
        if isinstance(error, SQLAlchemyError):
            raise self.database.explain(error) from error

    def close(self) -> None:
        with self._threads:
            connection, self._connection = self._connection, None
            if connection is not None:
                with suppress(SQLAlchemyError):
                    connection.close()

    def _finish(self, error: BaseException | None) -> None:
        committed = False
        try:
            if not self._failed:
                self._before_commit()
                self.connection.commit()
                committed = True
            elif error is None:
                raise StoreError("a call in this block failed, so none of them was stored")
        finally:
            if not committed:
                self._on_failure()
                self.close()
