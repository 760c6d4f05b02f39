"""Fitting the hierarchy to the sample and the archive, and choosing its terms."""

import math
from typing import Final, Self

import numpy as np

from almoner.compiled import Floats, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill
from almoner.models.adaptive.archive import Archive
from almoner.models.adaptive.changes import Changes
from almoner.models.adaptive.columns import Columns
from almoner.models.adaptive.delays import Delays
from almoner.models.adaptive.design import Design
from almoner.models.adaptive.kinship import Kinship, subtract_product
from almoner.models.adaptive.knots import Knots
from almoner.models.adaptive.priors import CHANGE, TERM, Priors
from almoner.models.adaptive.revivals import Revivals
from almoner.models.adaptive.sample import ROWS, Sample, slot_of
from almoner.models.adaptive.search import Search
from almoner.models.adaptive.terms import CURVE, FREE, NO_ROOM, PAIR, PAST, PASTS, Terms
from almoner.models.hierarchy import FARTHEST, Hierarchy, noise_unit
from almoner.models.request import Shape

# There are this many slots for terms, or fewer where arms × columns³ would pass the second figure.
_SLOTS, _WORK = 144, 3e7
# A search comes when the data have grown by this share: after one that found a term, or none.
# The second is larger where there are many features to search.
_SOON, _LATER = 0.1, 0.2
# Every row is gone through again when the data have grown by this share.
_FULL = 0.4
# A term is dropped when its log Bayes factor falls below this.
_KEEPS = 1.0
# Newton steps end once one moves the log-odds by less than this, in root mean square.
SETTLED, _STEPS = 0.25, 4
# Arms are rivals if their fits vary by this χ², and are correlated by less than minus the second.
_CLEAR, _RIVALS = 6.0, 0.3
# Each arm's odds of a revival are worked out again from this many of its latest rows.
_RECENT = 128


