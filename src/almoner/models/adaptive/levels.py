"""How the baseline rose and fell within the past."""

import numpy as np

from almoner.compiled import Floats, Part, Scratch, kernel
from almoner.compiled.arrays import fill
from almoner.models.adaptive.sample import ROWS

_STRETCH = 256


class Levels(Part):
    """An offset for each stretch of the sample, common to all arms, for rows of the past.

    A past that spans several changes has no one baseline, and an arm that was given more in good
    times would get the credit. The offsets and the coefficients are fitted in turn (backfitting;
    Buja, Hastie and Tibshirani 1989), so they follow a correction of the outcomes too.
    """

    offsets: Floats
    scores: Scratch
    curvatures: Scratch

    def __init__(self) -> None:
        self.offsets, self.scores, self.curvatures = np.zeros((3, ROWS // _STRETCH))

    @kernel(inline=True)
    def offset(self, slot: int) -> float:
        return float(self.offsets[slot // _STRETCH])

    @kernel(inline=True)
    def tally(self, slot: int, residual: float, curvature: float) -> None:
        self.scores[slot // _STRETCH] += residual
        self.curvatures[slot // _STRETCH] += curvature

    @kernel
    def step(self, variance: float) -> None:
        """A Newton step, under a prior of this variance. A stretch with no tally returns to 0."""
        for stretch in range(len(self.offsets)):
            pull = self.scores[stretch] + self.curvatures[stretch] * self.offsets[stretch]
            self.offsets[stretch] = pull / (self.curvatures[stretch] + 1.0 / variance)
        fill(self.scores, 0.0)
        fill(self.curvatures, 0.0)
