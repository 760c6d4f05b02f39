"""Turns at a store's connection: one thread at a time, and one process for a transaction."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from almoner.campaign.ledger.sql.database import Database
from almoner.errors import BudgetExhausted, InputError, StoreError

# These have changed nothing, so what came before them in a transaction stands.
_REFUSALS = (InputError, BudgetExhausted)


class Session:
    """After any failure the state may be ahead of the store, so `on_failure` must drop it."""

    def __init__(self, database: Database, on_failure: Callable[[], None]) -> None:
        self._database, self._on_failure = database, on_failure
        self._threads, self._process = threading.RLock(), os.getpid()
        self.in_transaction = self._failed = False

    @contextmanager
    def turn(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise StoreError("a store's connection cannot cross a fork; open it in each process")
        with self._threads:
            if self.in_transaction and self._failed:
                raise StoreError("a call in this block failed, so none of them was stored")
            yield

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A turn in which the state is used."""
        with self.turn():
            try:
                yield
            except _REFUSALS:
                raise
            except BaseException:
                self._fail()
                raise

    @contextmanager
    def transaction(self, begin: Callable[[], None], finish: Callable[[], None]) -> Iterator[None]:
        """Inside `guarded`. `begin` takes the write lock, and `finish` comes before the commit."""
        self._failed, committed = False, False
        try:
            begin()
            self.in_transaction, refusal = True, None
            try:
                yield
            except _REFUSALS as error:
                refusal = error
            with self.turn():
                finish()
                self._database.commit()
            committed = True
            if refusal is not None:
                raise refusal
        finally:
            self.in_transaction = False
            if not committed:
                self._fail()

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """A turn in which only the connection is used."""
        with self.turn():
            try:
                yield
            except BaseException:
                self._failed = True
                if not self.in_transaction:
                    self._database.close()
                raise

    def close(self) -> None:
        with self._threads:
            self._failed = True
            self._database.close()

    def _fail(self) -> None:
        self._failed = True
        if not self.in_transaction:
            self._on_failure()
            self._database.close()
