"""Budgets and parity rules, as one list of one-sided caps."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context

import numpy as np
from numpy.typing import ArrayLike

from almoner import checks
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.errors import InputError
from almoner.recipes import Recipe


class Parity(Recipe):
    """Keep each group's spend per head within `tolerance` of the spend per head overall.

    With total spend S on budget number `budget`, spend S_g on group g and population share γ_g:
    |S_g/γ_g − S| ≤ tolerance·horizon (after Chohlas-Wood, Coots, Zhu, Brunskill and Goel 2021).
    """

    def __init__(self, budget: int, shares: ArrayLike, tolerance: float) -> None:
        self.budget = checks.whole("a parity rule's budget", budget, 0, checks.MAX_CONSTRAINTS)
        given = checks.array("shares", shares, (None,), 1e-9, 1.0)
        if len(given) < 2 or abs(given.sum() - 1) > 0.0101:
            raise InputError(f"shares must be two or more that add up to 1, not {given.tolist()}")
        self.shares = given if abs(given.sum() - 1) < 1e-12 else given / given.sum()
        self.tolerance = checks.number("tolerance", tolerance)

    def smallest_tolerance(self, dearest: float, horizon: int) -> float:
        """The least at which any group can be paid `dearest`, rounded up to three digits."""
        exact = f"{dearest * (1 / self.shares.min() - 1) / horizon:.13g}"
        return float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(exact))

    def check_room(self, dearest: float, horizon: int, name: str = "tolerance") -> None:
        if self.tolerance * horizon < dearest * (1 / self.shares.min() - 1) * (1 - 1e-13):
            raise InputError(
                f"{name} = {self.tolerance:g} leaves no room for one payment of {dearest:g} to the "
                f"smallest group; the smallest that works is "
                f"{self.smallest_tolerance(dearest, horizon):g}"
            )


def check_groups(groups: ArrayLike | None, parity: Sequence[Parity], rows: int) -> Ints:
    """A row per request and a column per rule; with one rule, a flat list will do."""
    if groups is None and not parity:
        return np.zeros((rows, 0), np.int64)
    given = checks.array("groups", groups)
    table = given.reshape(rows, -1) if given.size == rows * len(parity) > 0 else given
    found = checks.indices("groups", table, (rows, len(parity)), checks.MAX_CONSTRAINTS)
    for column, rule in zip(found.T, parity, strict=True):
        if rows and column.max() >= len(rule.shares):
            raise InputError(f"group {column.max()} is unknown; its rule has {len(rule.shares)}")
    return found


class Constraints(Part):
    """Constraint j caps the sum of weight_j × the cost charged to budget `source[j]`.

    The budgets come first, with weight 1. Each rule then has an upper cap per group, with weight
    1{group = g}/γ_g − 1, followed by a lower cap per group, with the opposite weight.
    """

    n_budgets: int
    caps: Floats
    source: Ints
    shares: Floats
    first: Ints  # Where each rule's upper caps start.
    sizes: Ints  # How many groups each rule has.

    def __init__(self, budget: Floats, parity: Sequence[Parity], horizon: int) -> None:
        self.n_budgets = len(budget)
        caps, source, shares = list(budget), list(range(len(budget))), [1.0] * len(budget)
        first = []
        for rule in parity:
            if not isinstance(rule, Parity) or rule.budget >= len(budget):
                raise InputError(f"{rule!r} must be a Parity on one of the {len(budget)} budgets")
            first.append(len(caps))
            caps += [rule.tolerance * horizon] * 2 * len(rule.shares)
            source += [rule.budget] * 2 * len(rule.shares)
            shares += list(rule.shares) * 2
        checks.whole("the number of constraints", len(caps), 0, checks.MAX_CONSTRAINTS)
        self.caps, self.shares = np.array(caps, np.float64), np.array(shares, np.float64)
        self.source, self.first = np.array(source, np.int64), np.array(first, np.int64)
        self.sizes = np.array([len(rule.shares) for rule in parity], np.int64)

    def n_slots(self) -> int:
        return 1 + int(self.sizes.sum())

    def first_slots(self) -> Ints:
        return 1 + np.cumsum(self.sizes) - self.sizes

    @kernel
    def count(self, groups: Ints, slots: Ints, change: int) -> None:
        """Count someone in slot 0, and then in their own group's slot under each rule."""
        slots[0] += change
        start = 1
        for rule in range(len(self.sizes)):
            slots[start + groups[rule]] += change
            start += self.sizes[rule]

    @kernel(inline=True)
    def weigh(self, groups: Ints, weights: Floats) -> None:
        """Each constraint's weight for someone in these groups."""
        for j in range(self.n_budgets):
            weights[j] = 1.0
        for rule in range(len(self.first)):
            upper, size = self.first[rule], self.sizes[rule]
            for group in range(size):
                weights[upper + group], weights[upper + size + group] = -1.0, 1.0
            own = upper + groups[rule]
            weights[own] = 1.0 / self.shares[own] - 1.0
            weights[own + size] = -weights[own]

    @kernel(inline=True)
    def unit_prices(self, prices: Floats, weights: Floats, units: Floats) -> None:
        """What one unit of each budget costs, parity included, for someone with these weights."""
        for budget in range(len(units)):
            units[budget] = prices[budget]
        for rule in range(len(self.first)):
            first, budget = np.uint64(self.first[rule]), self.source[self.first[rule]]
            total = units[budget]
            for j in range(first, first + np.uint64(2 * self.sizes[rule])):
                total += prices[j] * weights[j]
            units[budget] = total
