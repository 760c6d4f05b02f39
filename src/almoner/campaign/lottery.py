"""A campaign's draw: from an explicit distribution, so that every decision has a probability."""

import math
from typing import Final

import numpy as np

from almoner.budget.allocator import Allocator
from almoner.budget.guard import OPEN
from almoner.budget.rules.limits import FORCED
from almoner.compiled import Derived, Floats, Random, Scratch, kernel
from almoner.compiled.arrays import fill
from almoner.compiled.random import derive_seed
from almoner.exploration.learner import Engine
from almoner.models.request import Request, Shape

# One draw is enough, unless it leaves another arm in this much doubt.
_DRAWS, _CONTESTED = 16, 0.5
# The share of decisions, and at most of each budget, that is spread over the open arms in doubt.
# It falls as the root of the rounds, once they pass the second figure.
_FLOOR, _FADING = 0.01, 2000.0
# An arm keeps half its part while it is this many standard errors behind, and always this share.
_REACH, _LEAST = 2.0, 0.02

# A request for which the fallback is not open cannot be held out, so it is on neither side.
SERVED, HELD_OUT, EXEMPT = range(3)


class Lottery(Engine):
    """Tallies the winners of priced draws, adds a floor where there is doubt, and draws from that.

    The tally's random numbers depend on the round alone. So the distribution is a function of the
    state, which `explain` can show and a log can record exactly.
    """

    allocator: Allocator
    holdout: Final[float]
    tally: Random
    salt: Derived[int]  # Fixes which units are held out.
    probability: float  # Of the last arm proposed.
    side: int  # The last proposal's side of the holdout.
    probabilities: Scratch
    floors: Scratch
    allowances: Scratch

    def __init__(self, allocator: Allocator, shape: Shape, holdout: float, random: Random) -> None:
        self.allocator, self.holdout = allocator, holdout
        self.random, self.tally = random, Random(0)
        allocator.books.served_share = 1.0 - holdout
        self.probabilities, self.floors = np.zeros((2, shape.n_arms))
        self.allowances = np.zeros(len(allocator.prices.values))

    def reseed(self, *path: int) -> None:
        super().reseed(*path)
        self.allocator.reseed(*path, 1)
        self.salt = derive_seed(*path, 2)

    @kernel
    def weigh(self, request: Request) -> bool:
        """Set `probabilities`, holdout aside. Returns whether any arm is open."""
        allocator, probabilities = self.allocator, self.probabilities
        fill(probabilities, 0.0)
        if not allocator.offer(request):
            return False
        allocator.books.allow(self.allowances)
        self.tally.state = allocator.books.rounds
        self.tally.state = np.int64(self.tally.bits())  # type: ignore[assignment]
        most = _FLOOR / request.n_arms / math.sqrt(1.0 + allocator.books.rounds / _FADING)
        winner, floor, floors, draws = allocator.draw(request, self.tally), 0.0, self.floors, 1
        for arm in range(request.n_arms):
            floors[arm] = 0.0
            if allocator.blockers[arm] == OPEN:
                doubt = self._doubt(request, arm, winner)
                draws = _DRAWS if arm != winner and doubt > _CONTESTED else draws
                floors[arm] = most * doubt * self._affordable(arm)
                floor += floors[arm]
        probabilities[winner] = 1.0 / draws
        for _ in range(draws - 1):
            probabilities[allocator.draw(request, self.tally)] += 1.0 / draws
        for arm in range(request.n_arms):
            probabilities[arm] = (1.0 - floor) * probabilities[arm] + floors[arm]
        return True

    @kernel(inline=True)
    def chance(self, request: Request, arm: int) -> float:
        """An arm's probability, holdout included, after `weigh`."""
        holdout = self.holdout if self._may_hold_out() else 0.0
        drawn = (1.0 - holdout) * self.probabilities[arm] + (holdout if arm == 0 else 0.0)
        return float(min(drawn, 1.0))

    @kernel
    def propose(self, request: Request) -> int:
        if not self.weigh(request):
            return -1
        luck = self.random.uniform()
        if request.unit > 0.0:
            self.tally.state = int(request.unit * 2.0**53) ^ self.salt
            luck = self.tally.uniform()
        self.side = HELD_OUT if luck < self.holdout else SERVED
        if not self._may_hold_out():
            self.side = EXEMPT
        chosen, left = 0, self.random.uniform()
        for arm in range(0 if self.side == HELD_OUT else request.n_arms):
            if self.probabilities[arm] > 0.0 and left > 0.0:
                chosen = arm
                left -= self.probabilities[arm]
        self.probability = self.chance(request, chosen)
        return chosen

    @kernel(inline=True)
    def commit(self, request: Request, arm: int) -> None:
        self.allocator.commit(request, arm)

    @kernel(inline=True)
    def accepts(self, reward: float) -> bool:
        return self.allocator.accepts(reward)

    @kernel(inline=True)
    def update(self, request: Request, arm: int, reward: float, costs: Floats) -> None:
        self.allocator.update(request, arm, reward, costs)

    @kernel(inline=True)
    def price(self, budget: int) -> float:
        return self.allocator.price(budget)

    @kernel(inline=True)
    def _may_hold_out(self) -> bool:
        """A floor is met from those who are served."""
        return bool(self.allocator.blockers[0] == OPEN or self.allocator.blockers[0] == FORCED)

    @kernel(inline=True)
    def _doubt(self, request: Request, arm: int, winner: int) -> float:
        """From 1, for an arm that may well be the best, down to _LEAST as it is ruled out."""
        model, net = self.allocator.scorer.learner.model, self.allocator.net
        if arm == winner:
            return 1.0
        reach = model.link(model.centre[arm] + _REACH * model.spread[arm]) - model.expected(arm)
        behind = (net[winner] - net[arm]) / (reach * (request.values[arm] if request.valued else 1))
        return 1.0 if math.isnan(behind) else float(max(1.0 / (1.0 + behind * behind), _LEAST))

    @kernel(inline=True)
    def _affordable(self, arm: int) -> float:
        """The share of the remaining requests that could be given this arm."""
        costs, share = self.allocator.expected[arm], 1.0
        for budget in range(len(costs)):
            if costs[budget] > 0.0:
                share = min(share, self.allowances[budget] / costs[budget])
        return max(share, 1e-9)
