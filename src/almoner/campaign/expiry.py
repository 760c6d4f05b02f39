"""The waiting time. A call that writes records the expiries due; one that reads counts them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import NamedTuple

from almoner.campaign import standings
from almoner.campaign.ledger.events import Event
from almoner.campaign.ledger.ledger import Ledger, Waiting
from almoner.campaign.state import State

# How many decisions one look may expire. One request takes the first three looks at most.
_LOOKS, _BULK_LOOK = (16, 128, 1024), 8192
# A look passes over this many entries for each decision that it may expire.
_SPAN = 32


class Present(NamedTuple):
    """The state after the ledger's `last` entry, and after the `expiries` that it still lacks."""

    state: State
    last: int
    expiries: list[Event]


def expire_some(ledger: Ledger, now: float, looks: tuple[int, ...] = _LOOKS) -> bool:
    """Inside `writing`. Returns whether none is left; what is left only holds its money longer."""
    for most in looks:
        if _settled(ledger.state, now):
            return True
        events, finished = _look(ledger, ledger.state, now, ledger.head, most)
        ledger.record(events)
        if finished:
            return True
    return False


def expire_all(ledger: Ledger, now: float) -> None:
    while not _settled(ledger.state, now):
        with ledger.writing:
            if expire_some(ledger, now, (_BULK_LOOK,)):
                return
        time.sleep(ledger.gap)


@contextmanager
def as_of(ledger: Ledger, now: float, private: bool = False) -> Iterator[Present]:
    """The campaign as the next decision would find it. Only a `private` state may be changed."""
    with ledger.reading:
        state, last = ledger.state, ledger.head
        if not private and (_settled(state, now) or _nothing_due(ledger, state, now)):
            yield Present(state, last, [])
            return
        state = state.copy()
    expiries, finished = list[Event](), _settled(state, now)
    while not finished:
        events, finished = _look(ledger, state, now, last, _BULK_LOOK)
        state.take(events)
        expiries += events
    yield Present(state, last, expiries)


def _settled(state: State, now: float) -> bool:
    return state.spec.wait is None or now - state.spec.wait.duration < state.next_due


def _nothing_due(ledger: Ledger, state: State, now: float) -> bool:
    due, finished = _sweep(ledger, state, now, ledger.head, 1, _BULK_LOOK * _SPAN)
    if due:
        state.swept = due[0].seq - 1
    return finished and not due


def _look(
    ledger: Ledger, state: State, now: float, last: int, most: int
) -> tuple[list[Event], bool]:
    """The next expiries, which the caller must take, and whether they are the last."""
    due, finished = _sweep(ledger, state, now, last, most, most * _SPAN)
    found, wait = ledger.find_all([decision.key for decision in due], last), state.spec.wait
    assert wait is not None
    latest = (standings.identify(decision.id, found[decision.key]) for decision in due)
    return [standings.expired(event, now, wait) for event in latest], finished


def _sweep(
    ledger: Ledger, state: State, now: float, last: int, most: int, span: int
) -> tuple[list[Waiting], bool]:
    assert state.spec.wait is not None
    cutoff, until = now - state.spec.wait.duration, min(state.swept + span, last)
    waiting = ledger.waiting(state.swept, until, most, last) if until > state.swept else []
    due = list(takewhile(lambda decision: decision.decided_at <= cutoff, waiting))
    if len(due) < len(waiting):
        state.swept, state.next_due = waiting[len(due)].seq - 1, waiting[len(due)].decided_at
        return due, True
    state.swept = due[-1].seq if len(due) == most else until
    return due, state.swept == last
