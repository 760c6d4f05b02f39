"""A baseline shared by all arms, plus a shrunken effect for each arm but the first."""

import math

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
    middle: float  # Of the usual range; the model works on (reward − middle)/span.
    span: float
    dispersion: float  # The variance of the noise; 1 for a binary reward.
    squares: float
    next_refit: int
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
        if usual is None:
            self.statistics = LogisticStatistics(n_arms, size, capacity=max(384, 12 * size))
            self.middle, self.span, self.dispersion = 0.0, 1.0, 1.0
        else:
            self.statistics = SufficientStatistics(n_arms, size)
            self.middle, self.span = (usual[0] + usual[1]) / 2, usual[1] - usual[0]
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
        farthest = _FARTHEST * math.sqrt(max(self.squares / (self.observations + 1), 1.0))
        outcome = min(max((reward - self.middle) / self.span, -farthest), farthest)
        full = self.statistics.add(arm, request.x[0], outcome)
        self.observations += 1
        self.counts[arm] += 1
        self.squares += outcome * outcome
        if self.observations >= self.next_refit:
            self.next_refit = self.observations + self._gap()
            self._refit()
        if full:
            self._combine(arm)
            self.statistics.fold(arm, self.vector, self.beliefs)

    @kernel(inline=True)
    def _gap(self) -> int:
        """A refit costs about d predictions, so at least d/4 outcomes share each."""
        return 1 + max(int(_GROWTH * self.observations), len(self.vector) // 4)

    @kernel
    def _combine(self, arm: int) -> None:
        """Put β + δₐ in `vector`."""
        copy(self.beliefs.means[0], self.vector)
        if arm > 0:
            add_scaled(self.vector, 1.0, self.beliefs.means[arm], len(self.vector))

    @kernel
    def _refit(self) -> None:
        means = self.beliefs.means
        copy(means, self.previous)
        for arm in range(len(means)):
            self._combine(arm)
            self.statistics.expand(arm, self.vector, self.curvatures[arm], self.pulls[arm])
        self._fit_baseline()
        for arm in range(1, len(means)):
            self._fit_effect(arm)
        # The fit above is in units of the noise variance.
        self.dispersion = 1.0 if self.binary else self._estimate_dispersion()
        self.beliefs.widen(self.dispersion)
        if self.binary:
            self._limit_step()
        self.prior.learn(self.beliefs, self.dispersion)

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
        guess = 1 / 16 / (1.0 + (self.observations / 10) ** 4)
        return (max(residual, 1e-15 * self.squares) + guess) / (self.observations + 1)

    @kernel
    def _limit_step(self) -> None:
        """A logistic refit is one Newton step, trusted for about one unit of log-odds."""
        means, longest = self.beliefs.means, 1.0
        for arm in range(len(means)):
            length = 0.0
            for i in range(means.shape[1]):
                length += (means[arm, i] - self.previous[arm, i]) ** 2
            longest = max(longest, math.sqrt(length))
        for i in range(means.size):
            means.flat[i] = (
                self.previous.flat[i] + (means.flat[i] - self.previous.flat[i]) / longest
            )
