"""Parity caps that follow who has come."""

import math
from typing import Final, Self

import numpy as np

from almoner.budget.rules.constraints import Constraints
from almoner.budget.rules.parity import NO_GROUP
from almoner.compiled import Floats, Ints, Part, kernel

# A group is away once chance would keep it away so long only once in e to this power.
_UNLIKELY = 20.0


class FixedBands(Part):
    """Every cap stays as it was set."""

    @kernel(inline=True)
    def note(self, groups: Ints, horizons: Floats, rounds: int, queued: float) -> None:
        """Count a decision, which `queued` more will follow at once, and move the caps."""

    @kernel(inline=True)
    def age(self, budget: int, rounds: int) -> float:
        """The decisions of a budget's present period."""
        return float(rounds)

    @kernel(inline=True)
    def in_turn(self, j: int) -> bool:
        """Whether a group of this cap's rule is away."""
        return False

    @kernel(inline=True)
    def plan(self, j: int, allowance: float, remaining: float, mean_weight: float) -> float:
        """What a parity total may grow by per round, on requests of this mean weight."""
        return allowance


class Bands(FixedBands):
    """Two things widen a rule's caps.

    On a budget that renews, they are the tolerance times the period's decisions so far.

    While groups come in turn, one may lead by what its surplus of arrivals explains: with N_g of
    the N arrivals and a planned spend of b per head, by b·(N_g/γ_g − N). Arrivals beyond a group's
    share of the horizon explain nothing. The lead ends as the others come, and rests on that.
    """

    constraints: Constraints
    fixed: Final[Floats]  # Per constraint, like the rest. A cap is the largest of: this,
    linear: Final[Floats]  # this times its decisions,
    root: Final[Floats]  # and this times their root; plus its lead.
    arrivals: Floats  # Under a budget, everyone's; under an upper cap, its group's.
    absences: Floats  # Arrivals since that group's last.
    decisions: Floats
    leads: Floats
    surpluses: Floats  # Of arrivals, while a group is away; else 0.
    rates: Floats  # b while a group is away; else 0.

    def __init__(self, constraints: Constraints) -> None:
        count = len(constraints.caps)
        self.constraints, self.fixed = constraints, constraints.caps.copy()
        self.linear, self.root, self.arrivals, self.absences = np.zeros((4, count))
        self.decisions, self.leads, self.surpluses, self.rates = np.zeros((4, count))

    def grow(self, rule: int, least: float, linear: float, root: float) -> None:
        own = self.constraints.span(rule)
        self.fixed[own], self.linear[own], self.root[own] = least, linear, root
        self.derive()

    def inherit(self, old: Self) -> None:
        """A rule that is new, or has new groups, starts afresh."""
        ours, theirs = self.constraints, old.constraints
        spans = [(slice(theirs.n_budgets),) * 2]
        spans += [(ours.span(r), theirs.span(r)) for r, n in enumerate(theirs.sizes)
                  if n == ours.sizes[r]]  # fmt: skip
        for _, _, name in self.leaves():
            for here, there in spans:
                getattr(self, name)[here] = getattr(old, name)[there]
        self.derive()

    def derive(self) -> None:
        self._set_caps()

    @kernel
    def note(self, groups: Ints, horizons: Floats, rounds: int, queued: float) -> None:
        constraints = self.constraints
        for budget in range(constraints.n_budgets):
            self.arrivals[budget] += 1.0
        for rule in range(len(groups)):
            first, size = constraints.upper(rule, 0), constraints.sizes[rule]
            if groups[rule] == NO_GROUP:
                continue
            self.arrivals[first + groups[rule]] += 1.0
            self.absences[first + groups[rule]] = -1.0
            come, away, budget = 0.0, False, constraints.budget(rule)
            for j in range(first, first + size):
                self.absences[j] += 1.0
                come += self.arrivals[j]
                if self.absences[j] * constraints.shares[j] > 1.0:  # Else no need of a logarithm.
                    away |= self.absences[j] * math.log1p(-constraints.shares[j]) < -_UNLIKELY
            for j in range(first, first + 2 * size):
                self.decisions[j] = max(self.decisions[j], come + queued)
            coming = max(horizons[budget] - rounds, 0.0)
            rate = self.fixed[budget] / (self.arrivals[budget] + coming)
            self._set_leads(first, size, come + coming, rate, away)
        self._set_caps()

    @kernel(inline=True)
    def age(self, budget: int, rounds: int) -> float:
        return float(self.arrivals[budget])

    @kernel(inline=True)
    def in_turn(self, j: int) -> bool:
        return bool(self.rates[j] > 0.0)

    @kernel(inline=True)
    def plan(self, j: int, allowance: float, remaining: float, mean_weight: float) -> float:
        """Among mixed arrivals a lead is to be worked off by the end."""
        plain = allowance - self.leads[j] / remaining
        return float(plain + max(self.rates[j] * (self.surpluses[j] / remaining + mean_weight), 0))

    @kernel(inline=True)
    def _set_leads(self, first: int, size: int, horizon: float, rate: float, away: bool) -> None:
        shares, counted = self.constraints.shares, 0.0
        for j in range(first, first + size):
            counted += min(self.arrivals[j], shares[j] * horizon)
        for j in range(first, first + 2 * size):
            upper = j if j < first + size else j - size
            surplus = min(self.arrivals[upper] / shares[j], horizon) - counted
            surplus = surplus if j == upper else -surplus
            explained = rate * max(surplus, 0.0)
            self.leads[j] = explained if away else min(self.leads[j], explained)
            self.surpluses[j], self.rates[j] = surplus * away, rate * away

    @kernel
    def _set_caps(self) -> None:
        for j in range(self.constraints.n_budgets, len(self.fixed)):
            count = self.decisions[j]
            grown = max(self.linear[j] * count, self.root[j] * math.sqrt(count))
            self.constraints.caps[j] = max(self.fixed[j], grown) + self.leads[j]
