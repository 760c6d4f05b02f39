"""The search for a moment since which results have differed."""

import math
from typing import ClassVar

import numpy as np

from almoner.compiled import Floats, Part, Scratch, kernel
from almoner.compiled.arrays import dot, fill
from almoner.models.adaptive.design import Design
from almoner.models.adaptive.evidence import Evidence
from almoner.models.adaptive.sample import ROWS, Sample, slot_of

# A change is looked for this many rows back.
_AGES = np.round(ROWS / 1.35 ** np.arange(20, -1, -1)).astype(np.int64)
# The evidence that it needs, beyond the log of how many columns were tried.
_NEEDS = 5.5
_SCORE, _SUM, _SQUARE = range(3)


class Changes(Part):
    """A score test, for each column and age, of a coefficient that has differed since that age.

    Only rows since the last change count. The last column is the arm's whole fitted effect, which
    finds in one test that all of it has shrunk or turned round.
    """

    transient: ClassVar[bool] = True

    sample: Sample
    evidence: Evidence
    width: int
    clocks: Scratch  # Per age: the clock of the row that is so old.
    sums: Scratch  # Per age, statistic and column.
    column: int  # That which `find` found to have changed most.

    def __init__(self, sample: Sample, size: int, n_arms: int) -> None:
        self.sample, self.evidence = sample, Evidence(len(_AGES) * (size + 1), n_arms)
        self.clocks, self.sums = np.zeros(len(_AGES)), np.zeros((len(_AGES), 3, size + 1))

    @kernel
    def begin(self, size: int, reach: float) -> None:
        sample, self.width = self.sample, size + 1
        self.evidence.clear(len(_AGES) * self.width, reach)
        for age in range(len(_AGES)):
            self.clocks[age] = sample.clocks[slot_of(max(sample.count - _AGES[age], 0))]
        self._clear()

    @kernel
    def tally(self, design: Design) -> None:
        """Count the loaded rows, whose effects are in the line after the last column's.

        Those of the past lose their residuals.
        """
        clocks, start, product = self.sample.clocks, 0, design.product
        for row in range(design.count):
            design.noises[row] *= 1.0 - design.pasts[row]
            design.residuals[row] *= 1.0 - design.pasts[row]
        for age in range(len(_AGES) - 1, -1, -1):
            stop, until = start, self.clocks[age - 1] if age else math.inf
            if start == design.count or clocks[design.slots[start]] >= until:
                continue
            while stop < design.count and clocks[design.slots[stop]] < until:
                stop += 1
            sums, noises, count = self.sums[age], design.noises[start:], stop - start
            for column in range(self.width):
                line = design.table[column, start:]
                for row in range(count):
                    product[row] = noises[row] * line[row]
                sums[_SCORE, column] += dot(line, design.residuals[start:], count)
                sums[_SUM, column] += dot(line, noises, count)
                sums[_SQUARE, column] += dot(line, product, count)
            start = stop

    @kernel
    def end_arm(self, sign: float, scales: Floats, archived: float) -> None:
        """`archived` is the noise of the arm's older rows since the last change.

        Those are taken to vary as the sample's do, and to balance its score, as they do at the fit.
        """
        sums, last = self.sums, len(_AGES) - 1
        for age in range(1, last + 1):
            for statistic in range(3):
                for column in range(self.width):
                    sums[age, statistic, column] += sums[age - 1, statistic, column]
        total = sums[last, _SQUARE, 0]
        if total > 0.0:
            for column in range(self.width):
                centre = sums[last, _SUM, column] / total if column else 0.0
                whole, variance = self._centred(last, column, centre)
                whole *= total / (total + archived)
                variance *= 1.0 + archived / total
                scale = scales[column] if column < self.width - 1 else 1.0 / self.evidence.reach
                for age in range(last + 1 if variance > 0.0 else 0):
                    score, own = self._centred(age, column, centre)
                    score, own = score - own / variance * whole, own * (1.0 - own / variance)
                    if own > 1e-9 * variance:
                        index = age * self.width + column
                        self.evidence.add(index, sign * score * math.sqrt(scale), own * scale)
        self._clear()

    @kernel
    def find(self) -> int:
        """The clock of the likeliest change, or 0 if there is too little evidence of any."""
        best, most = -1, _NEEDS + math.log(self.width)
        for index in range(len(_AGES) * self.width):
            found = self.evidence.total(index)
            if found > most:
                best, most = index, found
        self.column = best % self.width
        return int(self.clocks[best // self.width]) if best >= 0 else 0

    @kernel(inline=True)
    def _centred(self, age: int, column: int, centre: float) -> tuple[float, float]:
        sums = self.sums[age]
        score = sums[_SCORE, column] - centre * sums[_SCORE, 0]
        square = sums[_SQUARE, column] - centre * (2 * sums[_SUM, column] - centre * sums[_SUM, 0])
        return score, square if square > 1e-9 * sums[_SQUARE, column] else 0.0

    @kernel
    def _clear(self) -> None:
        for age in range(len(_AGES)):
            for statistic in range(3):
                fill(self.sums[age, statistic, : self.width], 0.0)
