"""The search for steps, humps and interactions that the fit lacks."""

import math
from typing import ClassVar

import numpy as np

from almoner.compiled import Floats, IntScratch, Part, Scratch, kernel
from almoner.compiled.arrays import dot, fill
from almoner.models.adaptive import terms as layout
from almoner.models.adaptive.columns import Columns
from almoner.models.adaptive.design import LINE, Design
from almoner.models.adaptive.evidence import Evidence
from almoner.models.adaptive.knots import KNOTS, Knots
from almoner.models.adaptive.terms import CURVE, NO_ROOM, PAIR, Terms, factor, unpack

_LAST = KNOTS - 1
# The knots between which a curve rises, and then falls, if it does.
_STEPS = [(i, i + w, 0, 0) for w in (1, 2, 4, 8) for i in range(0, KNOTS - w, max(w // 2, 1))]
_BENDS = [(*ends, 0, 0) for i in range(3, _LAST, 3) for ends in ((0, i), (i, _LAST))]
_HUMPS = [
    (max(peak - w, 0), peak, peak, min(peak + w, _LAST))
    for w, stride in ((1, 1), (3, 1), (6, 2))
    for peak in range(max(w // 2, 1), _LAST - w // 2, stride)
]
_CURVES = np.array([*_STEPS, *_BENDS, (0, _LAST, 0, 0), *_HUMPS])
# Products are tried among this many columns, those that matter most.
_PARTNERS = 20
# A search adds at most this many terms.
_MOST = 4
# The evidence that a term needs, beyond the log of how many features or pairs were tried.
_FIRST_NEEDS, _NEXT_NEEDS = 3.5, 1.5


class Search(Part):
    """Forward selection, as in MARS (Friedman 1991), by score tests on the current residuals.

    Curves are scored on a histogram of each feature, after taking out the feature's own line.
    """

    transient: ClassVar[bool] = True

    terms: Terms
    knots: Knots
    columns: Columns
    evidence: Evidence  # Pairs first; then each feature's curves.
    partners: IntScratch
    n_partners: int
    histograms: Scratch  # Per feature: Σ residual, Σ noise and Σ noise·x in each bin.
    pairs: Scratch  # Scores, and their variances.
    centred: Scratch  # Per partner: its values, and their squares.
    shape: Scratch
    values: Scratch
    taken: Scratch  # Per feature.

    def __init__(self, terms: Terms, knots: Knots, columns: Columns, n_arms: int) -> None:
        self.terms, self.knots, self.columns = terms, knots, columns
        self.evidence = Evidence(_PARTNERS**2 + terms.n_features * len(_CURVES), n_arms)
        self.partners = np.zeros(_PARTNERS, np.int64)
        self.histograms = np.zeros((terms.n_features, 3, KNOTS))
        self.pairs = np.zeros((2, _PARTNERS, _PARTNERS))
        self.centred = np.zeros((2, _PARTNERS, LINE))
        self.shape, self.values = np.zeros(6), np.zeros(KNOTS)
        self.taken = np.zeros(terms.n_features)

    @kernel
    def begin(self, reach: float) -> None:
        self.evidence.clear(len(self.evidence.scores), reach)
        self.n_partners, ranking = 0, self.columns.ranking
        for column in ranking[1 : self.terms.size()]:
            if self.terms.kind(column) == CURVE and self.n_partners < _PARTNERS:
                self.partners[self.n_partners] = column
                self.n_partners += 1
        self._clear()

    @kernel
    def tally(self, design: Design, curvature: Floats) -> None:
        """Count the loaded rows of an arm, whose `curvature` gives its columns' means."""
        residuals, noises, count = design.residuals, design.noises, design.count
        for feature in range(1, self.terms.n_features):
            line, histogram = design.table[feature], self.histograms[feature]
            for row in range(count if self.knots.varies(feature) else 0):
                bin = self.knots.bin(feature, line[row])
                histogram[0, bin] += residuals[row]
                histogram[1, bin] += noises[row]
                histogram[2, bin] += noises[row] * line[row]
        for p in range(self.n_partners):
            column, values, squares = self.partners[p], self.centred[0, p], self.centred[1, p]
            mean = curvature[column, 0] / max(curvature[0, 0], 1e-300)
            line, gain = design.table[column], math.sqrt(self.columns.scales[column])
            for row in range(count):
                values[row] = gain * (line[row] - mean)
                squares[row] = values[row] * values[row]
            for power in range(2):
                own, weights = self.centred[power, p], noises if power else residuals
                for row in range(count):
                    design.product[row] = weights[row] * own[row]
                for q in range(p):
                    self.pairs[power, p, q] += dot(design.product, self.centred[power, q], count)

    @kernel
    def end_arm(self, sign: float) -> None:
        for p in range(self.n_partners):
            for q in range(p):
                if self.terms.feature(self.partners[p]) != self.terms.feature(self.partners[q]):
                    score, variance = self.pairs[0, p, q], self.pairs[1, p, q]
                    self.evidence.add(p * _PARTNERS + q, sign * score, variance)
        for feature in range(1, self.terms.n_features):
            if self.knots.varies(feature):
                self._score_curves(feature, sign)
        self._clear()

    @kernel
    def adopt(self) -> int:
        """Add the best terms, no two in one feature. Returns how many."""
        terms, evidence, added = self.terms, self.evidence, 0
        needs = _NEXT_NEEDS if terms.count(CURVE) + terms.count(PAIR) else _FIRST_NEEDS
        tolls = math.log(1.0 + self.n_partners**2 / 8), math.log(terms.n_features)
        fill(self.taken, 0.0)
        while added < _MOST:
            best, most = -1, needs
            for index in range(len(evidence.scores)):
                found = evidence.total(index) - tolls[int(index >= _PARTNERS**2)]
                if found > most:
                    one, other = self._features(index)
                    if self.taken[one] + self.taken[other] == 0.0:
                        best, most = index, found
            if best < 0 or not self._add(best):
                break
            one, other = self._features(best)
            self.taken[one] = self.taken[other] = 1.0
            added += 1
        return added

    @kernel
    def _clear(self) -> None:
        fill(self.histograms, 0.0)
        fill(self.pairs, 0.0)

    @kernel
    def _features(self, index: int) -> tuple[int, int]:
        if index >= _PARTNERS**2:
            feature = (index - _PARTNERS**2) // len(_CURVES)
            return feature, feature
        one, other = self.partners[index // _PARTNERS], self.partners[index % _PARTNERS]
        return self.terms.feature(one), self.terms.feature(other)

    @kernel
    def _add(self, index: int) -> bool:
        terms, columns, feature = self.terms, self.columns, self._features(index)[0]
        paired = index < _PARTNERS**2
        slot = terms.claim(PAIR if paired else CURVE, 0 if paired else feature)
        if slot == NO_ROOM:
            return False
        if paired:
            for side in range(2):
                column = self.partners[index % _PARTNERS if side else index // _PARTNERS]
                gain = math.sqrt(columns.scales[column])
                terms.set_factor(slot, side, column, gain, columns.means[column])
            return True
        shape, count = terms.shapes[slot, 0], self.knots.counts[feature]
        terms.features[slot, 0] = feature
        self._lay(feature, (index - _PARTNERS**2) % len(_CURVES), shape)
        bare = unpack(shape)
        for knot in self.knots.values[feature, :count]:
            shape[layout.CENTRE] += factor(bare, knot) / count
        return True

    @kernel
    def _lay(self, feature: int, curve: int, shape: Floats) -> bool:
        """Write a curve's shape. Returns whether the feature has enough knots for it."""
        knots, last = self.knots.values[feature], self.knots.counts[feature] - 1
        fill(shape, 0.0)
        shape[layout.HEIGHT] = 1.0
        for ramp in range(2 if _CURVES[curve, 3] else 1):
            low, high = _CURVES[curve, 2 * ramp], min(_CURVES[curve, 2 * ramp + 1], last)
            if low >= high:
                return False
            shape[2 * ramp] = 0.5 * (knots[low] + knots[high])
            shape[2 * ramp + 1] = 2.0 / (knots[high] - knots[low])
        return True

    @kernel(reorder=True)
    def _score_curves(self, feature: int, sign: float) -> None:
        histogram, values = self.histograms[feature], self.values
        residuals, noises, places = histogram[0], histogram[1], histogram[2]
        total, middle, spread, score, slope = 1e-300, 0.0, 1e-300, 0.0, 0.0
        for bin in range(KNOTS):
            total, middle, score = total + noises[bin], middle + places[bin], score + residuals[bin]
            places[bin] = places[bin] / noises[bin] if noises[bin] > 0.0 else 0.0
        middle /= total
        for bin in range(KNOTS):
            spread += noises[bin] * (places[bin] - middle) ** 2
            slope += residuals[bin] * (places[bin] - middle)
        for curve in range(len(_CURVES) if total > 1e-200 else 0):
            if not self._lay(feature, curve, self.shape):
                continue
            shape, own, mean, along, square = unpack(self.shape), 0.0, 0.0, 0.0, 0.0
            for bin in range(KNOTS):
                values[bin] = factor(shape, places[bin])
            for bin in range(KNOTS):
                own += residuals[bin] * values[bin]
                mean += noises[bin] * values[bin]
                along += noises[bin] * values[bin] * (places[bin] - middle)
                square += noises[bin] * values[bin] ** 2
            # A line that its prior keeps from following the data leaves room for a curve.
            share = along / (spread + 1.0 / (self.evidence.reach * self.columns.scales[feature]))
            own -= mean / total * score + share * slope
            variance = square - mean * mean / total - share * along
            index = _PARTNERS**2 + feature * len(_CURVES) + curve
            self.evidence.add(index, sign * own, max(variance, 1e-9 * square))
