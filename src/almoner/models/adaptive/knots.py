"""Where each feature's values lie."""

import math

import numpy as np

from almoner.compiled import Floats, Ints, Part, Scratch, kernel
from almoner.compiled.arrays import dot, fill
from almoner.models.adaptive.sample import Sample, slot_of

KNOTS = 16
_VALUES = 320
_GAPS = np.array([57, 23, 10, 4, 1])  # Of a Shell sort.


class Knots(Part):
    """Distinct quantiles of each feature. A very common value counts for only one of them."""

    values: Floats  # Per feature; infinite past its count.
    counts: Ints
    squares: Floats  # Each feature's mean square.
    ordered: Scratch

    def __init__(self, n_features: int) -> None:
        self.values = np.full((n_features, KNOTS), np.inf)
        self.squares = np.zeros(n_features)
        self.counts, self.ordered = np.zeros(n_features, np.int64), np.zeros(_VALUES)

    @kernel(inline=True)
    def varies(self, feature: int) -> bool:
        """Whether it takes more values than a yes and a no."""
        return bool(self.counts[feature] > 2)

    @kernel
    def fit(self, sample: Sample) -> None:
        rows = sample.count - sample.oldest()
        ordered = self.ordered[: min(rows, _VALUES)]
        for feature in range(1, len(self.values) if rows else 0):
            for i in range(len(ordered)):
                position = sample.oldest() + i * rows // len(ordered)
                ordered[i] = sample.x[slot_of(position), feature]
            self.squares[feature] = dot(ordered, ordered, len(ordered)) / len(ordered)
            _sort(ordered)
            kept, most, knots, count = 0, 1 + len(ordered) // KNOTS, self.values[feature], 0
            for value in ordered:
                if kept < most or value != ordered[kept - most]:
                    ordered[kept] = value
                    kept += 1
            fill(knots, math.inf)
            for knot in range(KNOTS):
                value = ordered[knot * (kept - 1) // (KNOTS - 1)]
                if count == 0 or value > knots[count - 1]:
                    knots[count] = value
                    count += 1
            self.counts[feature] = count

    @kernel(inline=True)
    def bin(self, feature: int, x: float) -> int:
        """The last knot at or below x, or the first."""
        knots, found = self.values[feature], 0
        for knot in range(1, KNOTS):
            found += knots[knot] <= x
        return found

    @kernel(inline=True)
    def rank(self, feature: int, x: float) -> float:
        """From 0 to 1. The two values of an indicator are half of that apart."""
        knots, count = self.values[feature], self.counts[feature]
        if count <= 2:
            return 0.5 if x != knots[0] else 0.0
        low = min(self.bin(feature, x), count - 2)
        along = (x - knots[low]) / (knots[low + 1] - knots[low])
        return float((low + min(max(along, 0.0), 1.0)) / (count - 1))


@kernel
def _sort(values: Floats) -> None:
    for gap in _GAPS:
        for i in range(gap, len(values)):
            value, place = values[i], i
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
