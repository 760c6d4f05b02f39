"""What like requests did that the regression does not explain."""

import math

import numpy as np

from almoner.compiled import Floats, Part, Scratch, kernel
from almoner.compiled.arrays import copy, dot, factor, fill
from almoner.models.adaptive.nearest import NEIGHBOURS, Nearest

# The noise over the signal, of a process that follows the nearest rows and of one that smooths.
_NUGGETS = np.array([0.05, 1.5])
# The kernel's length, in distances to the farthest neighbour.
_LENGTH = 1.0
# Each process gives two corrections: from the neighbours' residuals, and from their outcomes.
_CORRECTIONS = 2 * len(_NUGGETS)
# Arms may move against one another, apart, or together.
_TIES = 3
# The gain in χ² that keeps the neighbours in use.
_NEEDS = 10.0


class Neighbours(Part):
    """Gaussian processes on the nearest rows alone (Vecchia 1988), with the kernel
    exp(−distance/length), times a correlation where two rows had different arms.

    Their corrections are blended by non-negative least squares on rows that were left out
    (stacking; Breiman 1996). Unless that clearly helps they sleep, and cost nothing.
    """

    nearest: Nearest
    awake: bool
    first: int  # The position of the oldest row in use.
    correlation: float
    blend: Floats
    corrections: Scratch  # Per arm, like the next.
    doubts: Scratch  # The variance that is left.
    energy: float  # The neighbours' mean squared residual.
    kernels: Scratch
    nearness: Scratch
    lower: Scratch
    solved: Scratch  # The residuals, the outcomes' differences from the request's fit, a kernel.
    products: Scratch  # Per tie: the stack's normal equations, with the target last.
    trial: Scratch

    def __init__(self, nearest: Nearest, n_arms: int) -> None:
        self.nearest, (self.blend, self.trial) = nearest, np.zeros((2, _CORRECTIONS))
        self.corrections, self.doubts = (
            np.zeros((n_arms + 1, _CORRECTIONS + 1)),
            np.zeros(n_arms + 1),
        )
        self.kernels, self.lower = np.zeros((2, NEIGHBOURS, NEIGHBOURS))
        self.nearness, self.solved = np.zeros(NEIGHBOURS), np.zeros((3, NEIGHBOURS))
        self.products = np.zeros((_TIES, _CORRECTIONS + 1, _CORRECTIONS + 1))

    @kernel
    def gather(self, x: Floats, but: int) -> None:
        nearest, sample = self.nearest, self.nearest.sample
        nearest.find(x, self.first, but, NEIGHBOURS)
        nearest.between(self.kernels)
        length = _LENGTH * math.sqrt(nearest.distances[max(nearest.found - 1, 0)]) + 1e-3
        total = weight = 1e-300
        for i in range(nearest.found):
            slot, near = nearest.slots[i], math.exp(-math.sqrt(nearest.distances[i]) / length)
            total += near * (sample.outcomes[slot] - sample.fitted[slot]) ** 2
            self.nearness[i], weight = near, weight + near
            for j in range(i):
                self.kernels[i, j] = math.exp(-self.kernels[i, j] / length)
        self.energy = total / weight

    @kernel
    def correct(self, means: Floats, limit: float, correlation: float, only: int) -> None:
        """After `gather`, set `corrections` and `doubts`: for every arm, or `only` one."""
        nearest, sample, lower, solved = self.nearest, self.nearest.sample, self.lower, self.solved
        count, unseen = nearest.found, len(self.doubts) - 1
        for process in range(len(_NUGGETS)):
            for i in range(count):
                slot = nearest.slots[i]
                arm, outcome = sample.arms[slot], min(max(sample.outcomes[slot], -limit), limit)
                for j in range(i):
                    alike = sample.arms[nearest.slots[j]] == arm
                    lower[i, j] = self.kernels[i, j] * (1.0 if alike else correlation)
                lower[i, i] = 1.0 + _NUGGETS[process]
                solved[0, i], solved[1, i] = outcome - sample.fitted[slot], outcome - means[arm]
            factor(lower[:count])
            self._solve(0)
            self._solve(1)
            for turn in range(unseen + 1 if only < 0 else 1):
                arm, seen = unseen - turn if only < 0 else only, only >= 0 or turn == 0
                for i in range(count):
                    alike = sample.arms[nearest.slots[i]] == arm
                    solved[2, i] = self.nearness[i] * (1.0 if alike else correlation)
                    seen |= alike
                if seen:
                    self._solve(2)
                for target in range(2):
                    own = dot(solved[2], solved[target], count)
                    where = 2 * process + target
                    self.corrections[arm, where] = own if seen else self.corrections[unseen, where]
                left = 1.0 - dot(solved[2], solved[2], count)
                self.doubts[arm] = left if seen else self.doubts[unseen]

    @kernel(inline=True)
    def blended(self, arm: int) -> float:
        return dot(self.corrections[arm], self.blend, _CORRECTIONS)

    @kernel
    def try_on(self, means: Floats, limit: float, arm: int, residual: float) -> None:
        """After `gather`: count a row that was left out."""
        line = self.corrections[arm]
        line[_CORRECTIONS] = residual
        for tie in range(_TIES):
            self.correct(means, limit, self._correlation(tie), arm)
            for i in range(len(line)):
                for j in range(len(line)):
                    self.products[tie, i, j] += line[i] * line[j]

    @kernel
    def judge(self, rows: int, best: float) -> float:
        """Adopt the best blend of the rows tried, if its gain passes `best`. Returns the larger."""
        for tie in range(_TIES):
            products, trial, gain = self.products[tie], self.trial, 0.0
            targets = products[_CORRECTIONS]
            noise = targets[_CORRECTIONS] / rows + 1e-300
            fill(trial, 0.0)
            for turn in range(100 * _CORRECTIONS):
                i = turn % _CORRECTIONS
                pull = targets[i] - dot(products[i], trial, _CORRECTIONS) - 4.0 * noise * trial[i]
                trial[i] = max(trial[i] + pull / (products[i, i] + 4.0 * noise), 0.0)
            for i in range(_CORRECTIONS):
                gain += trial[i] * targets[i] / noise
            if gain > best:
                best, self.correlation = gain, self._correlation(tie)
                self.awake = gain > min(_NEEDS, rows / 8)
                copy(trial, self.blend)
        fill(self.products, 0.0)
        return best

    @kernel(inline=True)
    def _correlation(self, tie: int) -> float:
        return (-0.95 / max(len(self.doubts) - 2, 1), 0.0, 0.6)[tie]

    @kernel(inline=True)
    def _solve(self, which: int) -> None:
        lower, line = self.lower, self.solved[which]
        for i in range(self.nearest.found):
            line[i] = (line[i] - dot(lower[i], line, i)) / lower[i, i]
