"""How many requests are still to come: one at a time, and in files."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from statistics import median_high, median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from almoner.campaign.schedule.stream import DAY, Plan, Stream

# How many days with files are kept, and how many of the latest tell their usual size.
_KEPT, _TELLING = 28, 5
# A day's files were a trial if another day brings this many times as many.
_TRIAL = 20
_WEEK = 7


class Traffic:
    """Files are expected to go on at their usual size and spacing: weekly, until a second has come.

    Times are local hours since a Monday.
    """

    def __init__(self) -> None:
        self._stream = Stream()
        self._days: dict[int, list[float]] = {}  # The rows and the files of each.
        self._unfinished = False  # Whether more of the last file is to come.

    def note(self, now: float, queued: float | None) -> None:
        """Count a request: by itself, or from a file in which `queued` more follow."""
        if queued is None:
            self._stream.note(now)
            return
        counts = self._days.setdefault(int(now // DAY), [0.0, 0.0])
        counts[0] += 1
        counts[1] += not (self._unfinished and counts[1])
        self._unfinished = queued > 0
        if len(self._days) > _KEPT:
            del self._days[next(iter(self._days))]

    def forecast(self, now: float, queued: int, plan: Plan | None) -> Callable[[float], float]:
        """The requests from `now` until any time, the `queued` rows of a file among them."""
        if not (self._days or queued):
            return self._stream.forecast(now, plan, True)
        today = int(now // DAY)
        days = {day: counts for day, counts in sorted(self._days.items()) if day <= today}
        if queued:
            rows, files = days.get(today, (0.0, 0.0))
            days[today] = [rows + queued, files + (not (self._unfinished and files))]
        single = self._stream.forecast(now, None, not queued) if len(self._stream.table) else None
        usual = max([single(now + DAY) if single else 0.0, *(rows for rows, _ in days.values())])
        days = {day: counts for day, counts in days.items() if counts[0] * _TRIAL > usual}

        def expected(until: float) -> float:
            if until <= now:
                return float(queued)
            singly = single(until) if single else 0.0
            if plan is not None and len(days) < 2:
                planned = (plan.decisions - queued) * min((until - now) / plan.hours, 1.0)
                return queued + max(singly, planned)
            return queued + singly + (_more_files(days, today, until) if days else 0.0)

        if days or not single:
            return expected
        alone = self._stream.forecast(now, plan, not queued)  # Every file was a trial.
        return lambda until: queued + alone(until)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        files = np.array([[day, *counts] for day, counts in self._days.items()], np.float64)
        arrays = {
            "hours": self._stream.table.copy(),
            "files": files,
            "open": np.array([self._unfinished]),
        }
        return {f"traffic.{name}": array for name, array in arrays.items()}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        self._stream = Stream(snapshot["traffic.hours"])
        self._days = {int(day): counts for day, *counts in snapshot["traffic.files"].tolist()}
        self._unfinished = bool(snapshot["traffic.open"][0])


def _more_files(days: dict[int, list[float]], today: int, until: float) -> float:
    """The rows of the files that are due after those of `days`."""
    dates, last_day = list(days), math.ceil(until / DAY) - 1
    finished = [days[day] for day in dates if day < today][-_TELLING:] or [days[today]]
    rows, files = (median_high(column) for column in zip(*finished, strict=True))
    gap = median_low([b - a for a, b in pairwise(dates[-_TELLING - 1 :])] or [_WEEK])
    if today - dates[-1] > 3 * max(gap, _WEEK):
        return 0.0
    more = max(files - days[today][1], 0.0) / files if today in days else 0.0
    if gap < _WEEK - 2 and dates[-1] - dates[0] >= _WEEK:
        weekdays = {day % _WEEK for day in dates if day > dates[-1] - 2 * _WEEK}
        first = max(dates[-1] + 1, today)
        more += sum((last_day - d) // _WEEK - (first - 1 - d) // _WEEK for d in weekdays)
    else:
        # A monthly file that slips by a day or two is still the next month's.
        more += max((last_day - gap // 10 - max(dates[-1], today - gap)) // gap, 0)
    return float(more * rows)
