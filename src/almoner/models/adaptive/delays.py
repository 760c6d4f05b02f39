"""How long outcomes take to come, and so what it means that one has not."""

import math

import numpy as np

from almoner.compiled import Floats, Part, Scratch, kernel
from almoner.compiled.part import Derived

# Ages in seconds, in bins that grow by √2, up to four years.
_EDGES = np.concatenate([[0.0], 2.0 ** (np.arange(55) / 2)])
_MARKS = 256
# The oldest ages have been reached by few decisions. This many more steady their rates.
_STEADYING = 10.0
_QUIET, _EVENT = range(2)


class Delays(Part):
    """A waiting decision of age s has the likelihood p·S₁(s) + (1 − p)·S₀(s) (Chapelle 2014).

    S₁ and S₀ are the shares still unreported of events and of quiet outcomes, which are those that
    silence ends in. Its score is that of a quiet outcome with the weight (S₀ − S₁)(1 − p) over that
    likelihood. Each arm's S comes from its own reports, by age, over the decisions that old.
    """

    wait: Derived[float] = math.inf
    quiet: Derived[float] = math.nan  # NaN if silence ends in no outcome that is known.
    reports: Floats  # Per arm, kind of outcome and bin.
    quiets: int
    events: int
    expiries: int
    times: Floats  # A mark after every `stride` decisions, and one at the last.
    cohorts: Floats  # Per mark and arm: the decisions up to it.
    decisions: int
    stride: int = 1
    now: float  # Of the last report.
    weights: Scratch  # Per bin. A negative one is the weight of an event.
    waiting: Scratch
    shares: Scratch

    def __init__(self, n_arms: int) -> None:
        self.reports = np.zeros((n_arms, 2, len(_EDGES)))
        self.times, self.cohorts = np.zeros(_MARKS), np.zeros((_MARKS, n_arms))
        self.weights, self.waiting = np.zeros((2, len(_EDGES)))
        self.shares = np.zeros((2, len(_EDGES)))

    @kernel
    def note_decision(self, arm: int, time: float) -> None:
        times, cohorts = self.times, self.cohorts
        if self.decisions == _MARKS * self.stride:
            self.stride *= 2
            for mark in range(_MARKS // 2):
                times[mark] = times[2 * mark + 1]
                for other in range(cohorts.shape[1]):
                    cohorts[mark, other] = cohorts[2 * mark + 1, other]
        mark = self.decisions // self.stride
        if mark > 0 and self.decisions == mark * self.stride:
            for other in range(cohorts.shape[1]):
                cohorts[mark, other] = cohorts[mark - 1, other]
        times[mark] = time
        cohorts[mark, arm] += 1.0
        self.decisions += 1

    @kernel
    def note_outcome(self, arm: int, decided_at: float, now: float, outcome: float) -> None:
        self.now = now
        if now - decided_at >= self.wait:
            self.expiries += 1
            return
        event = outcome != self.quiet
        self.events += event
        self.quiets += not event
        self.reports[arm, int(event), self.bin(decided_at)] += 1.0

    @kernel(inline=True)
    def bin(self, decided_at: float) -> int:
        age = self.now - decided_at
        return min(1 + int(2.0 * math.log2(age)), len(_EDGES) - 1) if age >= 1.0 else 0

    @kernel
    def weigh(self, arm: int) -> None:
        """Set `weights`, and the decisions that are expected to be `waiting`, for each age."""
        shares, reports, quiets, events = self.shares, self.reports[arm], 0.0, 0.0
        reached = self._older(arm, 0.0)
        for bin in range(len(_EDGES)):
            count = max(reached, reports[_QUIET, bin] + reports[_EVENT, bin], _STEADYING)
            quiets += reports[_QUIET, bin] / count
            events += reports[_EVENT, bin] / count
            shares[_QUIET, bin], shares[_EVENT, bin] = quiets, events
            further = self._older(arm, _EDGES[bin + 1]) if bin + 1 < len(_EDGES) else 0.0
            self.waiting[bin] = max(reached - further, 0.0) * max(1.0 - quiets - events, 0.0)
            reached = further
        known = min(quiets + events, 1.0) if self._silence_is_quiet() else 1.0
        rate = known * events / max(quiets + events, 1e-12)
        for bin in range(len(_EDGES)):
            # The shares of all decisions that are events yet to come, and quiet ones.
            coming = max(rate - shares[_EVENT, bin], 0.0)
            staying = max(1.0 - rate - shares[_QUIET, bin], 0.0)
            lean = rate - (coming + 0.02 * rate) / (coming + staying + 0.02)
            if math.isnan(self.quiet) or not 0.0 < rate < 1.0:
                self.weights[bin] = 0.0
            else:
                self.weights[bin] = lean / rate if lean > 0.0 else lean / (1.0 - rate)

    @kernel
    def mean_weight(self, youngest: int) -> float:
        """After `weigh`: over the waiting decisions in that bin and older ones."""
        total, count = 0.0, 1e-12
        for bin in range(youngest, len(_EDGES)):
            total += self.waiting[bin] * self.weights[bin]
            count += self.waiting[bin]
        return total / count

    @kernel(inline=True)
    def _silence_is_quiet(self) -> bool:
        """Else what has not been reported is taken to be like what has."""
        if self.wait < math.inf:
            return self.expiries > 0 or 2 * self.quiets < self.events
        return self.quiets == 0

    @kernel
    def _older(self, arm: int, age: float) -> float:
        """How many of an arm's decisions are at least this old."""
        times, cutoff, last = self.times, self.now - age, (self.decisions - 1) // self.stride
        mark = last
        while mark >= 0 and age > 0.0 and times[mark] > cutoff:
            mark -= 1
        if mark < 0:
            return 0.0
        count = self.cohorts[mark, arm]
        if mark < last:
            share = (cutoff - times[mark]) / (times[mark + 1] - times[mark])
            count += share * (self.cohorts[mark + 1, arm] - count)
        return float(count)
