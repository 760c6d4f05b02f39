"""How each column is distributed, and how much it matters."""

import math
from typing import Self

import numpy as np

from almoner.compiled import Floats, Ints, IntScratch, Part, Scratch, kernel
from almoner.compiled.arrays import fill
from almoner.models.adaptive.knots import Knots
from almoner.models.adaptive.terms import CURVE, PAIR, Terms

# The mean square of a feature that is spread evenly over [−1, 1].
_USUAL = 1 / 3


class Columns(Part):
    """Moments are over all arms, with each row weighted by what it tells."""

    scales: Floats  # What brings a feature's mean square to the usual one; 1 for other columns.
    crowding: float = 1.0  # The features' mean squares, then, as a share of the usual.
    means: Scratch
    squares: Scratch
    importances: Scratch  # The variance that a column adds to the fit.
    ranking: IntScratch  # The constant, and then the columns by importance.

    def __init__(self, size: int) -> None:
        self.scales, self.ranking = np.ones(size), np.zeros(size, np.int64)
        self.means, self.squares, self.importances = np.zeros((3, size))

    def embed(self, old: Self, places: Ints) -> None:
        self.scales[places], self.crowding = old.scales[: len(places)], old.crowding

    @kernel
    def describe(self, curvatures: Floats, size: int) -> None:
        fill(self.means, 0.0)
        fill(self.squares, 0.0)
        for curvature in curvatures:
            for column in range(size):
                self.means[column] += curvature[column, 0]
                self.squares[column] += curvature[column, column]
        total = max(self.means[0], 1e-300)
        for column in range(size):
            self.means[column] /= total
            self.squares[column] /= total

    @kernel
    def rescale(self, knots: Knots) -> None:
        """After `describe`. So no feature's units need to be right."""
        total, count = 0.0, len(knots.counts)
        for feature in range(1, count):
            square = max(knots.squares[feature], self.squares[feature])
            free = knots.varies(feature) and square > 1e-20
            self.scales[feature] = _USUAL / square if free else 1.0
            total += min(square * self.scales[feature] / _USUAL, 1.0)
        self.crowding = max(total, 1.0) / max(count - 1, 1) if total else 1.0

    @kernel
    def rank(self, fits: Floats, counts: Ints, size: int) -> None:
        """After `describe`."""
        importances, ranking = self.importances, self.ranking
        for column in range(size):
            total = 0.0
            for arm in range(len(fits)):
                total += counts[arm] * fits[arm, column] ** 2
            variance = max(self.squares[column] - self.means[column] ** 2, 0.0)
            importances[column] = total * variance if column else math.inf
            place = column
            while place > 0 and importances[ranking[place - 1]] < importances[column]:
                ranking[place] = ranking[place - 1]
                place -= 1
            ranking[place] = column

    @kernel
    def credit_features(self, terms: Terms, credits: Floats) -> None:
        """After `rank`: each feature's importance, with that of the terms that use it."""
        for feature in range(terms.n_features):
            credits[feature] = self.importances[feature]
        for slot in range(terms.used):
            for side in range(2 if terms.kinds[slot] in (CURVE, PAIR) else 0):
                credits[terms.features[slot, side]] += self.importances[terms.n_features + slot]
        credits[0] = 0.0


@kernel
def take_largest(credits: Floats) -> int:
    """The feature with the most credit, which turns negative; 0 if none has any."""
    best = 0
    for feature in range(1, len(credits)):
        best = feature if credits[feature] > credits[best] else best
    credits[best] = -credits[best]
    return best
