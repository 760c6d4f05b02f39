"""What like requests did that the regression does not explain."""

import math

import numpy as np

from almoner.compiled import Floats, IntScratch, Part, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill
from almoner.compiled.part import AlignedScratch
from almoner.compiled.simd import WIDTH, add_product, load, repeat, store
from almoner.models.adaptive.nearest import NEIGHBOURS, Nearest

# The noise over the signal, of a process that follows the nearest rows and of one that smooths.
_NUGGETS = np.array([0.05, 3.0])
# The kernel's length, in distances to the farthest neighbour.
_LENGTH = 1.5
# Each process gives two corrections: from the neighbours' residuals, and from their outcomes.
_CORRECTIONS = 2 * len(_NUGGETS)
# Arms may move against one another, apart, or together.
_TIES = 3
# A system has a row per neighbour: its kernel with the others, then these right sides.
_RESIDUALS, _OUTCOMES, _KERNELS = range(NEIGHBOURS, NEIGHBOURS + 3)
# The blend is fitted to at most this many rows, by so many sweeps of coordinate descent.
TRIALS, _SWEEPS = 1024, 40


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
    outcomes: Scratch
    arms: IntScratch  # The neighbours'.
    kinds: IntScratch
    system: AlignedScratch
    trials: Scratch  # Per tie, correction and row left out.
    targets: Scratch
    left: Scratch
    trial: Scratch

    def __init__(self, nearest: Nearest, n_arms: int) -> None:
        self.nearest, (self.blend, self.trial) = nearest, np.zeros((2, _CORRECTIONS))
        self.corrections, self.doubts = np.zeros((n_arms, _CORRECTIONS)), np.zeros(n_arms)
        self.kernels = np.zeros((NEIGHBOURS, NEIGHBOURS))
        self.nearness, self.outcomes = np.zeros((2, NEIGHBOURS))
        self.arms, self.kinds = np.zeros((2, NEIGHBOURS + 2), np.int64)
        self.system = np.zeros((NEIGHBOURS, 2 * NEIGHBOURS + WIDTH))
        self.trials = np.zeros((_TIES, _CORRECTIONS, TRIALS))
        self.targets, self.left = np.zeros((2, TRIALS))

    @kernel
    def gather(self, x: Floats, but: int, limit: float) -> None:
        nearest, sample = self.nearest, self.nearest.sample
        nearest.find(x, self.first, but, NEIGHBOURS)
        nearest.between(self.kernels)
        length = _LENGTH * math.sqrt(nearest.distances[max(nearest.found - 1, 0)]) + 1e-3
        total = weight = 1e-300
        for i in range(nearest.found):
            slot, near = nearest.slots[i], math.exp(-math.sqrt(nearest.distances[i]) / length)
            self.outcomes[i] = min(max(sample.outcomes[slot], -limit), limit)
            total += near * (self.outcomes[i] - sample.fitted[slot]) ** 2
            self.nearness[i], self.arms[i], weight = near, sample.arms[slot], weight + near
            for j in range(i):
                self.kernels[j, i] = math.exp(-self.kernels[i, j] / length)
        self.energy = total / weight

    @kernel
    def correct(self, means: Floats, correlation: float, only: int) -> None:
        """After `gather`, set `corrections` and `doubts`: for every arm, or `only` one."""
        system, kinds, count = self.system, self.kinds, self._list_arms(only)
        for process in range(len(_NUGGETS)):
            self._lay_system(means, correlation, count)
            for i in range(self.nearest.found):
                system[i, i] = 1.0 + _NUGGETS[process]
            _eliminate(system[: self.nearest.found], _KERNELS + count)
            for kind in range(count):
                residual = outcome = known = 0.0
                for i in range(self.nearest.found):
                    weight = system[i, _KERNELS + kind] / system[i, i]
                    residual += weight * system[i, _RESIDUALS]
                    outcome += weight * system[i, _OUTCOMES]
                    known += weight * system[i, _KERNELS + kind]
                arm = kinds[kind]
                for each in range(arm if arm >= 0 else 0, arm + 1 if arm >= 0 else len(means)):
                    self.corrections[each, 2 * process] = residual
                    self.corrections[each, 2 * process + 1] = outcome
                    self.doubts[each] = 1.0 - known

    @kernel
    def _list_arms(self, only: int) -> int:
        """Put in `kinds` that arm, or else −1 for all that no neighbour had and then the others."""
        kinds, count = self.kinds, 1
        kinds[0] = only
        for i in range(self.nearest.found if only < 0 else 0):
            kinds[count], new = self.arms[i], True
            for kind in range(count):
                new &= kinds[kind] != self.arms[i]
            count += new
        return count

    @kernel(inline=True)
    def _lay_system(self, means: Floats, correlation: float, count: int) -> None:
        sample, arms = self.nearest.sample, self.arms
        for i in range(self.nearest.found):
            line, kernels, slot = self.system[i], self.kernels[i], self.nearest.slots[i]
            for j in range(NEIGHBOURS):
                line[j] = kernels[j] * (1.0 if arms[j] == arms[i] else correlation)
            outcome = self.outcomes[i]
            line[_RESIDUALS], line[_OUTCOMES] = (
                outcome - sample.fitted[slot],
                outcome - means[arms[i]],
            )
            for kind in range(count):
                alike = self.kinds[kind] == arms[i]
                line[_KERNELS + kind] = self.nearness[i] * (1.0 if alike else correlation)

    @kernel(inline=True)
    def blended(self, arm: int) -> float:
        return dot(self.corrections[arm], self.blend, _CORRECTIONS)

    @kernel
    def try_on(self, means: Floats, arm: int, residual: float, row: int) -> None:
        """After `gather`: keep what each correction makes of a row that was left out."""
        self.targets[row] = residual
        for tie in range(_TIES):
            self.correct(means, self._correlation(tie), arm)
            for i in range(_CORRECTIONS):
                self.trials[tie, i, row] = self.corrections[arm, i]

    @kernel
    def judge(self, rows: int, best: float) -> float:
        """The χ² of the best blend on the rows tried, which is adopted if that passes `best`."""
        trial, targets, left, most = self.trial, self.targets, self.left, 0.0
        ridge = 4.0 * dot(targets, targets, rows) / max(rows, 1) + 1e-300
        for tie in range(_TIES):
            fill(trial, 0.0)
            copy(targets[:rows], left)
            for turn in range(_SWEEPS * _CORRECTIONS):
                i, line = turn % _CORRECTIONS, self.trials[tie, turn % _CORRECTIONS]
                step = (dot(line, left, rows) - ridge * trial[i]) / (dot(line, line, rows) + ridge)
                step = max(step, -trial[i])
                trial[i] += step
                add_scaled(left, -step, line, rows)
            # Each row's own square stands for its variance, which no rare outcome can mislead.
            score, variance = 0.0, 1e-300
            for row in range(rows):
                product = targets[row] * (targets[row] - left[row])
                score, variance = score + product, variance + product * product
            most = max(most, score * score / variance)
            if most > best:
                best, self.correlation = most, self._correlation(tie)
                copy(trial, self.blend)
        return most

    @kernel(inline=True)
    def _correlation(self, tie: int) -> float:
        return (-0.95 / max(len(self.doubts) - 1, 1), 0.0, 0.6)[tie]


@kernel
def _eliminate(system: Floats, width: int) -> None:
    """Gaussian elimination of a symmetric system and its right sides, from the upper triangle."""
    for i in range(len(system)):
        pivot, inverse = system[i], -1.0 / system[i, i]
        for j in range(i + 1, len(system)):
            line, share = system[j], repeat(pivot[j] * inverse)
            for at in range(j & -WIDTH, width, WIDTH):
                store(line, at, add_product(load(line, at), share, load(pivot, at)))
