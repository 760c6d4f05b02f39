"""How much a past request tells of the hours ahead, by its hour of the day and day of the week."""

import math
from typing import ClassVar

import numpy as np

from almoner.compiled import Floats, Part, kernel
from almoner.compiled.arrays import fill

_DAY, _WEEK = 24, 168
# An hour and a weekday that are not ahead still count for this much, since samples are small.
_OTHER_HOURS, _OTHER_DAYS = 0.03, 0.15


class Seasons(Part):
    """A request's weight is the time ahead over the time behind, in its hour and in its weekday."""

    transient: ClassVar[bool] = True

    behind: Floats  # Per hour of the day, then per day of the week: its share of the time.
    ahead: Floats
    flat: bool

    def __init__(self) -> None:
        self.behind, self.ahead = np.zeros((2, _DAY + 7))

    @kernel
    def compare(self, since: float, now: float, hours: float) -> None:
        """Times are in hours since a Monday."""
        self.flat = not (since < now - 1.0 and hours < math.inf)
        if not self.flat:
            _cover(since, now, self.behind)
            _cover(now, now + max(hours, 0.01), self.ahead)

    @kernel(inline=True)
    def weight(self, time: float) -> float:
        if self.flat or math.isnan(time):
            return 1.0
        slot = math.floor(time) % _WEEK
        hour, day = slot % _DAY, _DAY + slot // _DAY
        by_hour = self.ahead[hour] / max(self.behind[hour], 0.5 / _DAY)
        by_day = self.ahead[day] / max(self.behind[day], 0.5 / 7)
        return float((by_hour + _OTHER_HOURS) * (by_day + _OTHER_DAYS))


@kernel
def _cover(start: float, end: float, shares: Floats) -> None:
    weeks = math.floor((end - start) / _WEEK)
    fill(shares[:_DAY], weeks * 7 / (end - start))
    fill(shares[_DAY:], weeks * _DAY / (end - start))
    rest = start + weeks * _WEEK
    for hour in range(math.floor(rest), math.ceil(end)):
        share = (min(hour + 1.0, end) - max(float(hour), rest)) / (end - start)
        shares[hour % _DAY] += share
        shares[_DAY + hour % _WEEK // _DAY] += share
