"""Outcomes, kept in bounded memory, as a quadratic in each block's coefficients."""

import math

import numpy as np

from almoner.compiled import Floats, Ints, Part, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill, sigmoid
from almoner.models.gaussians import Gaussians

# Kept rows take at most this many numbers, over all blocks.
_ROOM = 2**22


class SufficientStatistics(Part):
    """For normal noise the log-likelihood is exactly pullᵀθ − ½·θᵀ·curvature·θ.

    Rows wait in a buffer, a feature to a line, and are folded into the sums together: long
    products vectorise where one row's short ones do not.
    """

    curvature: Floats
    pull: Floats
    rows: Floats
    outcomes: Floats
    kept: Ints
    weights: Scratch
    targets: Scratch
    weighted: Scratch

    def __init__(self, blocks: int, size: int, capacity: int = 128) -> None:
        # Lines a power of two apart would all compete for the same few cache sets.
        capacity = max(16, min(capacity, _ROOM // (blocks * size))) // 16 * 16 + 8
        self.curvature, self.pull = np.zeros((blocks, size, size)), np.zeros((blocks, size))
        self.rows = np.zeros((blocks, size, capacity))
        self.outcomes = np.zeros((blocks, capacity))
        self.kept = np.zeros(blocks, np.int64)
        self.weights, self.targets, self.weighted = np.zeros((3, capacity))

    @kernel(inline=True)
    def add(self, block: int, x: Floats, outcome: float) -> bool:
        """Keep a row. Returns whether the block is now full, and must be folded."""
        rows, slot = self.rows[block], self.kept[block]
        for i in range(len(x)):
            rows[i, slot] = x[i]
        self.outcomes[block, slot] = outcome
        self.kept[block] = slot + 1
        return bool(slot + 1 == rows.shape[1])

    @kernel
    def expand(self, block: int, around: Floats, curvature: Floats, pull: Floats) -> None:
        """Write the quadratic that matches all of a block's statistics at the point `around`."""
        copy(self.curvature[block], curvature)
        copy(self.pull[block], pull)
        self._linearise(block, around)
        self._accumulate(block, curvature, pull)

    @kernel
    def fold(self, block: int, around: Floats, beliefs: Gaussians) -> None:
        self._linearise(block, around)
        self._accumulate(block, self.curvature[block], self.pull[block])
        self.kept[block] = 0

    @kernel
    def _linearise(self, block: int, around: Floats) -> None:
        fill(self.weights, 1.0)
        copy(self.outcomes[block], self.targets)

    @kernel(reorder=True)
    def _accumulate(self, block: int, curvature: Floats, pull: Floats) -> None:
        rows, count = self.rows[block], self.kept[block]
        weights, weighted = self.weights, self.weighted
        for i in range(len(rows)):
            line = rows[i]
            pull[i] += dot(line, self.targets, count)
            for slot in range(count):
                weighted[slot] = weights[slot] * line[slot]
            for j in range(i + 1):
                curvature[i, j] += dot(weighted, rows[j], count)


class LogisticStatistics(SufficientStatistics):
    """A logistic likelihood is quadratic only near the point where it is expanded.

    So rows stay exact for as long as there is room, and those whose expansion is most likely to
    be wrong later stay longest.
    """

    logits: Scratch
    risks: Scratch
    x: Scratch
    drift: Scratch  # Which way the coefficients are likely to go, if the model says.

    def __init__(self, blocks: int, size: int, capacity: int) -> None:
        super().__init__(blocks, size, capacity)
        self.logits, self.risks = np.zeros((2, len(self.weights)))
        self.x, self.drift = np.zeros((2, size))

    @kernel
    def loss(self, block: int, coefficients: Floats) -> float:
        """The negative log-likelihood, up to a constant."""
        self._project(block, coefficients)
        total = 0.0
        for i in range(len(coefficients)):
            line = self.curvature[block, i]
            inner = dot(line, coefficients, i) + 0.5 * line[i] * coefficients[i]
            total += coefficients[i] * (inner - self.pull[block, i])
        for slot in range(self.kept[block]):
            against = self.logits[slot] * (1.0 - 2.0 * self.outcomes[block, slot])
            total += max(against, 0.0) + math.log(1.0 + math.exp(-abs(against)))
        return total

    @kernel
    def fold(self, block: int, around: Floats, beliefs: Gaussians) -> None:
        """Fold the half of the rows, or a little more, with the least risk."""
        self._linearise(block, around)
        rows, count, total = self.rows[block], self.kept[block], 0.0
        for slot in range(count):
            for i in range(len(rows)):
                self.x[i] = rows[i, slot]
            spread = math.sqrt(beliefs.variance(block, self.x))
            move = spread + abs(dot(self.x, self.drift, len(rows)))
            # The size of the third-order term, were the logit to move two errors toward zero.
            weight = math.exp(-max(abs(self.logits[slot]) - 2 * spread, 0.0))
            self.risks[slot] = spread * move**2 * weight
            total += self.risks[slot]
        limit = 2.0 * total / count  # By Markov's inequality, half or more are below this.
        while limit > 1e-12 and 2 * self._count_below(limit / 2.0, count) >= count:
            limit /= 2.0
        for slot in range(count):
            if self.risks[slot] > limit:
                self.weights[slot] = self.targets[slot] = 0.0
        self._accumulate(block, self.curvature[block], self.pull[block])
        kept = 0
        for slot in range(count):
            if self.risks[slot] > limit:
                for i in range(len(rows)):
                    rows[i, kept] = rows[i, slot]
                self.outcomes[block, kept] = self.outcomes[block, slot]
                kept += 1
        self.kept[block] = kept

    @kernel
    def _count_below(self, limit: float, count: int) -> int:
        risks, found = self.risks, 0
        for slot in range(count):
            found += risks[slot] <= limit
        return found

    @kernel
    def _linearise(self, block: int, around: Floats) -> None:
        self._project(block, around)
        for slot in range(self.kept[block]):
            chance = sigmoid(self.logits[slot])
            weight = chance * (1.0 - chance)
            self.weights[slot] = weight
            self.targets[slot] = weight * self.logits[slot] + self.outcomes[block, slot] - chance

    @kernel
    def _project(self, block: int, coefficients: Floats) -> None:
        fill(self.logits[: self.kept[block]], 0.0)
        for i in range(len(coefficients)):
            add_scaled(self.logits, coefficients[i], self.rows[block, i], self.kept[block])
