"""What one key has used of one limit in one stretch of time, in exact decimals."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Context, Decimal

from msgspec import Struct
from msgspec.structs import replace

# Enough digits that no sum of amounts is rounded.
EXACT = Context(prec=800)
ZERO = Decimal(0)
# A window tells this many uses apart. Past that, those in one such part of its length are joined.
_APART = 32
# A tally of all keys names this many. The most that any other has had stands under no name.
_LEADERS, _OTHERS = 8, ""


class Use(Struct, frozen=True, array_like=True, gc=False):
    """The sum of some decisions, made from `first` to `last`."""

    first: float
    last: float
    spent: Decimal
    held: Decimal


class Tally(Struct, frozen=True, array_like=True, gc=False):
    """These are stored, so a change of the fields needs a new format.

    A limit `per` a field also has a tally of all keys, which uses only the last two.
    """

    requests: int = 0
    since: int = 0  # The round of the first request.
    uses: tuple[Use, ...] = ()
    short: int = 0  # How many keys are short of the floor.
    leaders: dict[str, float] = {}  # What the keys that have spent most have spent.

    @property
    def peak(self) -> float:
        """The most that one key has spent. Too high only once all the leaders have had refunds."""
        return max(self.leaders.values(), default=0.0)

    def ranking(self, key: str, spent: float) -> "Tally":
        """The tally of all keys, now that one of them has `spent` this much."""
        others = self.leaders.get(_OTHERS, 0.0)
        if spent == self.leaders[key] if key in self.leaders else spent <= others:
            return self
        leaders = {name: most for name, most in self.leaders.items() if name} | {key: spent}
        if len(leaders) > _LEADERS:
            others = max(others, leaders.pop(min(leaders, key=leaders.__getitem__)))
        return replace(self, leaders=leaders | {_OTHERS: others})

    def plus(self, at: float, spent: Decimal, held: Decimal, window: float) -> "Tally":
        """With more use by a decision made `at` that time, or with less."""
        # Without a window time plays no part, and one use holds all.
        uses, at = list(self.uses), 0.0 if window == math.inf else float(at)
        reach = window / _APART if len(uses) >= _APART else 0.0
        index = next((i for i in range(len(uses) - 1, -1, -1) if uses[i].first <= at), -1)
        if index >= 0 and (at <= uses[index].last or at - uses[index].first < reach):
            old = uses[index]
            spent, held = EXACT.add(old.spent, spent), EXACT.add(old.held, held)
            uses[index] = Use(old.first, max(old.last, at), spent, held)
        else:
            uses.insert(index + 1, Use(at, at, spent, held))
        return replace(self, uses=tuple(uses))


NOTHING = Tally()


class Tallies:
    """Tallies by name, as a ledger has them and as they have been changed since."""

    def __init__(self, read: Callable[[Sequence[str]], Mapping[str, Tally]]) -> None:
        self._read, self._known = read, dict[str, Tally]()
        self.changed: dict[str, Tally] = {}

    def fetch(self, names: Iterable[str]) -> None:
        """Each name must be fetched before it is used. Many at once take one query."""
        if missing := [name for name in dict.fromkeys(names) if name not in self._known]:
            self._known |= dict.fromkeys(missing, NOTHING)
            self._known.update(self._read(missing))

    def __getitem__(self, name: str) -> Tally:
        return self._known[name]

    def __setitem__(self, name: str, tally: Tally) -> None:
        if tally != self._known[name]:
            self._known[name] = self.changed[name] = tally


def used(tallies: Iterable[Tally], after: float, before: float) -> tuple[Decimal, Decimal]:
    """Spent and held by every use that reaches in between those times."""
    spent = held = ZERO
    for tally in tallies:
        for use in tally.uses:
            if use.last > after and use.first < before:
                spent, held = EXACT.add(spent, use.spent), EXACT.add(held, use.held)
    return spent, held


def fullest(earlier: Tally, own: Tally, window: float) -> float:
    """The most spent in a window that ends in a stretch, given the tally of the one before."""
    uses, oldest, spent, most = earlier.uses + own.uses, 0, ZERO, ZERO
    for index, use in enumerate(uses):
        spent = EXACT.add(spent, use.spent)
        while uses[oldest].first <= use.last - window:
            spent, oldest = EXACT.subtract(spent, uses[oldest].spent), oldest + 1
        if index >= len(earlier.uses):
            most = max(most, spent)
    return float(most)


def exact(amount: float) -> Decimal:
    """As it was typed, so that three times 0.1 is 0.3."""
    return Decimal(repr(amount)) if amount else ZERO
