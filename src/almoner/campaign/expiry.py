"""The waiting time. A call that writes records the expiries due; one that reads counts them."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from almoner.campaign import standings
from almoner.campaign.ledger.events import Event
from almoner.campaign.ledger.ledger import Ledger, Waiting
from almoner.campaign.limits.tally import Tallies
from almoner.campaign.state import NO_STRAY, State

# How many decisions one look may expire. One request takes the first three looks at most.
_LOOKS, _BULK_LOOK = (16, 128, 1024), 8192
# A look passes over this many entries for each decision that it may expire.
_SPAN = 32


class Present(NamedTuple):
    """The state after the ledger's `last` entry, and after the `expiries` that it still lacks."""

    state: State
    last: int
    expiries: list[Event]
    tallies: Tallies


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
        state, last, tallies = ledger.state, ledger.head, Tallies(ledger.tallies)
        if not private and (_settled(state, now) or _nothing_due(ledger, state, now)):
            yield Present(state, last, [], tallies)
            return
        state = state.copy()
    expiries, finished = list[Event](), _settled(state, now)
    while not finished:
        events, finished = _look(ledger, state, now, last, _BULK_LOOK)
        state.take(events)
        _count_unrecorded(ledger, state, events, last, tallies)
        expiries += events
    yield Present(state, last, expiries, tallies)


def _count_unrecorded(
    ledger: Ledger, state: State, expiries: list[Event], last: int, tallies: Tallies
) -> None:
    """Tallies are read as they are now, so they may hold what others have recorded since `last`."""
    if not (state.schedule and state.spec.limits):
        return
    located = state.schedule.meters.locate(expiries, tallies)
    found = ledger.find_all([event.ticket.key for event in expiries], sys.maxsize)
    for event, places in zip(expiries, located, strict=True):
        if standings.identify(event.ticket.id, found[event.ticket.key]).seq <= last:
            state.schedule.meters.post(event, places, tallies)


def _settled(state: State, now: float) -> bool:
    if state.spec.wait is None:
        return True
    return (
        now - state.spec.wait.duration < min(state.next_due, state.stray[1])
        and state.next_due <= now
    )


def _nothing_due(ledger: Ledger, state: State, now: float) -> bool:
    marks = state.swept, state.next_due, state.stray
    due, finished = _sweep(ledger, state, now, ledger.head, _LOOKS[0], _BULK_LOOK * _SPAN)
    if due:
        state.swept, state.next_due, state.stray = marks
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
    cutoff = now - state.spec.wait.duration
    if state.stray[1] <= cutoff:
        state.swept, state.next_due, state.stray = state.stray[0] - 1, -math.inf, NO_STRAY
    until = min(state.swept + span, last)
    waiting = ledger.waiting(state.swept, until, most, last) if until > state.swept else []
    due = [decision for decision in waiting if decision.decided_at <= cutoff]
    # The sweep stops at the first that is not due, unless that was stamped ahead of its turn.
    passed = due[-1].seq if due else 0
    for index, decision in enumerate(waiting):
        if decision.decided_at <= cutoff:
            continue
        if decision.seq > passed and decision.decided_at <= now:
            state.swept = decision.seq - 1
            state.next_due = min(later.decided_at for later in waiting[index:])
            return due, True
        state.stray = state.stray[0] or decision.seq, min(state.stray[1], decision.decided_at)
    state.swept = waiting[-1].seq if len(waiting) == most else until
    state.next_due = -math.inf
    return due, state.swept == last
