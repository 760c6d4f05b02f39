"""What each arm is worth and what it is expected to cost, before prices."""

import math
from typing import Final

import numpy as np

from almoner.budget.costs import Costs
from almoner.compiled import Derived, Floats, Ints, Part, Random, kernel
from almoner.exploration.learner import Learner
from almoner.models.request import Request

# An arm that awaits its first outcomes is given this many times whatever its price.
_TRIES = 4


class Scorer(Part):
    """Higher scores are better. Where lower outcomes are, the model sees them in a mirror."""

    learner: Learner
    costs: Costs
    tries: Ints
    mirrored: Derived[bool]
    pivot: Derived[float]  # A mirrored model learns this less the outcome.

    def __init__(self, learner: Learner, costs: Costs, n_arms: int) -> None:
        """`n_arms` counts the arms that keep their identity from one round to the next."""
        self.learner, self.costs, self.tries = learner, costs, np.zeros(n_arms, np.int64)

    def prefer_lower(self, low: float, high: float) -> None:
        """Before anything is learned. The outcomes' usual span stays as it is."""
        self.mirrored, self.pivot = True, low + high

    def bounds(self) -> tuple[float, float]:
        """The outcomes that are accepted."""
        lowest, highest = self.learner.model.lowest, self.learner.model.highest
        if self.mirrored and lowest + highest != self.pivot:
            return self.pivot - highest, self.pivot - lowest
        return lowest, highest

    @kernel(inline=True)
    def mirror(self, outcome: float) -> float:
        """An outcome as the model sees it."""
        if not self.mirrored:
            return outcome
        # Rounding can put the image of one bound just past the other.
        return min(max(self.pivot - outcome, self.learner.model.lowest), self.learner.model.highest)

    @kernel(inline=True)
    def expected(self, request: Request, arm: int) -> float:
        """An arm's mean reward in the user's units, its value included, after `predict`."""
        mean = self.learner.model.expected(arm)
        mean = self.pivot - mean if self.mirrored else mean
        return float(mean * request.values[arm] if request.valued else mean)

    @kernel(inline=True)
    def predict(self, request: Request, expected: Floats) -> None:
        self.learner.model.predict(request)
        self.costs.expect(request, self.learner.model, self.mirrored, expected)

    @kernel(inline=True)
    def score(
        self, request: Request, expected: Floats, scores: Floats, random: Random, insist: bool
    ) -> None:
        """One draw of the scores, after `predict`; −∞ where an arm is not allowed.

        An untried arm keeps its infinite score only with `insist`, and for a few decisions: else
        it would take the whole budget while its first outcome is late.
        """
        self.learner.score(request, scores, random)
        if self.mirrored and request.valued and self.learner.exploration.heeds_values():
            for arm in range(request.n_arms):
                # A value multiplies the outcome, and not the pivot that it is taken from.
                scores[arm] -= self.pivot * (request.values[arm] - 1.0)
        top, waiting = 0.0, False
        for arm in range(request.n_arms):
            if scores[arm] == math.inf:
                waiting = True
            else:
                top = max(top, scores[arm])
        for arm in range(request.n_arms if waiting else 0):
            forced = insist and arm < len(self.tries) and self.tries[arm] < _TRIES
            if scores[arm] == math.inf and not forced:
                scores[arm] = 2.0 * top if top > 0.0 else 1.0

    @kernel(inline=True)
    def commit(self, request: Request, arm: int) -> None:
        if arm < len(self.tries):
            self.tries[arm] += 1
        self.learner.commit(request, arm)

    @kernel(inline=True)
    def learn(self, request: Request, arm: int, reward: float, bills: Floats) -> None:
        """Teach both models an outcome. A bill of NaN teaches nothing."""
        self.costs.size(request)
        for budget in range(len(bills)):
            self.costs.learn(request, arm, budget, math.nan, bills[budget])
        self.update(request, arm, reward)

    @kernel(inline=True)
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.learner.model.update(request, arm, self.mirror(reward))

    @kernel(inline=True)
    def revise(self, request: Request, arm: int, learned: float, reward: float) -> None:
        self.learner.model.revise(request, arm, self.mirror(learned), self.mirror(reward))


class BlindScorer(Scorer):
    """Draws a dearer arm than the cheapest at random, and wants it as much as it is dearer.

    Prices then turn down the same share of dear and of cheap requests: the budget is spent evenly,
    with no regard to who gains.
    """

    budget: Final[Floats]

    def __init__(self, learner: Learner, costs: Costs, budget: Floats) -> None:
        super().__init__(learner, costs, 0)
        self.budget = np.where(budget > 0, budget, 1.0)

    @kernel
    def score(
        self, request: Request, expected: Floats, scores: Floats, random: Random, insist: bool
    ) -> None:
        drawn, worth, paid, least = 0, 0.0, 0, math.inf
        for arm in range(request.n_arms):
            if request.allows(arm):
                least = min(least, self._size(expected[arm]))
        for arm in range(request.n_arms):
            scores[arm] = 0.0 if request.allows(arm) else -math.inf
            size = self._size(expected[arm]) - least
            if size > 0.0 and request.allows(arm):
                paid += 1
                if random.below(paid) == 0:
                    drawn, worth = arm, size
        scores[drawn] += worth * random.uniform()

    @kernel(inline=True)
    def _size(self, costs: Floats) -> float:
        size = 0.0
        for budget in range(len(self.budget)):
            size += abs(costs[budget]) / self.budget[budget]
        return size
