"""What each arm is worth and what it is expected to cost, before prices."""

import math
from typing import Final

import numpy as np

from almoner.budget.costs import Costs
from almoner.compiled import Floats, Ints, Part, Random, kernel
from almoner.exploration.learner import Learner
from almoner.models.request import Request

# An arm that awaits its first outcomes is given this many times whatever its price.
_TRIES = 4


class Scorer(Part):
    learner: Learner
    costs: Costs
    tries: Ints

    def __init__(self, learner: Learner, costs: Costs, n_arms: int) -> None:
        """`n_arms` counts the arms that keep their identity from one round to the next."""
        self.learner, self.costs, self.tries = learner, costs, np.zeros(n_arms, np.int64)

    @kernel(inline=True)
    def predict(self, request: Request, expected: Floats) -> None:
        self.learner.model.predict(request)
        self.costs.expect(request, self.learner.model, expected)

    @kernel(inline=True)
    def score(
        self, request: Request, expected: Floats, scores: Floats, random: Random, insist: bool
    ) -> None:
        """One draw of the scores, after `predict`; −∞ where an arm is not allowed.

        An untried arm keeps its infinite score only with `insist`, and for a few decisions: else
        it would take the whole budget while its first outcome is late.
        """
        self.learner.score(request, scores, random)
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
        for budget in range(len(bills)):
            self.costs.learn(request, arm, budget, math.nan, bills[budget])
        self.learner.model.update(request, arm, reward)


class BlindScorer(Scorer):
    """Draws a paid arm at random, and wants it in proportion to its cost.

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
        drawn, worth, paid = 0, 0.0, 0
        for arm in range(request.n_arms):
            scores[arm] = 0.0 if request.allows(arm) else -math.inf
            size = 0.0
            for budget in range(len(self.budget)):
                size += abs(expected[arm, budget]) / self.budget[budget]
            if size > 0.0 and request.allows(arm):
                paid += 1
                if random.below(paid) == 0:
                    drawn, worth = arm, size
        scores[drawn] += worth * random.uniform()
