"""Keeping worker processes alive.

Uvicorn's supervisor has one timeout for a worker that is dead, frozen or only slow, and waits it
out for each in turn. This one tells them apart. It imports nothing heavy, so that a worker's
heartbeat starts before its slow imports do.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from almoner.errors import StoreError

# In seconds: between looks; the silence allowed a stopped worker, and any other, which may be in
# one long compiled call; and how long requests may take to finish when the service ends.
_TICK, _STOPPED, _HUNG, GRACE = 0.25, 1.0, 60.0, 2.0
_MOST_FAILURES = 3


class _Worker:
    def __init__(self, work: Callable[[], None], failures: int = 0) -> None:
        """`failures` counts those before it that ended in an error of their own, in a row."""
        self.failures, self._silence = failures, 0.0
        context = multiprocessing.get_context("spawn")
        self.line, theirs = context.Pipe()
        self.process = context.Process(target=_live, args=(work, theirs), daemon=True)
        # Ctrl-C reaches every process of a terminal. A worker inherits this, and waits to be told.
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, usual)
        theirs.close()

    def trouble(self) -> str | None:
        """Silence is counted in looks, so a machine that has slept kills nobody on waking."""
        self._silence += _TICK
        with suppress(EOFError, OSError):
            while self.line.poll():
                self.line.recv_bytes()
                self._silence = 0.0
        if not self.process.is_alive():
            return f"ended with status {self.process.exitcode}"
        if self._silence > _HUNG or (self._silence > _STOPPED and self._is_stopped()):
            return "is frozen"
        return None

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.line.close()

    def _is_stopped(self) -> bool:
        if sys.platform != "linux":
            return False
        options = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.process.pid or 0, options) is not None


def supervise(work: Callable[[], None], count: int) -> None:
    """Run `work` in `count` processes, until Ctrl-C or SIGTERM, or until none of them can start."""
    workers: list[_Worker] = []
    usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        workers.extend(_Worker(work) for _ in range(count))
        while any(worker.failures < _MOST_FAILURES for worker in workers):
            time.sleep(_TICK)
            for index, worker in enumerate(workers):
                if trouble := worker.trouble():
                    message = "Worker %s %s; starting another."
                    logging.getLogger("almoner").warning(message, worker.process.pid, trouble)
                    worker.kill()
                    failed = (worker.process.exitcode or 0) > 0
                    workers[index] = _Worker(work, worker.failures + 1 if failed else 0)
        raise StoreError("no worker can start; the lines above say why")
    finally:
        _stop(workers)
        signal.signal(signal.SIGTERM, usual)


def _stop(workers: list[_Worker]) -> None:
    deadline = time.monotonic() + GRACE
    try:
        for worker in workers:
            worker.line.close()
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.kill()


def _live(work: Callable[[], None], line: Connection) -> None:
    threading.Thread(target=_beat, args=(line,), daemon=True).start()
    work()


def _beat(line: Connection) -> None:
    """The line closes when the supervisor says stop, or is killed."""
    with suppress(OSError):
        while not line.poll(_TICK):
            line.send_bytes(b".")
    signal.raise_signal(signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(0)  # A request that still waits for the store's lock has been promised nothing.