class AdaptiveFit(Hierarchy):
    """Arm a's coefficients are sₐ·(β + its kin's share + δₐ), on the features and the terms.

    sₐ is −1 for an arm that does well just where the first does badly, as rival labels do: then
    the outcomes of either teach both.
    """

    prior: Priors
    relative: Final[bool]  # Whether an outcome is learned as a multiple of its arm's mean, less 1.
    sample: Sample
    archive: Archive
    delays: Delays
    terms: Terms
    knots: Knots
    columns: Columns
    kinship: Kinship
    revivals: Revivals
    design: Design
    search: Search
    changes: Changes
    fits: Floats
    signs: Floats
    totals: Floats  # Per arm: the sum of its outcomes.
    stale: Floats  # Per arm: how many of them a change has outdated.
    offsets: Floats  # Per arm: the mean of its effect, over its rows.
    limit: float = FARTHEST
    next_search: int = 24
    changed_time: float = math.nan  # Of the first decision after the last change, if known.
    confounded: bool  # Whether any row's arm was not drawn at random.
    doubting: bool  # Whether the past is allowed to differ on that account.
    curvatures: Floats  # With the next two: the last full fit's quadratics, and all rows since.
    sums: Floats
    tallies: Floats  # Per arm: Σ weight·outcome², and Σ weight.
    next_full: int
    squares: Scratch
    shares: Scratch
    row: Scratch
    line: Scratch  # The same, as a table of one row.

    def __init__(
        self, shape: Shape, usual: tuple[float, float] | None, traits: Floats | None, relative: bool
    ) -> None:
        n_arms, n_features, noise = shape.n_arms, shape.n_features, noise_unit(usual is None)
        slots = min(max(int((_WORK / n_arms) ** (1 / 3)) - n_features, n_features // 8, 3), _SLOTS)
        size = n_features + slots
        super().__init__(Priors(n_arms, n_features, slots, noise), usual)
        self.relative, self.sample = relative, Sample(n_features)
        self.archive, self.delays = Archive(n_arms, size), Delays(n_arms)
        self.terms, self.knots = Terms(n_features, slots), Knots(n_features)
        self.columns, self.revivals = Columns(size), Revivals(n_arms)
        described = np.zeros((n_arms, 0)) if traits is None else traits
        self.kinship = Kinship(described, n_features, slots, noise)
        self.design = Design(self.sample, self.terms, self.delays, self.binary)
        self.search = Search(self.terms, self.knots, self.columns, n_arms)
        self.changes = Changes(self.sample, size, n_arms)
        self.fits, self.sums, self.shares = np.zeros((3, n_arms, size))
        self.totals, self.stale, self.offsets = np.zeros((3, n_arms))
        self.signs, self.squares = np.ones((2, n_arms))
        self.tallies = np.zeros((n_arms, 2))
        self.row, self.line = np.zeros(size), np.zeros((size, 1))

    def inherit(self, old: Self) -> None:
        """The features keep their columns, and the terms move up past any new ones."""
        first, known = self.terms.n_features, old.terms.n_features
        slots = min(len(self.terms.kinds), len(old.terms.kinds))
        places = np.concatenate([np.arange(known), first + np.arange(slots)])
        for name in "sample", "delays", "terms", "knots", "revivals":
            getattr(self, name).inherit(getattr(old, name))
        sources = self.terms.sources
        for columns in sources, self.terms.families:
            columns[columns >= known] += first - known
        for slot in np.flatnonzero(sources >= first + slots).tolist():
            self.terms.kinds[slot], sources[slot], self.terms.fresh[slot] = FREE, 0, True
        self.prior.embed(old.prior, places)
        self.beliefs.reset(1 / (self.prior.variances * old.dispersion))
        for name in "beliefs", "archive", "columns", "kinship":
            getattr(self, name).embed(getattr(old, name), places)
        arms = len(old.fits)
        self.fits[:arms, places] = old.fits[:, : len(places)]
        self.fits[arms:] = self.fits[0]
        for name in "counts", "signs", "totals", "stale", "offsets":
            getattr(self, name)[:arms] = getattr(old, name)
        for name in "observations", "dispersion", "next_refit", "grown_at", "limit", "next_search":
            setattr(self, name, getattr(old, name))
        for name in "changed_time", "confounded", "doubting":
            setattr(self, name, getattr(old, name))
        self.revivals.clocks[arms:] = self.sample.clock
        if (arms, known) != (len(self.fits), first):
            # Only a fit learns, so what is new needs them as often as at the start.
            self.grown_at, self.next_refit = self.observations, self.observations + 1
            return
        self.curvatures[:], self.sums[:], self.tallies[:] = old.curvatures, old.sums, old.tallies
        self.next_full = old.next_full

    @kernel(inline=True)
    def outdated(self, arm: int) -> float:
        return float(min(self.stale[arm], self.counts[arm]))

    @kernel(inline=True)
    def limited(self, outcome: float) -> float:
        return min(max(outcome, -self.limit), self.limit)

    @kernel(inline=True)
    def gain(self, arm: int) -> float:
        return float(self.counts[arm] / max(self.totals[arm], 1e-12)) if self.relative else 1.0

    @kernel(inline=True)
    def standard(self, arm: int, outcome: float) -> float:
        """An outcome as it is fitted."""
        return self.gain(arm) * self.limited(outcome) - self.relative

    @kernel(inline=True)
    def deviation(self) -> float:
        """That of the noise, or 0 for a binary outcome."""
        return 0.0 if self.binary else math.sqrt(self.dispersion)

    @kernel(inline=True)
    def effect(self, arm: int, x: Floats) -> float:
        """What sets an arm apart at x, less its usual value. For the first arm, all its fit."""
        own = dot(self.fits[arm], x, len(x)) - self.offsets[arm]
        return float(own - dot(self.fits[0], x, len(x)) if arm else own)

    @kernel(inline=True)
    def lay(self, x: Floats, past: bool) -> int:
        """Put x and its terms in `row`. Returns how many columns that is."""
        copy(x, self.row)
        if self.terms.used:
            copy(x, self.line)
            self.design.pasts[0] = past
            self.terms.extend(self.line, 1, self.design.pasts)
            copy(self.line[: self.terms.size()], self.row)
        return self.terms.size()

    @kernel
    def fit(self) -> bool:
        """Returns whether a change was found."""
        self.design.arrange()
        self.limit = self.design.limit
        if self.confounded and not self.doubting:
            self.begin_change(self.terms.changed_at, 0, True)
        self._prune()
        self._settle(1)
        # A curve that is missing can pass for a change, when arms move to other people.
        if self.observations >= self.next_search or self.changes.find():
            found, later = self._search(), min(_LATER + self.terms.n_features / 64, 0.7)
            grown = min(self.observations - self.grown_at, ROWS)
            self.next_search = self.observations + 8 + int((_SOON if found else later) * grown)
            if found:
                self._settle(2)
        clock = self.changes.find()
        if clock > self.terms.changed_at:
            self.begin_change(clock, self.changes.column, False)
            self._settle(_STEPS)
        self._choose_signs()
        grown = min(self.observations - self.grown_at, ROWS)
        # What silence implies changes with the time, so it is worked out at every fit.
        self.next_full = self.observations + (0 if self.design.silences else int(_FULL * grown))
        self.next_full = min(self.next_full, self.next_search)
        return bool(clock == self.terms.changed_at > 0)

    @kernel
    def begin_change(self, clock: int, column: int, distrusted: bool) -> None:
        """Let rows before `clock` differ, in this column and those that matter most."""
        terms, sample = self.terms, self.sample
        for slot in range(terms.used):
            if terms.kinds[slot] == PAST:
                self._drop(slot)
        terms.changed_at, self.changed_time, after = clock, math.nan, 0
        for position in range(sample.count - 1, sample.oldest() - 1, -1):
            if sample.clocks[slot_of(position)] >= clock:
                self.changed_time = sample.times[slot_of(position)]
                after += not math.isnan(sample.outcomes[slot_of(position)])
        self.grown_at = self.observations - after
        self.revivals.changes += not distrusted
        self.doubting |= distrusted
        for prior in self.prior, self.kinship.prior:
            prior.expect_change(2.0 if self.doubting else CHANGE, 2.0 if distrusted else 0.1)
        terms.claim(PAST, 0)
        if column < terms.size():
            self._cover(column)
        for turn in range(terms.n_features if distrusted else 0):
            self._cover(turn)
        for ranked in self.columns.ranking[: terms.size()]:
            self._cover(ranked)

    @kernel
    def _cover(self, column: int) -> None:
        terms = self.terms
        if terms.kind(column) in (CURVE, PAIR) and terms.copy_of(column) == NO_ROOM:
            terms.claim(PAST, column)

    @kernel
    def _drop(self, slot: int) -> None:
        self.terms.free(slot)
        for fit in self.fits:
            fit[self.terms.n_features + slot] = 0.0
        for share in self.kinship.beliefs.means:
            share[self.terms.n_features + slot] = 0.0

    @kernel
    def _prune(self) -> None:
        """Only the weakest family goes: two that are alike each make the other look idle."""
        terms, weakest, least = self.terms, PASTS, _KEEPS
        for slot in range(terms.used):
            family = terms.families[slot]
            if family != PASTS and terms.leader(family) == slot:
                support = self.prior.support(self.beliefs, self.dispersion, terms, family)
                support += self.kinship.prior.support(
                    self.kinship.beliefs, self.dispersion, terms, family
                )
                if support < least:
                    weakest, least = family, support
        for slot in range(0 if weakest == PASTS else terms.used):
            if terms.belongs(slot, weakest):
                self._drop(slot)
                past = terms.copy_of(terms.n_features + slot)
                if past != NO_ROOM:
                    self._drop(past)

    @kernel
    def _search(self) -> int:
        design, search, size = self.design, self.search, self.terms.size()
        search.begin(self._reach(TERM))
        for arm in range(len(self.fits)):
            start = self._begin_arm(arm)
            while start < design.starts[arm + 1]:
                start = design.load(
                    arm, start, self.fits[arm, :size], self.gain(arm), self.relative
                )
                search.tally(design, self.curvatures[arm])
            if design.starts[arm + 1] - design.starts[arm] > 3:
                search.end_arm(self.signs[arm])
        found = search.adopt()
        for slot in range(self.terms.used if self.terms.count(PAST) else 0):
            self._cover(self.terms.n_features + slot)
        return found

    @kernel(inline=True)
    def _reach(self, variance: float) -> float:
        return variance * self.prior.noise / self.dispersion

    @kernel
    def _begin_arm(self, arm: int) -> int:
        if self.delays.decisions > self.observations - (self.sample.clock - self.delays.decisions):
            self.delays.weigh(arm)
        return int(self.design.starts[arm])

    @kernel
    def _settle(self, least: int) -> None:
        for step in range(_STEPS):
            if self._step() < SETTLED and step + 1 >= least:
                break

    @kernel
    def _step(self) -> float:
        size = self.terms.size()
        self.changes.begin(size, self._reach(CHANGE))
        for arm in range(len(self.fits)):
            self._expand(arm, size)
        return self.fit_quickly()

    @kernel(inline=True)
    def include(self, arm: int, x: Floats, outcome: float, weight: float) -> None:
        """Add a row to an arm's quadratic. `outcome` is its residual plus weight·logit."""
        curvature = self.curvatures[arm]
        for i in range(len(x)):
            add_scaled(curvature[i], weight * x[i], x, i + 1)
        add_scaled(self.sums[arm], outcome, x, len(x))
        self.tallies[arm, 0] += outcome * outcome
        self.tallies[arm, 1] += 1.0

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
    def _expand(self, arm: int, size: int) -> None:
        """An arm's quadratic around its fit; on the way, the signs of a change or a revival."""
        design, sample, fit = self.design, self.sample, self.fits[arm, :size]
        curvature, pull = self.curvatures[arm, :size], self.sums[arm, :size]
        fill(curvature, 0.0)
        fill(pull, 0.0)
        start, stop, squares, rows = self._begin_arm(arm), design.starts[arm + 1], 0.0, 0.0
        design.dispersion, recent = self.dispersion, stop - _RECENT
        since = sample.clocks[design.order[recent] if recent > start else slot_of(sample.oldest())]
        self.revivals.restart(arm, max(since, self.terms.changed_at))
        while start < stop:
            start = design.load(arm, start, fit, self.gain(arm), self.relative)
            design.accumulate(curvature, pull)
            effects = design.table[size]
            for row in range(design.count):
                squares += design.weights[row] * design.outcomes[row] ** 2
                rows += design.weights[row]
                effects[row] = design.logits[row]
            for column in range(size if arm else 0):
                add_scaled(effects, -self.fits[0, column], design.table[column], design.count)
            self.changes.tally(design)
            for row in range(design.count if start > recent else 0):
                slot = design.slots[row]
                if design.weights[row] == 1.0 and sample.clocks[slot] >= self.revivals.clocks[arm]:
                    outcome, mean = design.outcomes[row], sample.fitted[slot]
                    self.revivals.note(arm, sample.clocks[slot], outcome, mean, self.deviation())
        self.tallies[arm, 0], self.tallies[arm, 1], noise = squares, rows, curvature[0, 0]
        self._impute(arm)
        archived = self._add_archive(arm, size) if self.archive.count(arm) >= 1.0 else 0.0
        archived *= (curvature[0, 0] - noise) * self.dispersion
        self.changes.end_arm(self.signs[arm], self.columns.scales, archived)

    @kernel
    def _impute(self, arm: int) -> None:
        """Give the archive its values of the new terms: curves first, since pasts copy them."""
        terms, moments = self.terms, self.curvatures[arm]
        for turn in range(2 * terms.used):
            slot, pasts = turn % terms.used, turn >= terms.used
            if not terms.fresh[slot] or pasts != (terms.kinds[slot] == PAST):
                continue
            column, source, count = terms.n_features + slot, terms.sources[slot], moments[0, 0]
            intercept, slope = 0.0, 1.0
            if not pasts:
                mean = moments[source, 0] / max(count, 1e-300)
                spread = moments[source, source] - mean * moments[source, 0]
                along = moments[column, source] - mean * moments[column, 0]
                slope = along / spread if spread > 1e-6 * moments[source, source] else 0.0
                intercept = moments[column, 0] / max(count, 1e-300) - slope * mean
            self.archive.impute(arm, column, source, intercept, slope)

    @kernel
    def _add_archive(self, arm: int, size: int) -> float:
        """Returns the share of its rows that came since the last change."""
        archive, sample, silence, implied = self.archive, self.sample, 0.0, 0.0
        if archive.waiting[arm, 0] > 0.5:
            oldest = sample.times[slot_of(sample.oldest())]
            youngest = self.delays.bin(oldest) if sample.stride() == 1 else 0
            silence, implied = self.design.implied(self.delays.mean_weight(youngest))
        squares, gain = archive.gather(arm, size, silence, implied), self.gain(arm)
        intercept, slope, weight = self.relative / gain, 1.0 / gain, gain
        if self.binary:
            intercept, slope, weight = archive.linearise(self.fits[arm, :size])
        rows, total = archive.moments[0, 0], archive.totals[0]
        curvature, pull = self.curvatures[arm], self.sums[arm, :size]
        archive.expand(intercept, slope, weight, curvature, pull)
        self.tallies[arm, 0] += gain * gain * squares + self.relative * (rows - 2 * gain * total)
        self.tallies[arm, 1] += rows
        past = self.terms.copy_of(0)
        if past == NO_ROOM:
            return 1.0
        return float(max(1.0 - archive.moments[self.terms.n_features + past, 0] / rows, 0.0))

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
        for turn in range(2 if kinship.applies() else 0):
            if turn:
                self._fit_baseline(size)
                kinship.fit(self.messages, self.message_pulls, means[0, :size], self.dispersion)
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

    @kernel
    def _share(self, arm: int, size: int) -> None:
        """Take what has been added to an arm's kin's share out of its quadratic."""
        step, pull = self.vector[:size], self.pulls[arm]
        self.kinship.share(arm, step)
        add_scaled(step, -1.0, self.shares[arm], size)
        add_scaled(self.shares[arm], 1.0, step, size)
        before = dot(step, pull, size)
        subtract_product(pull, 1.0, self.curvatures[arm], step)
        self.squares[arm] -= before + dot(step, pull, size)

    @kernel
    def _limit_step(self, size: int) -> float:
        """A Newton step is trusted for about one unit of log-odds."""
        fits, previous, longest = self.fits, self.previous, 0.0
        for arm in range(len(fits)):
            length = 0.0
            for i in range(size):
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
