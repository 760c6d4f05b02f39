"""Budgets and parity rules, as one list of one-sided caps."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from almoner import checks
from almoner.budget.rules.parity import NO_GROUP, Parity
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.errors import InputError


class Constraints(Part):
    """Constraint j caps the sum of weight_j × the cost charged to budget `source[j]`.

    The budgets come first, with weight 1. Each rule then has an upper cap per group, with weight
    1{group = g}/γ_g − 1, followed by a lower cap per group, with the opposite weight. Only this
    class knows that order; others ask for `upper`, `lower`, `span` and the like.
    """

    n_budgets: Final[int]
    caps: Final[Floats]
    source: Final[Ints]
    shares: Final[Floats]
    starts: Final[Ints]  # Where each rule's caps start.
    sizes: Final[Ints]  # How many groups each rule has.

    def __init__(self, budget: Floats, parity: Sequence[Parity], horizon: int) -> None:
        self.n_budgets = len(budget)
        caps, source, shares = list(budget), list(range(len(budget))), [1.0] * len(budget)
        starts = []
        for rule in parity:
            if not isinstance(rule, Parity) or rule.budget >= len(budget):
                raise InputError(f"{rule!r} must be a Parity on one of the {len(budget)} budgets")
            starts.append(len(caps))
            caps += [rule.tolerance * horizon] * 2 * len(rule.shares)
            source += [rule.budget] * 2 * len(rule.shares)
            shares += list(rule.shares) * 2
        checks.whole("the number of constraints", len(caps), 0, checks.MAX_CONSTRAINTS)
        self.caps, self.shares = np.array(caps, np.float64), np.array(shares, np.float64)
        self.source, self.starts = np.array(source, np.int64), np.array(starts, np.int64)
        self.sizes = np.array([len(rule.shares) for rule in parity], np.int64)

    def span(self, rule: int) -> slice:
        """A rule's caps, in the order of `Parity.weights`."""
        return slice(self.starts[rule], self.starts[rule] + 2 * self.sizes[rule])

    def sides(self, values: Floats, rule: int) -> Floats:
        """A view of a rule's part of `values`: a row for its upper caps, and one for its lower."""
        return values[self.span(rule)].reshape(2, -1)

    def locate(self, j: int) -> tuple[int, int, bool]:
        """The rule and the group of a parity cap, and whether it is the group's lower one."""
        rule = int(np.searchsorted(self.starts, j, side="right")) - 1
        lower, group = divmod(int(j - self.starts[rule]), int(self.sizes[rule]))
        return rule, group, bool(lower)

    @kernel(inline=True)
    def upper(self, rule: int, group: int) -> int:
        """The cap on how far a group may be ahead."""
        return int(self.starts[rule] + group)

    @kernel(inline=True)
    def lower(self, rule: int, group: int) -> int:
        """The cap on how far a group may be behind."""
        return int(self.starts[rule] + self.sizes[rule] + group)

    @kernel(inline=True)
    def budget(self, rule: int) -> int:
        return int(self.source[self.starts[rule]])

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
        for rule in range(len(self.sizes)):
            upper, lower, own = self.upper(rule, 0), self.lower(rule, 0), groups[rule]
            other = 0.0 if own == NO_GROUP else 1.0
            for group in range(self.sizes[rule]):
                weights[upper + group], weights[lower + group] = -other, other
            if own != NO_GROUP:
                weights[upper + own] = 1.0 / self.shares[upper + own] - 1.0
                weights[lower + own] = -weights[upper + own]

    @kernel(inline=True)
    def unit_prices(self, prices: Floats, weights: Floats, units: Floats) -> None:
        """What one unit of each budget costs, parity included, for someone with these weights."""
        for budget in range(len(units)):
            units[budget] = prices[budget]
        for rule in range(len(self.sizes)):
            first, budget = np.uint64(self.starts[rule]), self.budget(rule)
            total = units[budget]
            for j in range(first, first + np.uint64(2 * self.sizes[rule])):
                total += prices[j] * weights[j]
            units[budget] = total
