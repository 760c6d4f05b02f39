"""Straight lines for the baseline and the effects, from sufficient statistics."""

import math
from typing import Self

import numpy as np

from almoner.compiled import Floats, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill, sigmoid
from almoner.models.hierarchy import FARTHEST, GROWTH, Hierarchy, noise_unit
from almoner.models.request import Request, Shape
from almoner.models.shrinkage import Shrinkage
from almoner.models.statistics import LogisticStatistics, SufficientStatistics

# Revisions may all push one way, so they bring on a refit once they could have moved a mean by
# this much, in log-odds or in deviations of the noise.
_REVISED = 1 / 32
# The most Newton steps in a refit.
_STEPS = 20
# Revising outcomes that were never learned can leave the likelihood without a maximum. So after a
# revision, no coefficient of the log-odds may pass this.
_LARGEST = 20.0


class Effects(Hierarchy):
    """The hierarchy on the features as they are given, in a world that holds still."""

    statistics: SufficientStatistics
    squares: float
    revisions: int
    curvatures: Scratch
    surprises: Floats  # Per arm: Σ (outcome − chance) since the last refit.
    information: Floats  # Per arm: Σ chance·(1 − chance).

    def __init__(self, shape: Shape, usual: tuple[float, float] | None) -> None:
        n_arms, size = shape.n_arms, shape.n_features
        super().__init__(Shrinkage(n_arms, size, noise_unit(usual is None)), usual)
        if usual is None:
            self.statistics = LogisticStatistics(n_arms, size, capacity=max(384, 12 * size))
        else:
            self.statistics = SufficientStatistics(n_arms, size)
        self.next_refit = 1 + size // 4
        self.surprises, self.information = np.zeros((2, n_arms))

    def inherit(self, old: Self) -> None:
        super().inherit(old)
        if self.pulls.shape == old.pulls.shape:
            return
        self.beliefs.reset(1 / (self.prior.variances * self.dispersion))
        self.beliefs.inherit(old.beliefs)
        fits = self.beliefs.means.copy()
        fits[1:] += fits[0]
        self.statistics.inherit_overflow(old.statistics, fits, self.beliefs)
        # Only a refit learns, so what is new needs them as often as at the start.
        self.grown_at, self.next_refit = self.observations, self.observations + 1

    @kernel
    def predict(self, request: Request) -> None:
        x = request.x[0]
        self.centre[0] = self.beliefs.mean(0, x)
        for arm in range(1, request.n_arms):
            self.centre[arm] = self.centre[0] + self.beliefs.mean(arm, x)
        self._find_spreads(x, request.n_arms)

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        outcome = self._outcome(reward, self.squares / (self.observations + 1))
        full = self.statistics.add(arm, request.x[0], outcome)
        self.observations += 1
        self.counts[arm] += 1
        self.squares += outcome * outcome
        surprised = self.binary and self._surprised(arm, request.x[0], outcome)
        if surprised or self.observations >= self.next_refit:
            self._refit(surprised or self.revisions > 0)
        if full:
            self._combine(arm)
            self.statistics.fold(arm, self.vector, self.beliefs)

    @kernel
    def revise(self, request: Request, arm: int, learned: float, reward: float) -> None:
        # If `learned` was cut short, it was by the mean square of the other outcomes.
        before = self._outcome(learned, self.squares / (self.observations + FARTHEST**2))
        others = self.squares - before * before
        after, x = self._outcome(reward, others / max(self.observations, 1)), request.x[0]
        known = self.counts[arm] > 0 and others >= -1e-9 * self.squares
        if not (known and self.statistics.revise(arm, x, after - before)):
            self.update(request, arm, reward)
            return
        self.squares = max(others, 0.0) + after * after
        leverage = max(self.beliefs.variance(0, x), self.beliefs.variance(arm, x)) / len(x)
        move = abs(after - before) * leverage / self.dispersion**1.5
        self.next_refit -= 1 + int(min(move / _REVISED, 1.0) * GROWTH * self.observations)
        self.revisions += 1
        if self.observations >= self.next_refit:
            self._refit(True)

    @kernel(inline=True)
    def _surprised(self, arm: int, x: Floats, outcome: float) -> bool:
        """Whether outcomes since the last refit would move an arm's fit over a standard error."""
        chance = sigmoid(self.beliefs.mean(0, x) + (self.beliefs.mean(arm, x) if arm > 0 else 0.0))
        self.surprises[arm] += outcome - chance
        self.information[arm] += chance * (1.0 - chance)
        return bool(self.surprises[arm] ** 2 > 9.0 + self.information[arm])

    @kernel(inline=True)
    def _outcome(self, reward: float, mean_square: float) -> float:
        # Rewards that have lain far out before may go further.
        farthest = FARTHEST * math.sqrt(max(mean_square, 1.0))
        return min(max((reward - self.middle) / self.span, -farthest), farthest)

    @kernel(inline=True)
    def _gap(self) -> int:
        """A refit costs about d predictions, so at least d/4 outcomes share each."""
        return 1 + max(int(GROWTH * (self.observations - self.grown_at)), len(self.vector) // 4)

    @kernel
    def _combine(self, arm: int) -> None:
        """Put β + δₐ in `vector`."""
        copy(self.beliefs.means[0], self.vector)
        if arm > 0:
            add_scaled(self.vector, 1.0, self.beliefs.means[arm], len(self.vector))

    @kernel
    def _refit(self, far: bool) -> None:
        """New outcomes leave the fit about one step to go. Revisions or surprises, many."""
        fill(self.surprises, 0.0)
        self.next_refit = self.observations + self._gap()
        for _ in range(_STEPS):
            if self._step() or not far:
                break
        self.prior.learn(self.beliefs, self.dispersion)

    @kernel
    def _step(self) -> bool:
        """Returns whether the fit has settled, so that another step would change little."""
        means, settled = self.beliefs.means, True
        copy(means, self.previous)
        for arm in range(len(means)):
            self._combine(arm)
            settled &= not self.statistics.follow(arm, self.vector)
            self.statistics.expand(arm, self.vector, self.curvatures[arm], self.pulls[arm])
        self._fit_baseline(len(self.vector))
        for arm in range(1, len(means)):
            self._fit_effect(arm, len(self.vector))
        # The fit above is in units of the noise variance.
        self.dispersion = 1.0 if self.binary else self._estimate_dispersion()
        self.beliefs.widen(self.dispersion)
        if self.binary:
            settled &= self._limit_step() < 0.3
        return settled

    @kernel
    def _estimate_dispersion(self) -> float:
        residual = self.squares
        for arm in range(len(self.pulls)):
            self._combine(arm)
            residual -= dot(self.vector, self.pulls[arm], len(self.vector))
        if residual < -1e-3 * self.squares:  # A revision took out more than had been learned.
            self.squares += self.dispersion * self.observations - residual
            return self.dispersion
        return self._noise(residual, self.squares, self.observations)

    @kernel
    def _limit_step(self) -> float:
        """A logistic refit is one Newton step, trusted for about one unit of log-odds.

        Returns the length that the step would have had.
        """
        means, longest = self.beliefs.means, 0.0
        for arm in range(len(means)):
            length = 0.0
            for i in range(means.shape[1]):
                length += (means[arm, i] - self.previous[arm, i]) ** 2
            longest = max(longest, math.sqrt(length))
        largest = _LARGEST if self.revisions > 0 else math.inf
        for i in range(means.size):
            step = (means.flat[i] - self.previous.flat[i]) / max(longest, 1.0)
            means.flat[i] = min(max(self.previous.flat[i] + step, -largest), largest)
        return longest
