"""Outcomes, kept in bounded memory, as a quadratic in each block's coefficients."""

import math
from typing import Self

import numpy as np

from almoner.compiled import Floats, Ints, IntScratch, Part, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill, sigmoid, sum_of
from almoner.models.correction import Correction
from almoner.models.gaussians import Gaussians
from almoner.models.lines import add_products, padded, project
from almoner.models.moments import Moments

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
        capacity = padded(min(capacity, _ROOM // (blocks * size)))
        self.curvature, self.pull = np.zeros((blocks, size, size)), np.zeros((blocks, size))
        self.rows = np.zeros((blocks, size, capacity))
        self.outcomes = np.zeros((blocks, capacity))
        self.kept = np.zeros(blocks, np.int64)
        self.weights, self.targets, self.weighted = np.zeros((3, capacity))

    def inherit(self, old: Self) -> None:
        """Takes the rows that fit in the buffer; `inherit_overflow` must follow for the rest."""
        super().inherit(old)
        self.kept[:] = np.minimum(self.kept, len(self.weights) - 1)

    def inherit_overflow(self, old: Self, fits: Floats, beliefs: Gaussians) -> None:
        """Where the buffer has shrunk, fold around each block's fit until all rows are in."""
        most = len(self.weights) - 1
        for block in np.flatnonzero(old.kept > most).tolist():
            taken = most
            while taken < old.kept[block]:
                self.fold(block, fits[block], beliefs)
                kept = self.kept[block]
                count = min(most - kept, old.kept[block] - taken)
                source, target = slice(taken, taken + count), slice(kept, kept + count)
                self.rows[block, : old.rows.shape[1], target] = old.rows[block, :, source]
                self.outcomes[block, target] = old.outcomes[block, source]
                self.kept[block] += count
                taken += count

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
    def revise(self, block: int, x: Floats, change: float) -> bool:
        """Add `change` to a row's outcome, kept or folded. Returns whether it could be done."""
        add_scaled(self.pull[block], change, x, len(x))
        return True

    @kernel(inline=True)
    def follow(self, block: int, around: Floats) -> bool:
        """Expand folded rows again if the fit has moved far from them. Returns whether it did."""
        return False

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

    @kernel
    def _accumulate(self, block: int, curvature: Floats, pull: Floats) -> None:
        rows, count = self.rows[block], self.kept[block]
        for i in range(len(rows)):
            pull[i] += dot(rows[i], self.targets, count)
        add_products(rows, count, self.weights, self.weighted, curvature)


class LogisticStatistics(SufficientStatistics):
    """A logistic likelihood is quadratic only near the point where it is expanded.

    So rows stay exact for as long as there is room, and those whose expansion is most likely to
    be wrong later stay longest. If the fit moves on, a sample of the folded rows corrects them.
    """

    moments: Moments
    correction: Correction
    order: IntScratch
    logits: Scratch
    risks: Scratch
    x: Scratch
    drift: Scratch  # Which way the coefficients are likely to go, if the model says.

    def __init__(self, blocks: int, size: int, capacity: int) -> None:
        super().__init__(blocks, size, capacity)
        self.logits, self.risks = np.zeros((2, len(self.weights)))
        self.x, self.drift = np.zeros((2, size))
        self.moments, self.order = Moments(blocks, size), np.zeros(len(self.weights), np.int64)
        self.correction = Correction(blocks, size, len(self.weights))

    @kernel
    def revise(self, block: int, x: Floats, change: float) -> bool:
        if not 0.0 <= self._successes(block) + change <= self._count(block):
            return False
        add_scaled(self.pull[block], change, x, len(x))
        self.moments.revise(block, x, change)
        return True

    @kernel
    def follow(self, block: int, around: Floats) -> bool:
        if not self.correction.outdated(block, around):
            return False
        self.correction.renew(block, around, self.moments, self.curvature[block], self.pull[block])
        return True

    @kernel(inline=True)
    def _count(self, block: int) -> float:
        return float(self.moments.counts[block] + self.kept[block])

    @kernel(inline=True)
    def _successes(self, block: int) -> float:
        kept = sum_of(self.outcomes[block, : self.kept[block]])
        return float(self.moments.successes[block] + kept)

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
        kept = count - self._count_below(limit, count)
        order, stays, goes = self.order, 0, kept
        for slot in range(count):
            folded = not self.risks[slot] > limit
            order[goes if folded else stays] = slot
            if folded:
                self.correction.sample.offer(block, rows, slot, self.logits[slot])
            stays, goes = stays + 1 - folded, goes + folded
        for i in range(len(rows)):
            self._reorder(rows[i], count)
        self._reorder(self.outcomes[block], count)
        self.moments.add(block, rows, self.outcomes[block], kept, count)
        self.kept[block] = kept

    @kernel(inline=True)
    def _reorder(self, line: Floats, count: int) -> None:
        order, before = self.order, self.weighted
        copy(line[:count], before)
        for slot in range(count):
            line[slot] = before[np.uint64(order[slot])]

    @kernel
    def _count_below(self, limit: float, count: int) -> int:
        risks, found = self.risks, 0
        for slot in range(count):
            found += not risks[slot] > limit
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
        project(self.rows[block], self.kept[block], coefficients, self.logits)
