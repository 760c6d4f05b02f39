"""Outcomes of 0 or 1 whose log-odds are linear in the features."""

import numpy as np

from almoner.compiled import Floats, Ints, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill, sigmoid
from almoner.models.regression import Regression, count_blocks
from almoner.models.request import Request, Shape
from almoner.models.statistics import LogisticStatistics

_NEWTON_STEPS = 40
# A Newton step this short, in squared standard errors, leaves a far smaller error behind it.
_CLOSE = 0.05
# Steps that move their own logits by more than this, squared and summed, call for a new fit.
_MOST_SHIFT = 2.0
# Revisions may all push one way, so their moves add up unsquared: a new fit every 1/8 of a logit.
_REVISION_SHIFT = 8.0 * _MOST_SHIFT
# So may outcomes, if they are sorted or the truth moves. Once in this many, that is looked for.
_WATCH = 32
_EXPANSIONS = 10
# Rows stay exact while they fit in this many numbers (1 MB). Separable data need many.
_EXACT = 2**17


class Logistic(Regression):
    """Penalised maximum likelihood for P(1) = σ(φᵀθ), with the Laplace approximation around it.

    Between refits each outcome takes an implicit Newton step. Old rows are kept only as a
    quadratic and a sample, so the fit is close to the exact one (measured), not equal to it.
    """

    statistics: LogisticStatistics
    counts: Ints
    fitted_at: Ints  # Each block's count at its last fit.
    logit_shifts: Floats  # Each block's squared moves of a logit since then.
    scores: Floats  # Each block's Σ (outcome − chance)·x since then.
    start: Scratch

    def __init__(self, shape: Shape, ridge: float | None) -> None:
        blocks, size = count_blocks(shape), shape.n_features
        capacity = max(512, 32 * size, _EXACT // (blocks * size))
        statistics = LogisticStatistics(blocks, size, capacity)
        super().__init__(shape, statistics, ridge, signals=(2.0, 9.0, 400.0), binary=True)
        self.counts, self.fitted_at = np.zeros((2, blocks), np.int64)
        self.logit_shifts, self.start = np.zeros(blocks), np.zeros(size)
        self.scores = np.zeros((blocks, size))

    @kernel(inline=True)
    def link(self, value: float) -> float:
        return sigmoid(value)

    @kernel(inline=True)
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.learn(request, arm, reward)

    @kernel
    def learn(self, request: Request, arm: int, outcome: float) -> None:
        block, x = self.block(arm), request.x[request.features(arm)]
        variance = self.beliefs.variance(block, x)
        chance, pull = _implicit_step(self.beliefs.mean(block, x), variance, outcome)
        self.beliefs.absorb(block, chance * (1.0 - chance), pull)
        self.counts[block] += 1
        self.logit_shifts[block] += (pull * variance) ** 2
        add_scaled(self.scores[block], pull, x, len(x))
        full = self.record(block, x, outcome)
        if self.observations >= self.next_refit:
            self.retune()
        elif full or self._stale(block) or self._surprised(block):
            self._fit(block)
        if full:
            self._find_drift(block)
            self.statistics.fold(block, self.beliefs.means[block], self.beliefs)

    @kernel
    def revise(self, request: Request, arm: int, learned: float, reward: float) -> None:
        block, x, change = self.block(arm), request.x[request.features(arm)], reward - learned
        if self.counts[block] == 0 or not self.statistics.revise(block, x, change):
            self.update(request, arm, reward)
            return
        move = abs(change) * self.beliefs.variance(block, x)
        self.beliefs.absorb(block, 0.0, change / max(move, 1.0))
        self.logit_shifts[block] += _REVISION_SHIFT * move / len(x)
        self.next_refit -= 1
        if self.observations >= self.next_refit:
            self.retune()
        elif self._stale(block):
            self._fit(block)

    @kernel(inline=True)
    def _stale(self, block: int) -> bool:
        doubled = self.counts[block] >= 2 * self.fitted_at[block] + 2
        return bool(doubled or self.logit_shifts[block] > _MOST_SHIFT)

    @kernel(inline=True)
    def _surprised(self, block: int) -> bool:
        """By chance alone, steps between fits come to at most about d squared standard errors."""
        if self.counts[block] % _WATCH != 0:
            return False
        score = self.scores[block]
        return bool(self.beliefs.variance(block, score) > 10.0 + 2.0 * len(score))

    @kernel
    def refit(self) -> None:
        for block in range(len(self.counts)):
            self._fit(block)

    @kernel
    def _fit(self, block: int) -> None:
        self.fitted_at[block], self.logit_shifts[block] = self.counts[block], 0.0
        fill(self.scores[block], 0.0)
        for _ in range(_EXPANSIONS):
            self._minimise(block)
            if not self.statistics.follow(block, self.beliefs.means[block]):
                return

    @kernel
    def _minimise(self, block: int) -> None:
        """Newton's method, halving any step that does not lower the loss."""
        fit, start = self.beliefs.means[block], self.start
        for _ in range(_NEWTON_STEPS):
            copy(fit, start)
            self.solve(block)
            if self._step_length(block) < _CLOSE:
                return
            before = self._loss(block, start)
            for _ in range(60):
                if self._loss(block, fit) <= before:
                    break
                for i in range(len(fit)):
                    fit[i] = 0.5 * (fit[i] + start[i])

    @kernel
    def _find_drift(self, block: int) -> None:
        """H⁻¹·penalty·θ: on separable data the fit goes on growing this way, for many errors."""
        for i in range(len(self.pull)):
            self.pull[i] = self.penalty[i] * self.beliefs.means[block, i]
        self.beliefs.covary(block, self.pull, self.statistics.drift)

    @kernel
    def _step_length(self, block: int) -> float:
        """‖Lᵀ·step‖², with the Cholesky factor L that `solve` left behind."""
        fit, total = self.beliefs.means[block], 0.0
        for j in range(len(fit)):
            image = 0.0
            for i in range(j, len(fit)):
                image += self.curvature[i, j] * (fit[i] - self.start[i])
            total += image * image
        return total

    @kernel
    def _loss(self, block: int, coefficients: Scratch) -> float:
        for i in range(len(coefficients)):
            self.pull[i] = self.penalty[i] * coefficients[i]
        return (
            self.statistics.loss(block, coefficients)
            + dot(self.pull, coefficients, len(self.pull)) / 2
        )


@kernel
def _implicit_step(logit: float, variance: float, outcome: float) -> tuple[float, float]:
    """Solve pull = outcome − σ(logit + variance·pull); returns that chance and the pull.

    Newton's method, kept inside a bracket, since a plain step overshoots while variance is large.
    """
    low, high, pull = outcome - 1.0, outcome, 0.0
    chance = 0.5
    for _ in range(60):
        chance = sigmoid(logit + variance * pull)
        error = outcome - chance - pull
        low, high = (pull, high) if error > 0.0 else (low, pull)
        step = error / (1.0 + variance * chance * (1.0 - chance))
        if abs(step) * variance < 0.05:
            return chance, pull + step
        pull = pull + step if low < pull + step < high else 0.5 * (low + high)
    return chance, pull
