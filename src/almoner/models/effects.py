"""A baseline shared by all arms, plus a shrunken effect for each arm but the first."""

import math
from typing import Final, Self

import numpy as np

from almoner.compiled import Ints, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, factor, fill, invert_lower, sigmoid
from almoner.models.gaussians import Gaussians
from almoner.models.model import Model
from almoner.models.request import Request, Shape
from almoner.models.shrinkage import Shrinkage
from almoner.models.statistics import LogisticStatistics, SufficientStatistics

# The fit is made again whenever the data have grown by this share.
_GROWTH = 1 / 12
# A reward counts as at most this many spans from the middle of its usual range or, if past
# rewards lie further out, this many times their own distance.
_FARTHEST = 30.0
# Revisions may all push one way, so they bring on a refit once they could have moved a mean by
# this much, in log-odds or in deviations of the noise.
_REVISED = 1 / 32
# The most Newton steps in a refit.
_STEPS = 20
# Revising outcomes that were never learned can leave the likelihood without a maximum. So after a
# revision, no coefficient of the log-odds may pass this.
_LARGEST = 20.0


class Effects(Model):
    """Arm a's mean is link(xᵀ(β + δₐ)), with δ₀ = 0 and x starting with a constant 1.

    Every outcome teaches the baseline β, so an effect needs only its own arm's data. Only doubt
    about xᵀδₐ is explored, since what moves all arms alike cannot change the choice. The part of
    it that comes from the baseline is the first arm's spread, and the rest is arm a's.
    Given β the effects are independent, so the joint normal posterior is found exactly by passing
    messages from each arm to the baseline and back, in O(K·d³).
    """

    beliefs: Gaussians  # Block 0 is β, block a is δₐ.
    statistics: SufficientStatistics
    prior: Shrinkage
    middle: Final[float]  # Of the usual range; the model works on (reward − middle)/span.
    span: Final[float]
    dispersion: float  # The variance of the noise; 1 for a binary reward.
    squares: float
    next_refit: int
    revisions: int
    grown_at: int  # How many outcomes came before the newest arm or feature.
    counts: Ints
    curvatures: Scratch
    pulls: Scratch
    messages: Scratch
    message_pulls: Scratch
    pooled: Scratch
    pooled_pull: Scratch
    rest: Scratch
    rest_pull: Scratch
    root: Scratch
    product: Scratch
    vector: Scratch
    previous: Scratch

    def __init__(self, shape: Shape, usual: tuple[float, float] | None) -> None:
        """`usual` is the usual range of a numeric reward, or None for a binary one."""
        n_arms, size = shape.n_arms, shape.n_features
        super().__init__(n_arms, binary=usual is None)
        self.middle = 0.0 if usual is None else (usual[0] + usual[1]) / 2
        self.span = 1.0 if usual is None else usual[1] - usual[0]
        if usual is None:
            self.statistics = LogisticStatistics(n_arms, size, capacity=max(384, 12 * size))
            self.dispersion = 1.0
        else:
            self.statistics = SufficientStatistics(n_arms, size)
            self.dispersion = 1 / 16
        # A fair coin's outcome says as much about log-odds as normal noise of variance 4 would.
        self.prior = Shrinkage(n_arms, size, 4.0 if usual is None else 1.0)
        self.beliefs = Gaussians(n_arms, 1 / (self.prior.variances * self.dispersion))
        self.curvatures, self.messages = np.zeros((2, n_arms, size, size))
        self.pulls, self.message_pulls, self.previous = np.zeros((3, n_arms, size))
        self.pooled, self.rest, self.root, self.product = np.zeros((4, size, size))
        self.pooled_pull, self.rest_pull, self.vector = np.zeros((3, size))
        self.next_refit = 1 + size // 4
        self.counts = np.zeros(n_arms, np.int64)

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

    @kernel(inline=True)
    def link(self, value: float) -> float:
        return sigmoid(value) if self.binary else self.middle + self.span * value

    @kernel
    def predict(self, request: Request) -> None:
        x = request.x[0]
        baseline, doubt, least = self.beliefs.mean(0, x), self.beliefs.variance(0, x), math.inf
        for arm in range(1, request.n_arms):
            self.centre[arm] = baseline + self.beliefs.mean(arm, x)
            self.spread[arm] = self.beliefs.variance(arm, x)
            least = min(least, self.spread[arm])
        own = min(doubt, least)
        # While the baseline is vaguer than any effect, little of an effect's doubt comes from it.
        shared = 0.9 * own * own / doubt if doubt > 0.0 else 0.0
        for arm in range(1, request.n_arms):
            self.spread[arm] = math.sqrt(self.spread[arm] - shared)
        self.centre[0], self.spread[0] = baseline, math.sqrt(own)

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        outcome = self._outcome(reward, self.squares / (self.observations + 1))
        full = self.statistics.add(arm, request.x[0], outcome)
        self.observations += 1
        self.counts[arm] += 1
        self.squares += outcome * outcome
        if self.observations >= self.next_refit:
            self._refit()
        if full:
            self._combine(arm)
            self.statistics.fold(arm, self.vector, self.beliefs)

    @kernel
    def revise(self, request: Request, arm: int, learned: float, reward: float) -> None:
        # If `learned` was cut short, it was by the mean square of the other outcomes.
        before = self._outcome(learned, self.squares / (self.observations + _FARTHEST**2))
        others = self.squares - before * before
        after, x = self._outcome(reward, others / max(self.observations, 1)), request.x[0]
        known = self.counts[arm] > 0 and others >= -1e-9 * self.squares
        if not (known and self.statistics.revise(arm, x, after - before)):
            self.update(request, arm, reward)
            return
        self.squares = max(others, 0.0) + after * after
        leverage = max(self.beliefs.variance(0, x), self.beliefs.variance(arm, x)) / len(x)
        move = abs(after - before) * leverage / self.dispersion**1.5
        self.next_refit -= 1 + int(min(move / _REVISED, 1.0) * _GROWTH * self.observations)
        self.revisions += 1
        if self.observations >= self.next_refit:
            self._refit()

    @kernel(inline=True)
    def _outcome(self, reward: float, mean_square: float) -> float:
        farthest = _FARTHEST * math.sqrt(max(mean_square, 1.0))
        return min(max((reward - self.middle) / self.span, -farthest), farthest)

    @kernel(inline=True)
    def _gap(self) -> int:
        """A refit costs about d predictions, so at least d/4 outcomes share each."""
        return 1 + max(int(_GROWTH * (self.observations - self.grown_at)), len(self.vector) // 4)

    @kernel
    def _combine(self, arm: int) -> None:
        """Put β + δₐ in `vector`."""
        copy(self.beliefs.means[0], self.vector)
        if arm > 0:
            add_scaled(self.vector, 1.0, self.beliefs.means[arm], len(self.vector))

    @kernel
    def _refit(self) -> None:
        """New outcomes leave the fit about one step to go. Revisions may leave it many."""
        self.next_refit = self.observations + self._gap()
        for _ in range(_STEPS):
            if self._step() or self.revisions == 0:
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
        self._fit_baseline()
        for arm in range(1, len(means)):
            self._fit_effect(arm)
        # The fit above is in units of the noise variance.
        self.dispersion = 1.0 if self.binary else self._estimate_dispersion()
        self.beliefs.widen(self.dispersion)
        if self.binary:
            settled &= self._limit_step() < 0.3
        return settled

    @kernel
    def _fit_baseline(self) -> None:
        copy(self.curvatures[0], self.pooled)
        copy(self.pulls[0], self.pooled_pull)
        self.prior.add(0, self.pooled)
        for arm in range(1, len(self.pulls)):
            fill(self.rest, 0.0)
            fill(self.rest_pull, 0.0)
            self.prior.add(arm, self.rest)
            self._marginalise(arm)
            for i in range(len(self.pooled)):
                add_scaled(self.pooled[i], 1.0, self.messages[arm, i], i + 1)
                self.pooled_pull[i] += self.message_pulls[arm, i]
        copy(self.pooled, self.rest)
        self.beliefs.solve(0, self.rest, self.pooled_pull)

    @kernel
    def _fit_effect(self, arm: int) -> None:
        for i in range(len(self.pooled)):
            self.rest_pull[i] = self.pooled_pull[i] - self.message_pulls[arm, i]
            for j in range(i + 1):
                self.rest[i, j] = self.pooled[i, j] - self.messages[arm, i, j]
        self._marginalise(arm)
        self.prior.add(arm, self.messages[arm])
        self.beliefs.solve(arm, self.messages[arm], self.message_pulls[arm])

    @kernel
    def _marginalise(self, arm: int) -> None:
        """An arm's statistics (H, b) are about a sum of two terms; `rest` (Q, q) is about one.

        What remains for the other is (H − H(H + Q)⁻¹H, b − H(H + Q)⁻¹(b + q)).
        """
        curvature, pull, size = self.curvatures[arm], self.pulls[arm], len(self.rest)
        for i in range(size):
            self.rest_pull[i] += pull[i]
            for j in range(i + 1):
                curvature[j, i] = curvature[i, j]
                self.rest[i, j] += curvature[i, j]
        factor(self.rest)
        invert_lower(self.rest, self.root)
        for i in range(size):
            self.vector[i] = dot(self.root[i], self.rest_pull, i + 1)
        for i in range(size):
            line = self.product[i]
            for j in range(size):
                line[j] = dot(self.root[j], curvature[i], size)
            self.message_pulls[arm, i] = pull[i] - dot(line, self.vector, size)
            for j in range(i + 1):
                self.messages[arm, i, j] = curvature[i, j] - dot(line, self.product[j], size)

    @kernel
    def _estimate_dispersion(self) -> float:
        """The mean penalised squared residual, and at first a guess of a quarter span."""
        residual = self.squares
        for arm in range(len(self.pulls)):
            self._combine(arm)
            residual -= dot(self.vector, self.pulls[arm], len(self.vector))
        if residual < -1e-3 * self.squares:  # A revision took out more than had been learned.
            self.squares += self.dispersion * self.observations - residual
            return self.dispersion
        guess = 1 / 16 / (1.0 + (self.observations / 10) ** 4)
        return (max(residual, 1e-15 * self.squares) + guess) / (self.observations + 1)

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
