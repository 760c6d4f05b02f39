"""Putting new settings into effect."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.ledger import PAGE, Ledger
from almoner.campaign.ledger.replay import replay
from almoner.campaign.limits.meters import Meters
from almoner.campaign.limits.recount import Pages, Recount
from almoner.campaign.state import State

# Until its settings take effect, a state's pacer waits for a round that never comes.
_NEVER = 2**62


def amend(ledger: Ledger, spec: Spec, clock: Callable[[], float], dry_run: bool) -> list[str]:
    """Returns the differences. All that is slow, or may be refused, comes before the write lock."""
    while True:
        with ledger.reading:
            current, versions, last = ledger.state, ledger.state.versions, ledger.head
        settings = versions[-1].followed_by(spec, unused=last == len(versions))
        if not settings.changed:
            return []
        ready = State([*versions, replace(settings, round=_NEVER)])
        if not (dry_run or settings.first):
            ready.compile()  # For the processes that share this machine's cache, too.
        taken = _catch_up(ledger, ready, partial(replay, ready)) if settings.relearn else last
        if dry_run:
            return settings.changed
        recount = Recount(_meters(current), _meters(ready))
        counted = _catch_up(ledger, ready, recount.count) if recount.needed else last
        with ledger.writing:
            if ledger.state.version != len(versions) or (settings.first and ledger.head > last):
                continue  # Someone else came first.
            settings = replace(settings, at=clock(), round=ledger.state.rounds)
            if settings.relearn:
                replay(ready, ledger.pages(taken, ledger.head))
            else:
                ready.take_over(ledger.state)
            if recount.needed:
                recount.count(ledger.pages(counted, ledger.head))
            for name in recount.dropped:
                ledger.drop_tallies(name)
            ledger.write_tallies(recount.tallies.changed)
            ready.begin(settings)
            ledger.adopt(ready)
        return settings.changed


def _meters(state: State) -> Meters | None:
    return state.schedule.meters if state.schedule else None


def _catch_up(ledger: Ledger, state: State, take: Callable[[Pages], object]) -> int:
    """Take the entries until few are left, while others go on adding. Returns how far it got."""
    taken = 0
    while True:
        with ledger.reading:
            last = ledger.head
            if ledger.state.version >= state.version:  # These settings have been overtaken.
                return taken
        take(ledger.pages(taken, last))
        if last - taken <= PAGE:
            return last
        taken = last
