"""What the ridge and logistic models have in common."""

import math
from typing import Final, Self

import numpy as np

from almoner.compiled import Floats, Random, Scratch, kernel
from almoner.compiled.arrays import dot
from almoner.models.gaussians import Gaussians
from almoner.models.model import Model
from almoner.models.request import Request, Shape
from almoner.models.statistics import SufficientStatistics

# How many well-measured coefficients the first guess of the signal counts for.
_GUESS_WEIGHT = 3.0
# A value counts as at most this many mean squares, or one outlier would set every arm's penalty.
_MOST_SQUARE = 1000.0


class Regression(Model):
    """A penalised fit with one block of coefficients per arm, or one block shared by all.

    Each outcome moves the fit by a rank-one step. Whenever the data have grown by half, the fit is
    made again from the statistics, so a round costs O(d²) on average however long the run.

    Unless `ridge` is given, those refits also learn the penalty, by MacKay's 1992 evidence
    procedure, and scale it to each feature's mean square: then no unit needs to be right.
    """

    beliefs: Gaussians
    statistics: SufficientStatistics
    shared: Final[bool]
    penalty: Floats  # The ridge weight of each coefficient.
    learns_penalty: Final[bool]
    signal: float  # The prior variance of φᵀθ, in units of the noise variance.
    first_signal: Final[float]
    least_signal: Final[float]
    most_signal: Final[float]
    noise: float
    feature_squares: Floats
    next_refit: int
    curvature: Scratch
    pull: Scratch
    coefficients: Scratch

    def __init__(
        self,
        shape: Shape,
        statistics: SufficientStatistics,
        ridge: float | None,
        signals: tuple[float, float, float],
        binary: bool,
    ) -> None:
        super().__init__(shape.n_arms, binary=binary)
        size = shape.n_features
        self.shared, self.learns_penalty = shape.shared, ridge is None
        self.least_signal, self.first_signal, self.most_signal = signals
        self.signal, self.noise, self.next_refit = self.first_signal, 1.0, 1
        self.penalty = np.full(size, ridge or 1.0)
        self.statistics = statistics
        self.beliefs = Gaussians(len(statistics.kept), self.penalty)
        self.feature_squares, self.pull, self.coefficients = np.zeros((3, size))
        self.curvature = np.zeros((size, size))

    def inherit(self, old: Self) -> None:
        given = self.penalty.copy()
        super().inherit(old)
        if self.learns_penalty:
            self.penalty[len(old.penalty) :] = old.penalty.min()  # As for any feature not yet seen.
        elif given[0] != old.penalty[0]:  # A default that depends on the number of features.
            self.penalty[:], self.next_refit = given, self.observations + 1
        self.beliefs.reset(self.penalty)
        self.beliefs.inherit(old.beliefs)
        self.statistics.inherit_overflow(old.statistics, self.beliefs.means, self.beliefs)

    def refit(self) -> None:
        """Fit every block afresh under the current penalty."""
        raise NotImplementedError

    @kernel(inline=True)
    def block(self, arm: int) -> int:
        return 0 if self.shared else arm

    @kernel
    def predict(self, request: Request) -> None:
        self.find_centres(request)
        for arm in range(request.n_arms):
            self.find_spread(request, arm)

    @kernel(inline=True)
    def find_centres(self, request: Request) -> None:
        centre, beliefs = self.centre, self.beliefs
        for arm in range(request.n_arms):
            centre[arm] = beliefs.mean(self.block(arm), request.x[request.features(arm)])

    @kernel(inline=True)
    def find_spread(self, request: Request, arm: int) -> None:
        variance = self.beliefs.variance(self.block(arm), request.x[request.features(arm)])
        self.spread[arm] = self.noise * math.sqrt(variance)

    @kernel
    def sample(self, request: Request, scale: float, draws: Floats, random: Random) -> None:
        if self.shared:
            # One draw of θ serves all arms, so that arms which are alike move together.
            self.beliefs.draw(0, scale * self.noise, self.coefficients, random)
        for arm in range(request.n_arms):
            if self.shared:
                value = dot(self.coefficients, request.x[arm], len(self.coefficients))
            else:
                value = self.centre[arm] + scale * self.spread[arm] * random.normal()
            draws[arm] = self.link(value)

    @kernel(inline=True)
    def record(self, block: int, x: Floats, outcome: float) -> bool:
        """Add a row to the statistics. Returns whether its block must now be folded."""
        squares, most = self.feature_squares, _MOST_SQUARE / (self.observations + 1)
        for i in range(len(x)):
            squares[i] += min(x[i] * x[i], most * squares[i] if squares[i] > 0.0 else math.inf)
        self.observations += 1
        return self.statistics.add(block, x, outcome)

    @kernel
    def retune(self) -> None:
        """Learn the penalty from the current fit, and fit again under it."""
        self.next_refit = self.observations + 1 + self.observations // 2
        if self.learns_penalty:
            if self.observations > 1:
                self._learn_signal()
            self._scale_penalty()
        self.refit()

    @kernel
    def solve(self, block: int) -> None:
        """One Newton step from the current coefficients; for normal noise, the exact fit."""
        self.statistics.expand(block, self.beliefs.means[block], self.curvature, self.pull)
        for i in range(len(self.penalty)):
            self.curvature[i, i] += self.penalty[i]
        self.beliefs.solve(block, self.curvature, self.pull)

    @kernel
    def _scale_penalty(self) -> None:
        squares, size = self.feature_squares, len(self.penalty)
        least = math.inf
        for i in range(size):
            if squares[i] > 1e-200:
                least = min(least, squares[i])
        for i in range(size if least < math.inf else 0):
            # A feature not yet seen gets the widest prior of any.
            self.penalty[i] = size * max(squares[i], least) / self.observations / self.signal

    @kernel
    def _learn_signal(self) -> None:
        measured, explained = _GUESS_WEIGHT, _GUESS_WEIGHT * self.first_signal / self.signal
        for block in range(len(self.beliefs.means)):
            for i in range(len(self.penalty)):
                measured += 1.0 - self.penalty[i] * self.beliefs.coefficient_variance(block, i)
                if self.noise > 0.0:
                    explained += self.penalty[i] * (self.beliefs.means[block, i] / self.noise) ** 2
        signal = self.signal * explained / measured
        self.signal = min(max(signal, self.least_signal), self.most_signal)


def count_blocks(shape: Shape) -> int:
    return 1 if shape.shared else shape.n_arms
