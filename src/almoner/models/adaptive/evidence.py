"""How strongly the residuals ask for each of some new columns."""

import math
from typing import ClassVar

import numpy as np

from almoner.compiled import Part, Scratch, kernel
from almoner.compiled.arrays import fill


class Evidence(Part):
    """Log Bayes factors from score statistics (Wakefield 2009), summed over arms.

    A column with score g, of variance h, has ½·(g²/h)·κ/(1 + κ) − ½·ln(1 + κ), where κ is its
    coefficient's prior variance over its sampling variance. It may belong to the baseline, which
    pools the scores, or to a few arms' effects.
    """

    transient: ClassVar[bool] = True

    reach: float  # κ/h.
    toll: float  # What it costs to single out an arm.
    scores: Scratch
    variances: Scratch
    apart: Scratch

    def __init__(self, count: int, n_arms: int) -> None:
        self.toll = math.log(n_arms) - 0.5
        self.scores, self.variances, self.apart = np.zeros((3, count))

    @kernel
    def clear(self, count: int, reach: float) -> None:
        self.reach = reach
        fill(self.scores[:count], 0.0)
        fill(self.variances[:count], 0.0)
        fill(self.apart[:count], 0.0)

    @kernel(inline=True)
    def add(self, index: int, score: float, variance: float) -> None:
        """One arm's score, signed as it bears on the baseline."""
        self.scores[index] += score
        self.variances[index] += variance
        self.apart[index] += max(self._log_factor(score, variance) - self.toll, 0.0)

    @kernel(inline=True)
    def total(self, index: int) -> float:
        return float(
            max(self._log_factor(self.scores[index], self.variances[index]), self.apart[index])
        )

    @kernel(inline=True)
    def _log_factor(self, score: float, variance: float) -> float:
        if not score * score > 4.0 * variance > 0.0:  # Too weak to be worth a logarithm.
            return -1.0
        ratio = self.reach * variance
        return 0.5 * (score * score * self.reach / (1.0 + ratio) - math.log(1.0 + ratio))
