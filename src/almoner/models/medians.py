"""Medians of block means, which heavy tails cannot drag far."""

import math
from typing import Final

import numpy as np

from almoner.compiled import Derived, Floats, Scratch, kernel
from almoner.models.means import Means
from almoner.models.request import Request

BLOCKS = 31


class MedianOfMeans(Means):
    """Deals each arm's rewards into k = 31 blocks in turn, so that each holds at least m = ⌊n/k⌋.

    By Cantelli's inequality a block's mean falls c·σ/√m short with probability at most
    p = 1/(1 + c²), and by Chernoff's the median does with at most (4p(1 − p))^(k/2). c is chosen
    to make that 1/t², and the upper bound is median + c·σ/√m.

    Which block holds a reward is not kept, so none can be unlearned.
    """

    blocks: Means
    medians: Derived[Floats]
    block_errors: Derived[Floats]  # 1/√m.
    noise: Final[float]
    width: Derived[float]  # c.

    def __init__(self, n_arms: int, noise: float) -> None:
        super().__init__(n_arms)
        self.blocks, self.noise, self.width = Means(n_arms * BLOCKS), noise, 1.0
        self.medians, self.block_errors = np.zeros(n_arms), np.full(n_arms, np.inf)

    @kernel(inline=True)
    def upper(self, arm: int) -> float:
        return float(self.medians[arm] + self.width * self.noise * self.block_errors[arm])

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.blocks.count(arm * BLOCKS + int(self.counts[arm]) % BLOCKS, reward)
        self.count(arm, reward)
        self.summarise(arm)

    @kernel(inline=True)
    def summarise(self, arm: int) -> None:
        self.find_median(arm)

    @kernel(inline=True)
    def find_median(self, arm: int) -> None:
        first = arm * BLOCKS
        self.medians[arm] = median(self.blocks.means[first : first + BLOCKS])
        self.block_errors[arm] = self.blocks.errors[first + BLOCKS - 1]
        chance = max(self.observations, 1) ** (-2.0 / BLOCKS)
        self.width = (1.0 + math.sqrt(1.0 - chance * chance)) / chance


class MedianOfMoments(MedianOfMeans):
    """Bounds σ too, from a bound κ on the kurtosis.

    A block's sample variance has a variance of at most κσ⁴/m once m ≥ 3, so by the same argument
    σ² ≤ median variance / (1 − c·√(κ/m)). There is no bound until that divisor is positive.
    """

    root_kurtosis: Final[float]
    variances: Derived[Floats]
    moments: Scratch

    def __init__(self, n_arms: int, kurtosis: float) -> None:
        super().__init__(n_arms, math.inf)
        self.root_kurtosis, self.variances = math.sqrt(kurtosis), np.zeros(n_arms)
        self.moments = np.zeros(BLOCKS)

    @kernel(inline=True)
    def upper(self, arm: int) -> float:
        radius = self.width * self.block_errors[arm]
        trust = 1.0 - radius * self.root_kurtosis
        if trust <= 0.0:
            return math.inf
        return float(self.medians[arm] + radius * math.sqrt(self.variances[arm] / trust))

    @kernel(inline=True)
    def summarise(self, arm: int) -> None:
        self.find_median(arm)
        for i in range(BLOCKS):
            block = arm * BLOCKS + i
            self.moments[i] = self.blocks.deviations[block] / max(
                self.blocks.counts[block] - 1, 1.0
            )
        self.variances[arm] = median(self.moments)


@kernel
def median(values: Floats) -> float:
    """Of an odd number of values. For so few, counting ranks without branches beats sorting."""
    middle = values[0]
    for i in range(len(values)):
        middle, below, above = values[i], 0, 0
        for j in range(len(values)):
            below += values[j] < middle
            above += values[j] > middle
        if 2 * max(below, above) < len(values):
            break
    return float(middle)
