"""Rows that the sample has no room for, kept as sums."""

import math
from typing import Self

import numpy as np

from almoner.compiled import Floats, Ints, Part, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill, sigmoid

_NORMAL = np.linspace(-4.0, 4.0, 33)
_DENSITY = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()
# The squared bias of a logistic expansion, as a share of what its line leaves unexplained.
_BIAS = 0.003


class Archive(Part):
    """Per arm: Σ xxᵀ, Σ y·x and Σ y² over outcomes, and Σ x over decisions that still wait.

    No fit enters the sums, so their order does not matter and a revision is exact. For normal
    noise they are sufficient. For a logistic link the chance is replaced by its best line in the
    logit, taken as normal; the worse that line fits, the fewer rows the sums count for.
    """

    products: Floats  # The lower triangle.
    sums: Floats
    squares: Floats
    waiting: Floats
    imputed: Floats  # Per arm and column: the intercept and slope that stand in for it.
    centre: Scratch
    silent: Scratch
    totals: Scratch
    moments: Scratch

    def __init__(self, n_arms: int, size: int) -> None:
        self.products, self.squares = np.zeros((n_arms, size, size)), np.zeros(n_arms)
        self.sums, self.waiting = np.zeros((2, n_arms, size))
        self.centre, self.silent, self.totals = np.zeros((3, size))
        self.imputed = np.zeros((n_arms, size, 2))
        self.moments = np.zeros((size, size))

    def embed(self, old: Self, places: Ints) -> None:
        """Take over the first columns of `old` at these rising places."""
        kept = len(places)
        self.imputed[: len(old.imputed), places] = old.imputed[:, :kept]
        for arm in np.flatnonzero(old.products[:, 0, 0] + old.waiting[:, 0]).tolist():
            self.products[arm][np.ix_(places, places)] = old.products[arm, :kept, :kept]
            self.sums[arm, places] = old.sums[arm, :kept]
            self.waiting[arm, places] = old.waiting[arm, :kept]
            self.squares[arm] = old.squares[arm]

    @kernel(inline=True)
    def count(self, arm: int) -> float:
        return float(self.products[arm, 0, 0])

    @kernel
    def add(self, arm: int, x: Floats, outcome: float) -> None:
        for i in range(len(x)):
            add_scaled(self.products[arm, i], x[i], x, i + 1)
        add_scaled(self.sums[arm], outcome, x, len(x))
        self.squares[arm] += outcome * outcome

    @kernel
    def revise(self, arm: int, x: Floats, learned: float, outcome: float) -> None:
        add_scaled(self.sums[arm], outcome - learned, x, len(x))
        self.squares[arm] = max(self.squares[arm] + outcome * outcome - learned * learned, 0.0)

    @kernel(inline=True)
    def wait(self, arm: int, x: Floats, sign: float) -> None:
        add_scaled(self.waiting[arm], sign, x, len(x))

    @kernel
    def impute(self, arm: int, column: int, source: int, intercept: float, slope: float) -> None:
        """A new column was never seen in these rows, so it is taken as a line in another."""
        products, sums, waiting = self.products[arm], self.sums[arm], self.waiting[arm]
        self.imputed[arm, column, 0], self.imputed[arm, column, 1] = intercept, slope
        if products[0, 0] + waiting[0] == 0.0:
            return
        for i in range(len(sums)):
            along = products[max(i, source), min(i, source)]
            self.totals[i] = intercept * products[i, 0] + slope * along
        self.totals[column] = intercept * self.totals[0] + slope * self.totals[source]
        for i in range(len(sums)):
            products[max(i, column), min(i, column)] = self.totals[i]
        sums[column] = intercept * sums[0] + slope * sums[source]
        waiting[column] = intercept * waiting[0] + slope * waiting[source]

    @kernel
    def gather(self, arm: int, size: int, weight: float, outcome: float) -> float:
        """Set `moments` and `totals`, with each waiting row as `weight` rows of that outcome.

        Those rows are taken to vary as the others do. Returns Σ y².
        """
        moments, count, rows = self.moments, self.count(arm), weight * self.waiting[arm, 0]
        copy(self.products[arm], moments[:size])
        copy(self.sums[arm], self.totals)
        if rows < 1.0:
            return float(self.squares[arm])
        for i in range(size):
            self.centre[i] = moments[i, 0] / count
            self.silent[i] = self.waiting[arm, i] / self.waiting[arm, 0]
        for i in range(size):
            self.totals[i] += rows * outcome * self.silent[i]
            add_scaled(moments[i], rows / count, moments[i], i + 1)
            add_scaled(moments[i], -rows * self.centre[i], self.centre, i + 1)
            add_scaled(moments[i], rows * self.silent[i], self.silent, i + 1)
        return float(self.squares[arm] + rows * outcome * outcome)

    @kernel
    def linearise(self, fit: Floats) -> tuple[float, float, float]:
        """After `gather`: the chance as intercept + slope·logit, and the weight of a row."""
        moments, count, centre = self.moments, self.moments[0, 0], self.centre
        fill(centre, 0.0)
        square = 0.0
        for i in range(len(fit)):
            centre[i] = moments[i, 0] / count
            square += fit[i] * (2.0 * dot(moments[i], fit, i) + moments[i, i] * fit[i]) / count
        mean = dot(centre, fit, len(fit))
        variance, chance, slope = max(square - mean * mean, 0.0), 0.0, 0.0
        for point in range(len(_NORMAL)):
            there = sigmoid(mean + math.sqrt(variance) * _NORMAL[point])
            chance += _DENSITY[point] * there
            slope += _DENSITY[point] * there * (1.0 - there)
        unexplained = max(chance * (1.0 - chance) - slope - slope * slope * variance, 0.0)
        weight = 1.0 / (1.0 + count * _BIAS * unexplained / max(slope, 1e-12))
        return chance - slope * mean, slope, weight

    @kernel
    def expand(
        self, intercept: float, slope: float, weight: float, curvature: Floats, pull: Floats
    ) -> None:
        """After `gather`: add the quadratic of rows whose mean is intercept + slope·xᵀθ."""
        for i in range(len(pull)):
            add_scaled(curvature[i], weight * slope, self.moments[i], i + 1)
            pull[i] += weight * (self.totals[i] - intercept * self.moments[i, 0])
