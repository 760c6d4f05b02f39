"""Each arm's log-likelihood as a quadratic, from the sample and the archive."""

import math
from typing import Final

import numpy as np

from almoner.compiled import Floats, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, fill
from almoner.models.adaptive.archive import Archive
from almoner.models.adaptive.changes import Changes
from almoner.models.adaptive.columns import Columns
from almoner.models.adaptive.delays import Delays
from almoner.models.adaptive.design import Design
from almoner.models.adaptive.levels import Levels
from almoner.models.adaptive.priors import CHANGE, Priors
from almoner.models.adaptive.revivals import Revivals
from almoner.models.adaptive.sample import Sample, slot_of
from almoner.models.adaptive.terms import NO_ROOM, PAST, Terms
from almoner.models.hierarchy import FARTHEST, Hierarchy

# Each arm's odds of a revival are worked out again from this many of its latest rows.
_RECENT = 128


class Likelihood(Hierarchy):
    """The data of the adaptive model, as its fit needs them."""

    prior: Priors
    relative: Final[bool]  # Whether an outcome is learned as a multiple of its arm's mean, less 1.
    latest: Sample
    archive: Archive
    delays: Delays
    levels: Levels
    terms: Terms
    columns: Columns
    revivals: Revivals
    design: Design
    changes: Changes
    fits: Floats  # Per arm: its whole coefficients.
    signs: Floats
    totals: Floats  # Per arm: the sum of its outcomes.
    limit: float = FARTHEST
    curvatures: Floats  # With the next two: the last expansion, and all rows since.
    sums: Floats
    tallies: Floats  # Per arm: Σ weight·outcome², and Σ weight.
    row: Scratch
    line: Scratch  # The same, as a table of one row.

    def __init__(self, prior: Priors, usual: tuple[float, float] | None, relative: bool) -> None:
        super().__init__(prior, usual)
        (n_arms, size), n_features = prior.variances.shape, prior.n_features
        self.relative, self.latest = relative, Sample(n_features)
        self.archive, self.delays = Archive(n_arms, size), Delays(n_arms)
        self.terms, self.columns = Terms(n_features, size - n_features), Columns(size)
        self.levels = Levels()
        self.design = Design(self.latest, self.terms, self.delays, self.levels, self.binary)
        self.changes, self.revivals = Changes(self.latest, size, n_arms), Revivals(n_arms)
        self.fits, self.sums = np.zeros((2, n_arms, size))
        self.signs, self.totals = np.ones(n_arms), np.zeros(n_arms)
        self.tallies, self.row, self.line = (
            np.zeros((n_arms, 2)),
            np.zeros(size),
            np.zeros((size, 1)),
        )

    def read_silence(self, wait: float, reward: float) -> None:
        self.delays.wait, self.delays.quiet = wait, (reward - self.middle) / self.span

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
    def lay_slot(self, slot: int) -> int:
        copy(self.latest.x[slot], self.row)
        past = self.latest.clocks[slot] < self.terms.changed_at
        return self.lay(self.row[: self.terms.n_features], past)

    @kernel
    def match_archive(self, arm: int, clock: int) -> None:
        """After `lay`: a row that is older than a term gets the value imputed to such rows.

        Its true value would be at odds with sums that never held it.
        """
        terms, row = self.terms, self.row
        for turn in range(2 * terms.used):
            slot, pasts = turn % terms.used, turn >= terms.used
            if terms.born[slot] > clock and pasts == (terms.kinds[slot] == PAST):
                line = self.archive.imputed[arm, terms.n_features + slot]
                row[terms.n_features + slot] = line[0] + line[1] * row[terms.sources[slot]]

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
    def expand(self) -> None:
        """Go through every row again, around the present fit."""
        self.design.silences = 0.0
        self.changes.begin(self.terms.size(), self._reach(CHANGE))
        for arm in range(len(self.fits)):
            self._expand(arm, self.terms.size())

    @kernel(inline=True)
    def _reach(self, variance: float) -> float:
        return variance * self.prior.noise / self.dispersion

    @kernel
    def _begin_arm(self, arm: int) -> int:
        if self.latest.clock > self.observations:
            self.delays.weigh(arm)
        return int(self.design.starts[arm])

    @kernel
    def _expand(self, arm: int, size: int) -> None:
        """An arm's quadratic around its fit; on the way, the signs of a change or a revival."""
        design, sample, fit = self.design, self.latest, self.fits[arm, :size]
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
                clock, weight = sample.clocks[slot], design.weights[row]
                if clock >= self.revivals.clocks[arm]:
                    outcome, mean = design.outcomes[row], sample.fitted[slot]
                    self.revivals.note(arm, clock, outcome, mean, self.deviation(), weight)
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
            intercept, slope, terms.born[slot] = 0.0, 1.0, self.latest.clock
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
        archive, sample, silence, implied = self.archive, self.latest, 0.0, 0.0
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
