"""How every command treats its terminal: what is logged stays text, and Ctrl-C is one line."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from almoner.cli.output import tell

_INTERRUPTED, _LAST_WORDS = 130, "almoner: interrupted"


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(*self.format(record).rstrip().split("\n"))


@contextmanager
def logging_as_text() -> Iterator[None]:
    """Libraries' warnings too, since Matplotlib's quote the characters that it cannot draw."""
    handler = _Teller(logging.WARNING)
    logging.root.addHandler(handler)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.root.removeHandler(handler)


@contextmanager
def interruptible() -> Iterator[None]:
    usual = sys.unraisablehook

    def unraisable(event: Any) -> None:
        # In one of the compiler's callbacks, Ctrl-C would be printed and then forgotten.
        if _from_interrupt(event.exc_value):
            tell(_LAST_WORDS)
            os._exit(_INTERRUPTED)
        usual(event)

    sys.unraisablehook = unraisable
    try:
        yield
    except BaseException as error:
        if not _from_interrupt(error):
            raise
        tell(_LAST_WORDS)
        sys.exit(_INTERRUPTED)
    finally:
        sys.unraisablehook = usual


def _from_interrupt(error: BaseException | None) -> bool:
    """Compiled code and imports wrap it in errors of their own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
