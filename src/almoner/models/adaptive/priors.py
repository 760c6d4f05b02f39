"""Prior variances for the features and for the terms that are added to them."""

import math
from typing import Final, Self

import numpy as np

from almoner.compiled import Floats, Ints, Scratch, kernel
from almoner.compiled.arrays import copy, fill, sum_of
from almoner.models.adaptive.terms import PAST, PASTS, Terms
from almoner.models.gaussians import Gaussians
from almoner.models.shrinkage import Shrinkage

# First guesses, in units of the noise variance: of a term alone, one of a family, and a change.
TERM, _MEMBER, CHANGE = 0.15, 0.02, 0.25
# How many well-measured coefficients each level counts for in the next: the guess, the family's
# variance in all blocks, and that in one block. A family often matters to one arm alone.
_GUESS_WEIGHT, _FAMILY_WEIGHT, _BLOCK_WEIGHT = 1.0, 0.1, 2.0
# No coefficient of the log-odds has a larger variance.
_WIDEST = 50.0
# A change of every slope together is guessed at this many times that of the intercept.
_SLOPES = 2.0


class Priors(Shrinkage):
    """The variances of the PAST terms are the rates of forgetting, one for each block.

    They are learned as the others are. So if only the baseline has moved, the effects keep their
    data.
    """

    noise: Final[float]
    share: Final[float]
    n_features: Final[int]
    scales: Floats
    rates: Floats  # Per block: how far the past's intercept is expected to differ.
    guess: float  # Of the baseline's rate,
    effect_guess: float  # of the others,
    firmness: float  # and how many well-measured coefficients it counts for.
    sums: Scratch  # Per block: a family's squares, and how many of them are well measured.

    def __init__(
        self, blocks: int, n_features: int, slots: int, noise: float, share: float = 1.0
    ) -> None:
        """The first guesses for the effects are multiplied by `share`."""
        super().__init__(blocks, n_features, noise)
        self.share, self.firmness = share, 1.0
        self.guess = self.effect_guess = CHANGE * noise
        for guesses in self.guesses, self.features, self.variances:
            guesses[1:] *= share
        self.noise, self.n_features, self.sums = noise, n_features, np.zeros((2, blocks))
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
        self.effect_guess = old.effect_guess

    @kernel(inline=True)
    def scale(self, column: int) -> float:
        return float(self.scales[column])

    @kernel
    def reset(self) -> None:
        copy(self.guesses, self.features)
        for block in range(len(self.variances)):
            fill(self.variances[block], TERM * self.noise)
            copy(self.guesses[min(block, 1)], self.variances[block])

    @kernel
    def expect_change(self, guess: float, effect_guess: float, firmness: float) -> None:
        self.guess, self.effect_guess = guess * self.noise, effect_guess * self.noise
        self.firmness = firmness
        for block in range(len(self.rates)):
            self.rates[block] = self._guess(PASTS, block)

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
                share = self.share if block else 1.0
                self.variances[block, column] = share * self._guess(terms.families[slot], block)

    @kernel
    def learn_terms(self, beliefs: Gaussians, dispersion: float, terms: Terms) -> None:
        for slot in range(terms.used):
            if terms.leader(terms.families[slot]) == slot:
                self._learn_family(beliefs, dispersion, terms, terms.families[slot])

    @kernel
    def cap(self, size: int) -> None:
        """Outcomes that a line can separate would drive the variances up without end."""
        for variances in self.variances:
            for column in range(size):
                variances[column] = min(variances[column], _WIDEST)

    @kernel
    def support(
        self, beliefs: Gaussians, dispersion: float, terms: Terms, family: int, start: int
    ) -> float:
        """About the log Bayes factor of a family and its past, over the blocks from `start` on
        that favour it."""
        total, first = 0.0, self.n_features
        for block in range(start, len(self.rates)):
            own = 0.0
            for slot in range(terms.used):
                copies = terms.kinds[slot] == PAST and terms.sources[slot] >= first
                copies &= family != PASTS
                if terms.belongs(terms.sources[slot] - first if copies else slot, family):
                    variance = max(beliefs.coefficient_variance(block, first + slot), 1e-300)
                    prior = (
                        dispersion * self.variances[block, first + slot] * self.scales[first + slot]
                    )
                    own += beliefs.means[block, first + slot] ** 2 / variance
                    own -= math.log(max(prior / variance, 1.0))
            total += max(own, 0.0)
        return total / 2

    @kernel(inline=True)
    def _guess(self, family: int, block: int) -> float:
        if family == PASTS:
            return self.effect_guess if block else self.guess
        return self.noise * (_MEMBER if family < self.n_features else TERM)

    @kernel
    def _learn_family(
        self, beliefs: Gaussians, dispersion: float, terms: Terms, family: int
    ) -> None:
        squares, measured, blocks = self.sums[0], self.sums[1], len(self.rates)
        fill(self.sums, 0.0)
        for slot in range(terms.used):
            for block in range(blocks if terms.belongs(slot, family) else 0):
                self.measure(beliefs, dispersion, self.n_features + slot, block)
                squares[block] += self.squares[block]
                measured[block] += self.measured[block]
        level = _GUESS_WEIGHT * self._guess(family, 0) + sum_of(squares)
        level, weight = level / (_GUESS_WEIGHT + sum_of(measured)), _FAMILY_WEIGHT
        for block in range(blocks):
            if family == PASTS:
                level, weight = self._guess(family, block), self.firmness
            guess = level * (self.share if block else 1.0)
            variance = (weight * guess + squares[block]) / (weight + measured[block])
            if family == PASTS:
                self.rates[block] = variance
            for slot in range(terms.used):
                if terms.belongs(slot, family):
                    self.measure(beliefs, dispersion, self.n_features + slot, block)
                    own = _BLOCK_WEIGHT * variance + self.squares[block]
                    own /= _BLOCK_WEIGHT + self.measured[block]
                    self.variances[block, self.n_features + slot] = own
