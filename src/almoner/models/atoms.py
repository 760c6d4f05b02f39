"""Each arm's empirical distribution, in bounded memory."""

import math

import numpy as np

from almoner.checks import LARGEST_AMOUNT
from almoner.compiled import Floats, Ints, kernel
from almoner.models.means import LogMeans
from almoner.models.request import Request

ATOMS = 32


class Atoms(LogMeans):
    """Rewards below a known bound, as at most 32 weighted points per arm, kept in order.

    Exact up to 32 distinct rewards. Past that, two neighbours become one at their mean: the pair
    whose merging loses the least variance, relative to its distance from the bound.
    """

    depths: Floats  # How far each point is below the bound.
    weights: Floats
    sizes: Ints

    def __init__(self, n_arms: int, highest: float) -> None:
        super().__init__(n_arms, -LARGEST_AMOUNT, highest)
        self.depths, self.weights = np.zeros((2, n_arms, ATOMS + 1))
        self.sizes = np.zeros(n_arms, np.int64)

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.count(arm, reward)
        self.summarise(arm)
        self._insert(arm, reward)

    revise = LogMeans.revise

    @kernel
    def exchange(self, arm: int, learned: float, reward: float) -> bool:
        """A reward that was merged is taken from the nearest point."""
        depths, weights = self.depths[arm], self.weights[arm]
        depth, nearest = self.highest - learned, 0
        for i in range(self.sizes[arm]):
            if abs(depths[i] - depth) < abs(depths[nearest] - depth):
                nearest = i
        weights[nearest] -= 1.0
        if weights[nearest] == 0.0:
            self.sizes[arm] -= 1
            for i in range(nearest, self.sizes[arm]):
                depths[i], weights[i] = depths[i + 1], weights[i + 1]
        self._insert(arm, reward)
        return True

    @kernel(inline=True)
    def _insert(self, arm: int, reward: float) -> None:
        depths, weights, size = self.depths[arm], self.weights[arm], self.sizes[arm]
        depth, slot = self.highest - reward, 0
        while slot < size and depths[slot] < depth:
            slot += 1
        if slot < size and depths[slot] == depth:
            weights[slot] += 1.0
            return
        for i in range(size, slot, -1):
            depths[i], weights[i] = depths[i - 1], weights[i - 1]
        depths[slot], weights[slot] = depth, 1.0
        if size < ATOMS:
            self.sizes[arm] += 1
        else:
            _merge_closest(depths, weights, self.highest - self.means[arm])

    @kernel(reorder=True)
    def divergence(self, arm: int, target: float) -> float:
        """The largest mean of ln(1 + λ·(target − X)/(bound − target)) over 0 ≤ λ ≤ 1.

        That is the least divergence to any distribution below the bound whose mean is `target`
        (Honda and Takemura 2015). It is concave in λ: Newton's method, kept inside a bracket.
        """
        if target >= self.highest:
            return math.inf
        depths, weights, size = self.depths[arm], self.weights[arm], self.sizes[arm]
        scale, low, high, tilt = 1.0 / (self.highest - target), 0.0, 1.0, 0.0
        # The best λ may be 1 itself, unless a reward lies on the bound.
        edge = depths[0] > 0.0
        for _ in range(100):
            slope = bend = total = 0.0
            for i in range(size):
                excess = depths[i] * scale - 1.0
                term = excess / (1.0 + tilt * excess)
                slope += weights[i] * term
                bend += weights[i] * term * term
            low, high = (tilt, high) if slope > 0.0 else (low, tilt)
            if low >= high or slope * slope <= 1e-10 * bend:
                break
            tilt += slope / bend
            if tilt >= 1.0 and edge:
                tilt, edge = 1.0 - 1e-12, False
                high = tilt
            elif not low < tilt < high:
                tilt = 0.5 * (low + high)
        for i in range(size):
            total += weights[i] * math.log(1.0 + tilt * (depths[i] * scale - 1.0))
        return float(max(total / self.counts[arm], 0.0))


@kernel
def _merge_closest(depths: Floats, weights: Floats, usual: float) -> None:
    first, least = 0, math.inf
    for i in range(ATOMS):
        apart = (depths[i + 1] - depths[i]) / (depths[i + 1] + usual)
        loss = apart * apart * weights[i] * weights[i + 1] / (weights[i] + weights[i + 1])
        if loss < least:
            first, least = i, loss
    weights[first] += weights[first + 1]
    depths[first] += (depths[first + 1] - depths[first]) * weights[first + 1] / weights[first]
    for i in range(first + 1, ATOMS):
        depths[i], weights[i] = depths[i + 1], weights[i + 1]
