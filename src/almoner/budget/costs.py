"""Costs that are only known with the outcome, and what to expect of them."""

import math
from typing import Final

import numpy as np

from almoner.budget.settlement import ON_SUCCESS, WHEN_BILLED, settle
from almoner.compiled import Flags, Floats, Ints, Part, Scratch, kernel
from almoner.compiled.arrays import copy
from almoner.models.gaussians import Gaussians
from almoner.models.model import Model
from almoner.models.request import Request

# Reported costs are modelled as shares of their maximum. This is the first guess of their noise,
# and how many reports that guess counts for.
_NOISE, _GUESS_WEIGHT = 0.2, 0.25
# A bill counts as at most this many times its maximum.
_LARGEST_SHARE = 2.0
# When a maximum changes, so may the bills: all the earlier ones then count for this many.
_STALE_WEIGHT = 20.0


class Costs(Part):
    """Every cost comes with the request."""

    # Per arm and budget: the most that can be added later. One row serves all arms.
    maxima: Final[Floats]
    learned_later: Final[bool]
    overruns: Ints  # Per budget: how many reported costs were above their maximum.
    waiting: Ints  # Per arm: its unsettled decisions, as `Constraints.count` lays them out.
    settled: Scratch

    def __init__(self, maxima: Floats, slots: int = 0) -> None:
        self.maxima, self.learned_later = maxima, bool(maxima.any())
        self.settled, self.overruns = np.zeros(maxima.shape[1]), np.zeros(maxima.shape[1], np.int64)
        self.waiting = np.zeros((len(maxima) * self.learned_later, slots), np.int64)

    @kernel(inline=True)
    def row(self, arm: int) -> int:
        return min(arm, len(self.maxima) - 1)

    @kernel(inline=True)
    def worst(self, request: Request, arm: int, budget: int) -> float:
        return float(request.costs[arm, budget] + self.maxima[self.row(arm), budget])

    @kernel(inline=True)
    def expect(self, request: Request, model: Model, mirrored: bool, expected: Floats) -> None:
        """Each arm's whole expected cost, after `predict`. A `mirrored` model predicts failure."""
        copy(request.costs[: request.n_arms], expected)

    @kernel(inline=True)
    def settle(self, arm: int, reward: float, bills: Floats) -> None:
        """Put what an outcome adds to the spend in `settled`."""

    @kernel(inline=True)
    def learn(self, request: Request, arm: int, budget: int, learned: float, bill: float) -> None:
        """Learn a bill, in place of the one that was `learned` unless that is NaN."""


class LearnedCosts(Costs):
    """Costs paid on success, or reported with the outcome under a declared maximum.

    The first are expected at amount × the reward model's chance. The second get a ridge fit on the
    features, less half a standard error, so that an arm which looked dear is tried again.
    """

    on_success: Final[Flags]
    blocks: Final[Ints]  # Per arm and budget: the block that models a reported cost, or −1.
    beliefs: Gaussians
    residuals: Floats  # Per block: the sum of squared residuals, and their count.
    x: Scratch

    def __init__(
        self, max_costs: Floats, success_costs: Floats, n_features: int, slots: int
    ) -> None:
        super().__init__(max_costs + success_costs, slots)
        self.on_success, reported = success_costs > 0, max_costs > 0
        self.blocks = np.where(reported, np.cumsum(reported).reshape(reported.shape) - 1, -1)
        precision = np.array([0.02] + [1.0 + n_features / 4] * n_features)
        self.beliefs = Gaussians(int(reported.sum()), precision)
        self.beliefs.means[:, 0] = 0.5
        self.residuals = np.tile([_GUESS_WEIGHT * _NOISE**2, _GUESS_WEIGHT], (reported.sum(), 1))
        self.x = np.zeros(1 + n_features)

    def inherit(self, old: Part) -> None:
        """Blocks are matched by arm and budget, since a change of prices renumbers them."""
        if not isinstance(old, LearnedCosts):
            return
        corner = tuple(map(slice, old.maxima.shape))
        both = (self.blocks[corner] >= 0) & (old.blocks >= 0)
        ours, theirs = self.blocks[corner][both], old.blocks[both]
        ratios = old.maxima[both] / self.maxima[corner][both]
        residuals = old.residuals[theirs]
        fading = np.where(ratios == 1, 1.0, np.maximum(residuals[:, 1] / _STALE_WEIGHT, 1.0))
        success = self.maxima * self.on_success
        moved = LearnedCosts(self.maxima - success, success, len(old.x) - 1, 0).beliefs
        moved.means[ours] = old.beliefs.means[theirs] * ratios[:, None]
        moved.roots[ours] = old.beliefs.roots[theirs] * np.sqrt(fading)[:, None]
        self.beliefs.inherit(moved)
        residuals[:, 0] *= ratios**2
        self.residuals[ours] = residuals / fading[:, None]

    @kernel
    def expect(self, request: Request, model: Model, mirrored: bool, expected: Floats) -> None:
        for arm in range(request.n_arms):
            for budget in range(self.maxima.shape[1]):
                block, share = self.blocks[arm, budget], 0.0
                if self.on_success[arm, budget]:
                    share = min(max(model.expected(arm), 0.0), 1.0)
                    share = 1.0 - share if mirrored else share
                elif block >= 0:
                    self._read(request, arm)
                    noise = self.residuals[block, 0] / self.residuals[block, 1]
                    error = 0.5 * math.sqrt(noise * self.beliefs.variance(block, self.x))
                    share = min(max(self.beliefs.mean(block, self.x) - error, error / 4), 1.0)
                expected[arm, budget] = (
                    request.costs[arm, budget] + share * self.maxima[arm, budget]
                )

    @kernel
    def settle(self, arm: int, reward: float, bills: Floats) -> None:
        """A bill of NaN is charged at its maximum."""
        for budget in range(len(self.settled)):
            most = self.maxima[arm, budget]
            due = ON_SUCCESS if self.on_success[arm, budget] else WHEN_BILLED
            bill = bills[budget] if self.blocks[arm, budget] >= 0 else math.nan
            self.settled[budget] = settle(due, most, reward, bill, True)[0]
            self.overruns[budget] += self.settled[budget] > most

    @kernel
    def learn(self, request: Request, arm: int, budget: int, learned: float, bill: float) -> None:
        block, most = self.blocks[arm, budget], self.maxima[arm, budget]
        if block < 0 or math.isnan(bill):
            return
        self._read(request, arm)
        share, variance = min(bill / most, _LARGEST_SHARE), self.beliefs.variance(block, self.x)
        mean = self.beliefs.mean(block, self.x)
        if math.isnan(learned):
            pull = (share - mean) / (1.0 + variance)
            self.beliefs.absorb(block, 1.0, pull)
            self.residuals[block, 0] += (share - mean) * pull
            self.residuals[block, 1] += 1.0
        else:
            # The fit is linear in the bills, so moving one of them is exact.
            before = min(learned / most, _LARGEST_SHARE)
            self.beliefs.absorb(block, 0.0, share - before)
            change = (share - before) * (share + before - 2 * mean - variance * (share - before))
            least = _GUESS_WEIGHT * _NOISE**2
            self.residuals[block, 0] = max(self.residuals[block, 0] + change, least)

    @kernel(inline=True)
    def _read(self, request: Request, arm: int) -> None:
        self.x[0] = 1.0
        copy(request.x[request.features(arm)], self.x[1:])
