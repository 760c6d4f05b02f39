"""Days, weeks, months, quarters and years in a time zone."""

import math
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from almoner.campaign.file.spec import Every

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# 1970 began this many hours after a Monday did.
_SINCE_MONDAY = 72
_QUARTER_HOUR = 900  # Clocks change on one.


class Period(NamedTuple):
    """It runs from `start` up to `end`, in seconds. Its `number` is that of its first day."""

    number: int
    start: float
    end: float


class Calendar:
    def __init__(self, zone: str | None) -> None:
        self._zone = ZoneInfo(zone) if zone else UTC
        self._latest: dict[Every, Period] = {}

    def period(self, at: float, every: Every) -> Period:
        period = self._latest.get(every)
        if period is None or not period.start <= at < period.end:
            first, following = _bounds(self.local(math.floor(at)).date(), every)
            start, end = (datetime.combine(d, time(), self._zone) for d in (first, following))
            period = Period(first.toordinal(), start.timestamp(), end.timestamp())
            self._latest[every] = period
        return period

    def hour(self, at: float) -> float:
        """What the wall clock shows, in hours since a Monday began."""
        return (at + _offset(self._zone, at // _QUARTER_HOUR)) / 3600 + _SINCE_MONDAY

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self._zone)


@lru_cache(64)
def _offset(zone: tzinfo, quarter: float) -> float:
    moment = datetime.fromtimestamp(quarter * _QUARTER_HOUR, zone)
    return (moment.utcoffset() or timedelta()).total_seconds()


def _bounds(day: date, every: Every) -> tuple[date, date]:
    if every == "day":
        return day, day + timedelta(1)
    if every == "week":
        return day - timedelta(day.weekday()), day + timedelta(7 - day.weekday())
    month = (12 * day.year + day.month - 1) // _MONTHS[every] * _MONTHS[every]
    first, following = (date(m // 12, m % 12 + 1, 1) for m in (month, month + _MONTHS[every]))
    return first, following
