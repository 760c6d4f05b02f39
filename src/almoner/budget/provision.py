"""Money that is kept in hand, so that every request still to come can have the fallback."""

import math

import numpy as np

from almoner.budget.costs import Costs
from almoner.budget.guard import OPEN
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.models.request import Request

KEPT = -3  # In place of the constraint that masks an arm.

# The margin, in standard deviations of what the remaining fallbacks will cost, and of what
# one will cost: a sum of few is far from normal.
_MARGIN, _LAST_MARGIN = 3.0, 5.0
# The latest request counts for at least this share of the averages.
_LEAST_WEIGHT = 1 / 500


class Provision(Part):
    """A free fallback needs none."""

    @kernel(inline=True)
    def usual(self, budget: int) -> float:
        """What the fallback costs on average."""
        return 0.0

    @kernel(inline=True)
    def mask(
        self,
        request: Request,
        costs: Costs,
        expected: Floats,
        room: Floats,
        holds: Floats,
        horizons: Floats,
        round: int,
        blockers: Ints,
    ) -> None:
        """Mark as KEPT the arms that would leave too little `room` for the requests after `round`.

        Per budget, `holds` counts the open holds, and `horizons` has the round to last until.
        """

    @kernel(inline=True)
    def note(
        self, request: Request, costs: Costs, expected: Floats, holds: Floats, arm: int
    ) -> None:
        """Count a request that was given `arm`."""


class FallbackProvision(Provision):
    """Keeps the fallback's mean cost for each later request, a margin, and what they will hold.

    That is exact for a fixed cost. It masks only arms that are dearer than an open fallback, so
    it never refuses a request.
    """

    seen: int
    means: Floats  # Per budget, over recent requests, like the rest.
    variances: Floats
    holding: Floats  # The share of decisions that made a hold.
    peaks: Floats  # The most holds that were open at once.

    def __init__(self, n_budgets: int) -> None:
        self.means, self.variances, self.holding, self.peaks = np.zeros((4, n_budgets))

    @kernel(inline=True)
    def usual(self, budget: int) -> float:
        return float(self.means[budget])

    @kernel
    def mask(
        self,
        request: Request,
        costs: Costs,
        expected: Floats,
        room: Floats,
        holds: Floats,
        horizons: Floats,
        round: int,
        blockers: Ints,
    ) -> None:
        for budget in range(len(self.means) if blockers[0] == OPEN else 0):
            later = horizons[budget] - round
            if later <= 0.0:
                continue
            mean, variance = self._with(request, costs, expected, budget)
            most, margin = costs.maxima[0, budget], _MARGIN * math.sqrt(later * variance)
            # While outcomes lag, giving everyone the fallback would open this many more holds.
            more = self.peaks[budget] / max(self.holding[budget], _LEAST_WEIGHT) - holds[budget]
            margin += min(max(more, 0.0), later) * max(most - mean, 0.0)
            margin += most or _LAST_MARGIN * math.sqrt(variance)
            spare = room[budget] - (later * mean + margin)
            if spare < 0.0 and self._has_free_arm(request, costs, budget, blockers):
                continue  # The fallback cannot be had by all, and nobody need be refused.
            for arm in range(1, request.n_arms):
                worst = costs.worst(request, arm, budget)
                dearer = expected[arm, budget] > expected[0, budget]
                dearer |= worst > costs.worst(request, 0, budget)
                if blockers[arm] == OPEN and dearer and worst > spare:
                    blockers[arm] = KEPT

    @kernel
    def note(
        self, request: Request, costs: Costs, expected: Floats, holds: Floats, arm: int
    ) -> None:
        for b in range(len(self.means)):
            self.means[b], self.variances[b] = self._with(request, costs, expected, b)
            weight, held = self._weight(), costs.maxima[costs.row(arm), b] > 0.0
            self.holding[b] += weight * (held - self.holding[b])
            self.peaks[b] = max(holds[b], (1.0 - weight) * self.peaks[b])
        self.seen += 1

    @kernel(inline=True)
    def _weight(self) -> float:
        """Early requests are soon forgotten, since a cost that is learned was then a guess."""
        return max(4.0 / (self.seen + 4.0), _LEAST_WEIGHT)

    @kernel
    def _with(
        self, request: Request, costs: Costs, expected: Floats, budget: int
    ) -> tuple[float, float]:
        """The mean and variance, with this request counted."""
        weight = self._weight()
        step, variance = expected[0, budget] - self.means[budget], self.variances[budget]
        # No cost from 0 to a maximum varies more about its mean than this (Bhatia and Davis 2000).
        unknown = expected[0, budget] - request.costs[0, budget]
        scatter = max(unknown * (costs.maxima[0, budget] - unknown), 0.0)
        variance += weight * ((1.0 - weight) * step**2 + scatter - variance)
        return float(self.means[budget] + weight * step), float(variance)

    @kernel
    def _has_free_arm(self, request: Request, costs: Costs, budget: int, blockers: Ints) -> bool:
        free = False
        for arm in range(1, request.n_arms):
            free |= blockers[arm] == OPEN and costs.worst(request, arm, budget) == 0.0
        return free
