"""From the adaptive model's quadratics to its beliefs."""

import math

import numpy as np

from almoner.compiled import Floats, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill
from almoner.models.adaptive.kinship import Kinship
from almoner.models.adaptive.knots import Knots
from almoner.models.adaptive.likelihood import Likelihood
from almoner.models.adaptive.priors import Priors
from almoner.models.adaptive.terms import NO_ROOM
from almoner.models.hierarchy import noise_unit
from almoner.models.request import Shape

# There are this many slots for terms, or fewer where arms × columns³ would pass the second figure.
_SLOTS, _WORK = 144, 3e7
# No column adds more than this to the log-odds, in root mean square.
_LARGEST = 100.0
# Arms are rivals if their fits vary by this χ², and are correlated by less than minus the second.
_CLEAR, _RIVALS = 6.0, 0.3
# Where arms have traits: the share of an effect's variance that is first guessed to be the arm's
# own, and what an outcome of another arm counts for, shared among the traits.
_OWN_SHARE, _BORROWED = 0.02, 0.2


class AdaptiveFit(Likelihood):
    """Arm a's coefficients are sₐ·(β + its kin's share + δₐ), on the features and the terms.

    sₐ is −1 for an arm that does well just where the first does badly, as rival labels do: then
    the outcomes of either teach both.
    """

    knots: Knots
    kinship: Kinship
    stale: Floats  # Per arm: how many of its outcomes a change has outdated.
    offsets: Floats  # Per arm: the mean of its effect, over its rows.
    silent: bool  # Whether waiting decisions counted for something in the last expansion.
    squares: Scratch
    shares: Scratch

    def __init__(
        self, shape: Shape, usual: tuple[float, float] | None, traits: Floats | None, relative: bool
    ) -> None:
        n_arms, n_features, noise = shape.n_arms, shape.n_features, noise_unit(usual is None)
        slots = min(max(int((_WORK / n_arms) ** (1 / 3)) - n_features, n_features // 8, 3), _SLOTS)
        described = np.zeros((n_arms, 0)) if traits is None else traits
        prior = Priors(n_arms, n_features, slots, noise, _OWN_SHARE if described.size else 1.0)
        super().__init__(prior, usual, relative)
        self.knots, self.kinship = Knots(n_features), Kinship(described, n_features, slots, noise)
        self.stale, self.offsets, self.squares = np.zeros((3, n_arms))
        self.shares = np.zeros(self.fits.shape)

    @kernel(inline=True)
    def heard(self, arm: int) -> float:
        return float(max(self.counts[arm], self.tallies[arm, 1] if self.silent else 0.0))

    @kernel(inline=True)
    def known(self, arm: int) -> float:
        """Less those that a change has outdated, and with a share of its kin's."""
        own = max(self.heard(arm) - self.stale[arm], 0.0)
        if not self.kinship.applies():
            return float(own)
        others = self.observations - self.grown_at - max(self.counts[0] - self.stale[0], 0.0)
        return float(own + _BORROWED * max(others, 0.0) / self.kinship.traits.shape[1])

    @kernel(inline=True)
    def effect(self, arm: int, x: Floats) -> float:
        """What sets an arm apart at x, less its usual value. For the first arm, all its fit."""
        own = dot(self.fits[arm], x, len(x)) - self.offsets[arm]
        return float(own - dot(self.fits[0], x, len(x)) if arm else own)

    @kernel
    def fit_quickly(self) -> float:
        """One Newton step from the quadratics as they stand, and one for the priors.

        Returns how far it moved the log-odds.
        """
        terms, columns, size = self.terms, self.columns, self.terms.size()
        columns.describe(self.curvatures, size)
        columns.rescale(self.knots)
        for prior in self.prior, self.kinship.prior:
            prior.prepare(terms, columns.scales, columns.crowding)
        fill(terms.fresh, False)
        if terms.shrink():
            size = terms.size()
            self.beliefs.truncate(size)
            self.kinship.beliefs.truncate(size)
        copy(self.fits, self.previous)
        columns.rank(self.fits, self.counts, size)
        self._solve(size)
        self.prior.learn(self.beliefs, self.dispersion)
        self.prior.learn_terms(self.beliefs, self.dispersion, terms)
        if self.kinship.applies():
            self.kinship.prior.learn(self.kinship.beliefs, self.dispersion)
            self.kinship.prior.learn_terms(self.kinship.beliefs, self.dispersion, terms)
        length = 0.0
        if self.binary:
            length = self._limit_step(size)
            self.prior.cap(size)
            self.kinship.prior.cap(size)
        columns.rank(self.fits, self.counts, size)
        self._describe_arms(size)
        return length

    @kernel
    def _solve(self, size: int) -> None:
        """From the arms' quadratics to `beliefs`, `fits` and `dispersion`."""
        kinship, means, n_arms = self.kinship, self.beliefs.means, len(self.fits)
        for arm in range(n_arms):
            fill(self.shares[arm], 0.0)
            self.squares[arm] = self.tallies[arm, 0]
            for i in range(size):
                self.pulls[arm, i] = self.signs[arm] * self.sums[arm, i]
                for j in range(i):
                    self.curvatures[arm, j, i] = self.curvatures[arm, i, j]
        self._fit_baseline(size)
        if kinship.applies():
            ranking = self.columns.ranking[:size]
            kinship.fit(self.pooled, self.pooled_pull, self.messages, self.message_pulls, ranking)
            for arm in range(1, n_arms):
                self._share(arm, size)
            self._fit_baseline(size)
        squares = rows = explained = 0.0
        for arm in range(n_arms):
            fit = self.fits[arm, :size]
            copy(means[0], fit)
            if arm:
                self._fit_effect(arm, size)
                add_scaled(fit, 1.0, means[arm], size)
            squares, rows = squares + self.squares[arm], rows + self.tallies[arm, 1]
            explained += dot(fit, self.pulls[arm], size)
            for i in range(size):
                fit[i] = self.signs[arm] * (fit[i] + self.shares[arm, i])
        # The fit above is in units of the noise variance.
        self.dispersion = 1.0 if self.binary else self._noise(squares - explained, squares, rows)
        self.beliefs.widen(self.dispersion)
        kinship.widen(self.dispersion)

    @kernel
    def _share(self, arm: int, size: int) -> None:
        """Take an arm's kin's share out of its quadratic."""
        share, pull = self.shares[arm, :size], self.pulls[arm]
        self.kinship.share(arm, share)
        before = dot(share, pull, size)
        for i in range(size):
            pull[i] -= dot(self.curvatures[arm, i], share, size)
        self.squares[arm] -= before + dot(share, pull, size)

    @kernel
    def _limit_step(self, size: int) -> float:
        """A Newton step is trusted for about one unit of log-odds."""
        fits, previous, longest = self.fits, self.previous, 0.0
        for arm in range(len(fits)):
            length = 0.0
            for i in range(size):
                # A feature that used to be tiny may have left a coefficient far too large for it.
                if previous[arm, i] ** 2 * self._size_of(i) > _LARGEST**2:
                    previous[arm, i] = fits[arm, i] = 0.0
                length += (fits[arm, i] - previous[arm, i]) ** 2 * self._size_of(i)
            length = math.sqrt(length)
            longest = max(longest, length)
            for i in range(size if length > 1.0 else 0):
                fits[arm, i] = previous[arm, i] + (fits[arm, i] - previous[arm, i]) / length
        return longest

    @kernel(inline=True)
    def _size_of(self, column: int) -> float:
        """Its mean square; but the rows that tell most may lie where it is small."""
        least = self.knots.squares[column] if column < self.terms.n_features else 0.1
        return float(max(self.columns.squares[column], least))

    @kernel
    def _describe_arms(self, size: int) -> None:
        past = self.terms.copy_of(0)
        for arm in range(len(self.fits)):
            moments, rows = self.curvatures[arm, 0], max(self.curvatures[arm, 0, 0], 1e-300)
            base = dot(self.fits[0], moments, size) if arm else 0.0
            self.offsets[arm] = (dot(self.fits[arm], moments, size) - base) / rows
            self.stale[arm] = 0.0
            if past != NO_ROOM:
                before = moments[self.terms.n_features + past]
                moved = before * self.prior.rates[arm]
                self.stale[arm] = self.counts[arm] * before / rows * moved / (1.0 + moved)

    @kernel
    def _choose_signs(self) -> None:
        """By the correlation of an arm's fit with the first's, over the rows of both."""
        size, base, moments = self.terms.size(), self.fits[0], self.rest
        for arm in range(1, 0 if self.kinship.applies() else len(self.fits)):
            for i in range(size):
                copy(self.curvatures[0, i, :size], moments[i])
                add_scaled(moments[i], 1.0, self.curvatures[arm, i], size)
            fit, rows = self.fits[arm], moments[0, 0]
            own_mean, base_mean = dot(fit, moments[0], size), dot(base, moments[0], size)
            own, shared = -own_mean * own_mean / rows, -own_mean * base_mean / rows
            theirs = -base_mean * base_mean / rows
            for i in range(size):
                along = dot(moments[i], base, size)
                own += fit[i] * dot(moments[i], fit, size)
                shared, theirs = shared + fit[i] * along, theirs + base[i] * along
            if min(own, theirs) > _CLEAR * self.dispersion:
                self.signs[arm] = -1.0 if shared < -_RIVALS * math.sqrt(own * theirs) else 1.0
