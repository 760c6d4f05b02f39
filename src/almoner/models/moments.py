"""What stays true of folded binary outcomes, wherever the fit goes."""

import math

import numpy as np

from almoner.compiled import Floats, Part, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, sum_of

# A quadratic is trusted while logits stay this close to where it was made, in root mean square.
_TRUSTED = 0.3
# Revisions matter once they could have moved the logits by about this much.
_MATERIAL = 0.1


class Moments(Part):
    """Unweighted sums over each block's folded rows, from which their quadratic can be made again.

    Revised outcomes can carry the fit far from where the rows were folded, and there the old
    quadratic is useless. The new one is that of linear discriminant analysis: exact for features
    that are normal given the outcome, and close while the logits vary little.
    """

    counts: Floats
    sums: Floats  # Σ x.
    products: Floats  # The lower triangle of Σ xxᵀ.
    successes: Floats  # Σ outcome, with every revision.
    success_sums: Floats  # Σ outcome·x, likewise.
    points: Floats  # The mean over the rows of the coefficients that each was expanded around.
    revised: Floats  # How many outcomes have changed.

    def __init__(self, blocks: int, size: int) -> None:
        self.counts, self.successes, self.revised = np.zeros((3, blocks))
        self.sums, self.success_sums, self.points = np.zeros((3, blocks, size))
        self.products = np.zeros((blocks, size, size))

    @kernel
    def add(
        self, block: int, rows: Floats, outcomes: Floats, first: int, stop: int, around: Floats
    ) -> None:
        """Count the rows from `first` to `stop`, of a buffer with a feature to a line."""
        count, outcomes = stop - first, outcomes[first:stop]
        self.counts[block] += count
        self.successes[block] += sum_of(outcomes)
        for i in range(len(rows)):
            line = rows[i, first:stop]
            self.points[block, i] += (
                (around[i] - self.points[block, i]) * count / self.counts[block]
            )
            self.sums[block, i] += sum_of(line)
            self.success_sums[block, i] += dot(line, outcomes, count)
            for j in range(i + 1):
                self.products[block, i, j] += dot(line, rows[j, first:stop], count)

    @kernel
    def revise(self, block: int, x: Floats, change: float) -> None:
        add_scaled(self.success_sums[block], change, x, len(x))
        self.successes[block] += change
        self.revised[block] += abs(change)

    @kernel
    def outdated(self, block: int, around: Floats, rate: float) -> bool:
        """Whether revisions have taken the fit out of the quadratic's reach."""
        count, point, distance = self.counts[block], self.points[block], 0.0
        if self.revised[block] <= _MATERIAL * count * rate * (1.0 - rate):
            return False
        for i in range(len(around)):
            for j in range(i + 1):
                term = self.products[block, i, j] * (around[i] - point[i]) * (around[j] - point[j])
                distance += term if i == j else 2.0 * term
        return bool(distance > _TRUSTED**2 * count)

    @kernel
    def expand(
        self, block: int, around: Floats, rate: float, curvature: Floats, pull: Floats
    ) -> None:
        """Write the quadratic in which a chance is rate + slope·(logit − centre)."""
        count, size = self.counts[block], len(around)
        variance = -((dot(self.sums[block], around, size) / count) ** 2)
        for i in range(size):
            line = self.products[block, i]
            variance += around[i] * (2.0 * dot(line, around, i) + line[i] * around[i]) / count
        variance, coin = max(variance, 0.0), rate * (1.0 - rate)
        # The mean of p(1 − p) is the outcomes' variance less the slope²·variance that is explained.
        slope = 2.0 * coin / (1.0 + math.sqrt(1.0 + 4.0 * coin * variance))
        centre = math.log(rate / (1.0 - rate)) + (rate - 0.5) * variance * slope / coin
        for i in range(size):
            pull[i] = self.success_sums[block, i] + (slope * centre - rate) * self.sums[block, i]
            for j in range(i + 1):
                curvature[i, j] = slope * self.products[block, i, j]
        copy(around, self.points[block])
