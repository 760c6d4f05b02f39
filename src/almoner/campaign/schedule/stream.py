"""The forecast of requests that come one at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from almoner.compiled import Flags, Floats, Ints

DAY, WEEK = 24, 168
# In hours of activity: how many are kept, and the half-lives of their shape and of their level.
_MEMORY, _SHAPE_LIFE, _LEVEL_LIFE = 8 * WEEK, 2 * WEEK, 4 * DAY
# A longer silence is a pause, unless it is a weekly habit.
_PAUSE, _HABIT = 84, 8 * DAY
# What comes before a silence this long was a trial, if it is so few requests, or this many times
# fewer than the next day brings.
_LULL, _TRIAL, _LAUNCH = 6, 5, 3
# Imagined requests that pull an hour, a weekday, and one weekday's hour towards the usual.
_HOUR_PRIOR, _DAY_PRIOR, _SLOT_PRIOR = 1.0, 5.0, 30.0
# An hour with this many times the mean traffic is a lump. Its requests use up this much of it.
_LUMP, _USED = 6.0, 0.95
# A plan counts for as much as this share of its duration, observed.
_TRUST = 0.02
# With no plan and no history, the first request is taken to stand for this many hours.
_FIRST_GUESS = 1 / 6


class Plan(NamedTuple):
    """So many more decisions are planned, in so many hours."""

    decisions: float
    hours: float


class _Fit(NamedTuple):
    """Exposure is time weighted by the shape, so requests over exposure is a level."""

    shape: list[float]  # Per hour of the week, and then its running sum.
    running: list[float]
    requests: float = 0.0  # With the older ones fading, like the next.
    exposure: float = 0.0
    requests_today: float = 0.0
    exposure_today: float = 0.0
    total: float = 0.0
    hours: float = 0.0
    resumed: bool = True  # Whether the present hour follows a pause, or nothing.


_BLANK = _Fit([1.0] * WEEK, [float(hour) for hour in range(WEEK + 1)])


class Stream:
    """A Poisson process whose rate is a level times a shape over the week.

    The shape is an hour-of-day factor times a weekday factor, fitted by proportional scaling
    (Deming and Stephan 1940), and each hour of the week may depart from that as far as its own
    counts show. Today's surprise is taken to last until midnight. Pauses, trials and hours that
    lie in the future are left out. Times are local hours since a Monday.
    """

    def __init__(self, table: Floats | None = None) -> None:
        # A row per busy hour, the oldest first: how many came, and when the first did.
        self.table = np.zeros((0, 2)) if table is None else table.copy()
        self._row, self._fitted, self._fit = -1, -math.inf, _BLANK

    def note(self, now: float) -> None:
        hour = math.floor(now)
        if hour != self._fitted or self._row < 0:
            if (row := self._find(hour)) < 0:
                self.table = np.vstack([self.table[1 - _MEMORY :], [0.0, now]])
                row = len(self.table) - 1
            self._row, self._fitted = row, hour if hour == self._fitted else -math.inf
        self.table[self._row, 0] += 1

    def forecast(self, now: float, plan: Plan | None, asking: bool) -> Callable[[float], float]:
        """The requests from `now` until any time. With `asking`, one has just come."""
        hour = math.floor(now)
        if hour != self._fitted:
            self._fitted, self._fit, self._row = hour, self._refit(hour), self._find(hour)
        seen, first = self.table[self._row].tolist() if self._row >= 0 else (0.0, now)
        fit = _BLANK if seen >= _LAUNCH * self._fit.total + _TRIAL else self._fit
        elapsed = max(now - (first if fit.resumed else hour), 0.0)
        own = fit.shape[hour % WEEK]
        exposed, gone = own * elapsed, own * (now - hour)
        if fit.hours >= DAY / 2 and fit.requests:
            # Requests that come in a lump use up their hour, however early or late in it they come.
            used = min(seen * fit.exposure / fit.requests, own)
            exposed = used if own > _LUMP else max(exposed, used)
            gone = _USED * used if own > _LUMP else max(gone, _USED * used)
        requests, exposure = fit.requests + seen, fit.exposure + exposed
        if plan is not None:
            trust = _TRUST * 0.5 ** (fit.hours / _LEVEL_LIFE)  # It fades as the first hours do.
            requests += trust * max(plan.decisions + fit.total + seen, 1.0)
            exposure += trust * (fit.hours + elapsed + plan.hours)
        elif not fit.hours:
            # A clock that stands still marks days, not moments.
            requests += asking
            exposure += DAY if seen and not elapsed else _FIRST_GUESS
        level = requests / max(exposure, 1e-9)
        steadying = 10.0 + 0.05 * DAY * level
        surprise = (fit.requests_today + seen + steadying) / (
            level * (fit.exposure_today + exposed) + steadying
        )
        start = _running(fit, hour) + gone
        today = _running(fit, (hour // DAY + 1) * DAY) - start if fit.hours >= DAY / 2 else 0.0

        def expected(until: float) -> float:
            ahead = max(_running(fit, until) - start, 0.0)
            return level * (ahead + (surprise - 1.0) * min(max(today, 0.0), ahead))

        return expected

    def _find(self, hour: int) -> int:
        return int(np.flatnonzero(np.floor(self.table[:, 1]) == hour).max(initial=-1))

    def _refit(self, present: int) -> _Fit:
        past = self.table[self.table[:, 1] < present]
        if not len(past):
            return _BLANK
        counts, firsts = past[np.argsort(past[:, 1], kind="stable")].T
        starts = np.floor(firsts)
        gaps = np.diff(starts, append=present).astype(np.int64)
        launch = _launch(starts, counts, gaps)
        if launch == len(starts):
            return _BLANK
        starts, counts, firsts, gaps = (v[launch:] for v in (starts, counts, firsts, gaps))
        paused = _pauses(starts, gaps)
        lengths = np.where(paused, 1, gaps)
        places = np.cumsum(lengths) - lengths
        hours = np.repeat(starts.astype(np.int64) - places, lengths) + np.arange(lengths.sum())
        requests, exposure = np.zeros(len(hours)), np.ones(len(hours))
        requests[places] = counts
        opening = np.append(True, paused[:-1])
        exposure[places[opening]] = np.maximum(starts + 1 - firsts, 0.1)[opening]
        total, observed = float(counts.sum()), float(exposure.sum())
        hours, requests, exposure = hours[-_MEMORY:], requests[-_MEMORY:], exposure[-_MEMORY:]
        ages = np.arange(len(hours))[::-1]
        shape = _shape(hours, requests, exposure, 0.5 ** (ages / _SHAPE_LIFE))
        exposure, fading = exposure * shape[hours % WEEK], 0.5 ** (ages / _LEVEL_LIFE)
        today = hours // DAY == present // DAY
        (n, x), (n_today, x_today) = ((w @ requests, w @ exposure) for w in (fading, today))
        running = np.append(0.0, shape.cumsum()).tolist()
        sums = float(n), float(x), float(n_today), float(x_today)
        return _Fit(shape.tolist(), running, *sums, total, observed, bool(paused[-1]))


def _running(fit: _Fit, time: float) -> float:
    weeks, slot = divmod(hour := math.floor(time), WEEK)
    return weeks * fit.running[WEEK] + fit.running[slot] + (time - hour) * fit.shape[slot]


def _launch(starts: Floats, counts: Floats, gaps: Ints) -> int:
    """How many of the first busy hours were trials."""
    before = counts.cumsum()
    next_day = before[np.searchsorted(starts, starts + gaps + DAY) - 1] - before
    trials = (gaps > _LULL) & ((before <= _TRIAL) | (_LAUNCH * before <= next_day))
    return int(np.flatnonzero(trials).max(initial=-1)) + 1


def _pauses(starts: Floats, gaps: Ints) -> Flags:
    paused = gaps > _PAUSE
    weekly = np.flatnonzero(paused & (gaps <= _HABIT))
    close = np.diff(starts[weekly]) <= _HABIT
    paused[weekly[1:][close]] = paused[weekly[:-1][close]] = False
    return paused


def _shape(hours: Ints, requests: Floats, exposure: Floats, weights: Floats) -> Floats:
    slots, days = hours % WEEK, (np.diff(hours // DAY, prepend=hours[0] // DAY) > 0).cumsum()
    times = slots % DAY

    def ratios(cells: Ints, size: int, expected: Floats, prior: float) -> Floats:
        found, usual = (np.bincount(cells, weights * v, size) for v in (requests, expected))
        return (found + prior) / (usual + prior)

    by_hour = np.ones(DAY)
    for _ in range(3):
        levels = ratios(days, 0, exposure * by_hour[times], 1e-9)[days]
        by_hour = ratios(times, DAY, exposure * levels, _HOUR_PRIOR)
    exposure = exposure * by_hour[times]
    mean = float(weights @ requests / (weights @ exposure))
    by_day = ratios(slots // DAY, 7, exposure * mean, _DAY_PRIOR + mean)
    shape = np.outer(by_day, by_hour).ravel() * ratios(slots, WEEK, exposure * levels, _SLOT_PRIOR)
    return shape / shape.mean()  # type: ignore[no-any-return]
