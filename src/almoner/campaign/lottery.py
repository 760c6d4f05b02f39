"""A campaign's draw: from an explicit distribution, so that every decision has a probability."""

from typing import Final

import numpy as np

from almoner.budget.allocator import Allocator
from almoner.budget.guard import OPEN
from almoner.compiled import Floats, Random, Scratch, kernel
from almoner.compiled.arrays import fill
from almoner.exploration.learner import Engine
from almoner.models.request import Request, Shape

_DRAWS = 16
# The share of decisions, and at most of each budget, that is spread over all open arms.
_FLOOR = 0.01

# A request for which the fallback is not open cannot be held out, so it is on neither side.
SERVED, HELD_OUT, EXEMPT = range(3)


class Lottery(Engine):
    """Tallies the winners of several priced draws, adds a small floor, and draws from that.

    The tally's random numbers depend on the round alone. So the distribution is a function of the
    state, which `explain` can show and a log can record exactly.
    """

    allocator: Allocator
    holdout: Final[float]
    tally: Random
    probability: float  # Of the last arm proposed.
    side: int  # The last proposal's side of the holdout.
    probabilities: Scratch
    allowances: Scratch

    def __init__(self, allocator: Allocator, shape: Shape, holdout: float, random: Random) -> None:
        self.allocator, self.holdout = allocator, holdout
        self.random, self.tally = random, Random(0)
        allocator.books.served_share = 1.0 - holdout
        self.probabilities = np.zeros(shape.n_arms)
        self.allowances = np.zeros(len(allocator.prices.values))

    def reseed(self, *path: int) -> None:
        super().reseed(*path)
        self.allocator.reseed(*path, 1)

    @kernel
    def weigh(self, request: Request) -> bool:
        """Set `probabilities`, holdout aside. Returns whether any arm is open."""
        allocator, probabilities = self.allocator, self.probabilities
        fill(probabilities, 0.0)
        if not allocator.offer(request):
            return False
        allocator.books.allow(self.allowances)
        floor = 0.0
        for arm in range(request.n_arms):
            if allocator.blockers[arm] == OPEN:
                probabilities[arm] = _FLOOR / request.n_arms * self._affordable(arm)
                floor += probabilities[arm]
        self.tally.state = allocator.books.rounds
        self.tally.state = np.int64(self.tally.bits())  # type: ignore[assignment]
        for _ in range(_DRAWS):
            probabilities[allocator.draw(request, self.tally)] += (1.0 - floor) / _DRAWS
        return True

    @kernel(inline=True)
    def chance(self, request: Request, arm: int) -> float:
        """An arm's probability, holdout included, after `weigh`."""
        holdout = self.holdout if self.allocator.blockers[0] == OPEN else 0.0
        drawn = (1.0 - holdout) * self.probabilities[arm] + (holdout if arm == 0 else 0.0)
        return float(min(drawn, 1.0))

    @kernel
    def propose(self, request: Request) -> int:
        if not self.weigh(request):
            return -1
        self.side = HELD_OUT if self.random.uniform() < self.holdout else SERVED
        if self.allocator.blockers[0] != OPEN:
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
    def _affordable(self, arm: int) -> float:
        """The share of the remaining requests that could be given this arm."""
        costs, share = self.allocator.expected[arm], 1.0
        for budget in range(len(costs)):
            if costs[budget] > 0.0:
                share = min(share, self.allowances[budget] / costs[budget])
        return max(share, 1e-9)
