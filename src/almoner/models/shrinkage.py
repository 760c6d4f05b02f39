"""How large each coefficient of the effects model is believed to be, learned from the data."""

from typing import Final, Self

import numpy as np

from almoner.compiled import Floats, Part, Scratch, kernel
from almoner.models.gaussians import Gaussians

# First guesses, in units of the noise variance. Those for slopes are shared out among the features.
_BASELINE, _BASELINE_SLOPES = 10.0, 1.5
_EFFECT, _EFFECT_SLOPES = 0.35, 0.35
# How many well-measured coefficients each guess counts for: the typical slope's, a feature's,
# the effects' intercepts', and one arm's own.
_TYPICAL_WEIGHT, _FEATURE_WEIGHT, _INTERCEPT_WEIGHT, _ARM_WEIGHT = 3.0, 1.0, 2.5, 4.0
# The typical slope stays above this share of its first guess, so that no feature is ruled out.
_LEAST = 0.08


class Shrinkage(Part):
    """Prior variances by empirical Bayes, on three levels: all slopes, a feature, an arm's own.

    Each is (weight × the level above + Σ coefficient²)/(weight + Σ γ), where γ = 1 − posterior
    variance/prior variance says how well a coefficient is measured (MacKay 1992). So features
    that do not matter stop costing data, and those that do are set free.
    """

    variances: Floats  # Per block and coefficient, in units of the noise variance.
    features: Floats  # Per feature: a row for the baseline, and one for all effects.
    guesses: Final[Floats]  # The first `features`.
    squares: Scratch
    measured: Scratch

    def __init__(self, n_arms: int, size: int, noise: float) -> None:
        """`noise` is the variance, on the link's scale, that counts as one unit."""
        slopes = noise * np.outer([_BASELINE_SLOPES, _EFFECT_SLOPES], np.ones(size))
        self.guesses = slopes / max(size - 1, 1)
        self.guesses[:, 0] = noise * _BASELINE, noise * _EFFECT
        self.features = self.guesses.copy()
        self.variances = self.guesses[np.minimum(np.arange(n_arms), 1)]
        self.squares, self.measured = np.zeros((2, n_arms))

    def inherit(self, old: Self) -> None:
        """A new feature starts at its first guess, and a new arm at what the others have shown."""
        super().inherit(old)
        self.variances[len(old.variances) :] = self.features[1]

    @kernel
    def add(self, block: int, precision: Floats) -> None:
        for i in range(len(precision)):
            precision[i, i] += 1.0 / (self.variances[block, i] * self.scale(i))

    @kernel(inline=True)
    def scale(self, column: int) -> float:
        """What a column's prior variances are multiplied by, to allow for its units."""
        return 1.0

    @kernel
    def measure(self, beliefs: Gaussians, dispersion: float, column: int, block: int) -> None:
        """Set a block's entries of `squares` and `measured`."""
        unit = dispersion * self.scale(column)
        self.squares[block] = beliefs.means[block, column] ** 2 / unit
        left = beliefs.coefficient_variance(block, column) / (unit * self.variances[block, column])
        self.measured[block] = max(1.0 - left, 0.0)

    @kernel
    def learn(self, beliefs: Gaussians, dispersion: float) -> None:
        self._learn_blocks(beliefs, dispersion, 0, 1)
        self._learn_blocks(beliefs, dispersion, 1, len(self.variances))

    @kernel
    def _learn_blocks(self, beliefs: Gaussians, dispersion: float, first: int, stop: int) -> None:
        features, guesses = self.features[first], self.guesses[first]
        # A harmonic mean follows the many small slopes, not the few large ones.
        precision = _TYPICAL_WEIGHT / guesses[-1]
        for i in range(1, len(features)):
            precision += 1.0 / features[i]
        typical = max((_TYPICAL_WEIGHT + len(features) - 1) / precision, _LEAST * guesses[-1])
        for i in range(len(features)):
            weight = _FEATURE_WEIGHT if i > 0 else _INTERCEPT_WEIGHT
            total = weight * (typical if i > 0 else guesses[0])
            for block in range(first, stop):
                self.measure(beliefs, dispersion, i, block)
                total += self.squares[block]
                weight += self.measured[block]
            features[i] = total / weight
            for block in range(first, stop):
                total = _ARM_WEIGHT * features[i] + self.squares[block]
                self.variances[block, i] = total / (_ARM_WEIGHT + self.measured[block])
