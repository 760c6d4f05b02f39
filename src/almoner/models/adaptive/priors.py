"""Prior variances for the features and for the terms that are added to them."""

import math
from typing import Final, Self

import numpy as np

from almoner.compiled import Floats, Ints, kernel
from almoner.models.adaptive.terms import CURVE, PAIR, PAST, Terms
from almoner.models.gaussians import Gaussians
from almoner.models.shrinkage import Shrinkage

# First guesses, in units of the noise variance: of a curve or a pair, and of a change.
TERM, CHANGE = 0.15, 0.25
# How many well-measured coefficients a guess counts for. A term often matters to one arm alone.
_TERM_WEIGHT, _OWN_WEIGHT = 1.0, 0.05
# A change of every slope together is guessed at this many times that of the intercept.
_SLOPES = 2.0


class Priors(Shrinkage):
    """The variances of the PAST terms are the rates of forgetting, one for each block.

    They are learned as the others are. So if only the baseline has moved, the effects keep their
    data.
    """

    noise: Final[float]
    n_features: Final[int]
    scales: Floats
    rates: Floats  # Per block: how far the past's intercept is expected to differ.
    guess: float  # Of those rates,
    firmness: float  # and how many well-measured coefficients it counts for.

    def __init__(self, blocks: int, n_features: int, slots: int, noise: float) -> None:
        super().__init__(blocks, n_features, noise)
        self.noise, self.n_features = noise, n_features
        self.variances = np.hstack([self.variances, np.full((blocks, slots), TERM * noise)])
        self.scales, self.rates = np.ones(n_features + slots), np.full(blocks, CHANGE * noise)

    def embed(self, old: Self, places: Ints) -> None:
        """A new feature starts at its first guess, and a new arm at what the others have shown."""
        blocks, kept = len(old.variances), len(places)
        self.features[:, : old.n_features] = old.features
        self.variances[blocks:, : self.n_features] = self.features[1]
        self.variances[:blocks, places], self.scales[places] = (
            old.variances[:, :kept],
            old.scales[:kept],
        )
        self.rates[:blocks], self.guess, self.firmness = old.rates, old.guess, old.firmness

    @kernel(inline=True)
    def scale(self, column: int) -> float:
        return float(self.scales[column])

    @kernel
    def expect_change(self, guess: float, firmness: float) -> None:
        self.guess, self.firmness = guess * self.noise, firmness
        for block in range(len(self.rates)):
            self.rates[block] = self.guess

    @kernel
    def prepare(self, terms: Terms, scales: Floats, crowding: float) -> None:
        """Allow for the features' units, and give new terms their first guess."""
        for feature in range(1, self.n_features):
            self.scales[feature] = scales[feature] / crowding
        for slot in range(terms.used):
            column, past = self.n_features + slot, terms.kinds[slot] == PAST
            self.scales[column] = 1.0
            source = terms.sources[slot]
            if past and source > 0:
                self.scales[column] = scales[source] * min(_SLOPES / (terms.count(PAST) - 1), 1.0)
            for block in range(len(self.rates) if terms.fresh[slot] else 0):
                self.variances[block, column] = self.rates[block] if past else TERM * self.noise

    @kernel
    def learn_terms(self, beliefs: Gaussians, dispersion: float, terms: Terms) -> None:
        for slot in range(terms.used):
            if terms.kinds[slot] in (CURVE, PAIR):
                self._learn_term(beliefs, dispersion, self.n_features + slot)
        if terms.count(PAST):
            self._learn_rates(beliefs, dispersion, terms)

    @kernel
    def support(self, beliefs: Gaussians, dispersion: float, column: int) -> float:
        """The log Bayes factor for keeping a column, over the blocks that favour it."""
        total = 0.0
        for block in range(len(self.rates)):
            variance = max(beliefs.coefficient_variance(block, column), 1e-300)
            prior = max(dispersion * self.variances[block, column], variance)
            total += max(
                beliefs.means[block, column] ** 2 / variance - math.log(prior / variance), 0
            )
        return total / 2

    @kernel
    def _learn_term(self, beliefs: Gaussians, dispersion: float, column: int) -> None:
        total, weight = _TERM_WEIGHT * TERM * self.noise, _TERM_WEIGHT
        for block in range(len(self.rates)):
            self.measure(beliefs, dispersion, column, block)
            total, weight = total + self.squares[block], weight + self.measured[block]
        for block in range(len(self.rates)):
            own = _OWN_WEIGHT * total / weight + self.squares[block]
            self.variances[block, column] = own / (_OWN_WEIGHT + self.measured[block])

    @kernel
    def _learn_rates(self, beliefs: Gaussians, dispersion: float, terms: Terms) -> None:
        for block in range(len(self.rates)):
            total, weight = self.firmness * self.guess, self.firmness
            for learning in range(2):
                for slot in range(terms.used):
                    if terms.kinds[slot] != PAST:
                        continue
                    column = self.n_features + slot
                    self.measure(beliefs, dispersion, column, block)
                    square, measured = self.squares[block], self.measured[block]
                    if learning:
                        own = self.rates[block] + square
                        self.variances[block, column] = own / (1.0 + measured)
                    else:
                        total, weight = total + square, weight + measured
                self.rates[block] = total / weight
