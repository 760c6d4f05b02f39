"""What a request is told of the time ahead and of its limits, laid out as `budget.outlook` says."""

import math
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from almoner.budget.outlook import (
    COMING,
    COUNTED,
    DEMANDING,
    KNOWN,
    LEAST,
    LIMIT_HOURS,
    MOST,
    ROOM,
    SHORT,
)
from almoner.budget.pacer import Books
from almoner.campaign.file.spec import Every, Spec
from almoner.campaign.file.times import PERIODS
from almoner.campaign.limits.meter import Meter, Place
from almoner.campaign.limits.tally import EXACT, Tallies, Tally, exact
from almoner.campaign.schedule.calendar import Calendar
from almoner.campaign.schedule.stream import Plan
from almoner.campaign.schedule.traffic import Traffic

# A floor is to be met with this share of its period's requests to spare, while money is left.
_SPARE = 0.05
# A key's share of the traffic is taken over at least this share of the traffic to come, while it
# has made no more requests than one visit might.
_PATIENCE, _BURST = 0.05, 5
# A cap keeps the fallback's cost for so many standard deviations more requests than are expected.
_DEVIATIONS = 3.0
# A rolling cap is used at this share of its steady pace when it is full, and by so much more when
# it is empty; it settles at 97%. A rolling floor is used at this multiple of its own.
_FULL, _EMPTY, _AMPLE = 0.9, 2.0, 1.15
# A short cap is expected to be used this fully. Where it alone binds, its budget is not paced.
_NEARLY, _HEEDLESS = 0.97, 1e6

_FREE = [0.0] * (LIMIT_HOURS + 1)
_FREE[ROOM] = _FREE[MOST] = _FREE[LIMIT_HOURS] = math.inf


class Ahead(NamedTuple):
    """Until the end of a period, a window or the campaign."""

    requests: float
    hours: float


class Outlook:
    """The forecasts of one moment, each made once. `queued` rows of a file wait, or none."""

    def __init__(
        self,
        spec: Spec,
        calendar: Calendar,
        traffic: Traffic,
        books: Books,
        now: float,
        queued: int,
    ) -> None:
        self._spec, self._calendar, self._traffic, self._books = spec, calendar, traffic, books
        self.now, self._queued, self._made = now, queued, books.rounds
        self._from = max(now, spec.start.timestamp()) if spec.start else now
        self._end = spec.end.timestamp() if spec.end else math.inf
        self._hour, self._plan = calendar.hour(self._from), None
        if spec.horizon is not None and self._from < self._end < math.inf:
            self._plan = Plan(spec.horizon - books.rounds, (self._end - self._from) / 3600)
        self._known: dict[float, Ahead] = {}

    def ahead(self, every: Every | None, window: float = math.inf) -> Ahead:
        until = self._calendar.period(self.now, every).end if every else self.now + window
        # A window goes on rolling to the end. A period that comes after the end is paced as usual.
        if window == math.inf and (self.now < self._end or not every):
            until = min(until, self._end)
        if until not in self._known:
            self._known[until] = self._forecast(until)
        requests, hours = self._known[until]
        if window == math.inf:
            requests -= self._books.rounds - self._made
        return Ahead(max(requests, 1.0), hours)

    def renewal(self, every: Every | None) -> datetime | None:
        return self._calendar.local(self._calendar.period(self.now, every).end) if every else None

    def head(self, timed: bool, budgets: list[Every | None]) -> list[float]:
        """All that is the same for every row of a file."""
        terms = [self._calendar.hour(self.now) if timed else math.nan]
        terms.append(self._made + self._queued if self._queued else 0.0)
        for every in budgets:
            requests, hours = self.ahead(every)
            terms += self._books.rounds + requests, hours, 0.0
        return terms

    def under(
        self,
        meter: Meter,
        place: Place | None,
        tallies: Tallies,
        began: float,
        returning: float = 0.0,
    ) -> list[float]:
        """A request's terms under one limit, which has held since `began`.

        `returning` is the share of requests whose key has come before.
        """
        if place is None:
            return _FREE
        limit, nearby, terms = meter.limit, [tallies[name] for name in place.nearby], _FREE.copy()
        overall, hours = self.ahead(limit.every, meter.window)
        rounds = self._books.rounds + 1
        past = rounds - min((tally.since for tally in nearby if tally.since), default=rounds)
        share = ample = self._books.served_share
        if limit.per:
            requests = sum(tally.requests for tally in nearby)
            patient = past + _PATIENCE * overall / (1 + (requests / _BURST) ** 2)
            # A floor counts on a key only once it has returned. A cap allows for what others do.
            share *= min(max(requests - 1, 0) / patient, 1.0)
            usual = returning / max(1 - returning, 1e-9) / overall
            ample = max(share, min(usual, (requests + 1) / patient, 1.0))
            terms[KNOWN] = requests > 0
        own = sum(tally.requests for tally in nearby) / (past + 1) if limit.where else 1.0
        terms[COUNTED], terms[LIMIT_HOURS] = place.counted, math.inf if limit.per else hours
        if meter.cap is not None:
            left = EXACT.subtract(meter.cap, EXACT.add(*meter.used(nearby, self.now)))
            room = float(left)
            terms[ROOM] = room if exact(room) <= left else math.nextafter(room, -math.inf)
            room = max(room + self._unspent(meter, nearby), 0.0)
            usable = _FULL * float(meter.cap) + _EMPTY * room if limit.within else room
            terms[MOST] = usable / max(ample * overall, 1e-9)
            coming = ample * overall if limit.per else own * (overall - 1)
            coming *= _SPARE if limit.within else 1.0  # A window's room comes back as it rolls.
            terms[DEMANDING] = coming + _DEVIATIONS * math.sqrt(coming)
        if meter.floor:
            spent, held = meter.lasting(nearby, self.now)
            short = float(EXACT.subtract(meter.floor, spent)) - float(held) * self._due(meter)
            coming = overall - _SPARE * (overall + past)
            if limit.within:  # Only the first window leaves time.
                coming = overall * (1 - _SPARE - (self.now - began) / meter.window)
            terms[SHORT], terms[COMING] = max(short, 0.0), share * max(coming, 0.0)
            terms[LEAST] = terms[SHORT] / max(terms[COMING], 1.0)
            if limit.within and share:
                terms[LEAST] = max(terms[LEAST], _AMPLE * float(meter.floor) / (share * overall))
        return terms

    def haste(self, meter: Meter, room: float, every: Every | None) -> float:
        """For a budget that renews `every` period, under a shorter cap with this `room` left.

        By water-filling: its rate r per request is that at which Σ min(r·requests, cap) over the
        cap's periods spends all that is left. The next week's periods stand for the later ones.
        """
        assert meter.budget is not None
        totals, (requests, hours) = self._books.totals, self.ahead(every)
        left = totals.constraints.caps.item(meter.budget) - totals.spent.high.item(meter.budget)
        left -= totals.expected.item(meter.budget)
        first, cap = self.ahead(meter.limit.every), _NEARLY * (meter.limit.at_most or 0.0)
        length = 12 * sum(PERIODS[meter.limit.every or "day"])
        count, start = max(hours - first.hours, 0.0) / length, self._hour + first.hours
        periods = [(max(room, 0.0), first.requests)]
        ends = [self._expected(start + i * length) for i in range(min(math.ceil(count), 7) + 1)]
        for index, (before, after) in enumerate(pairwise(ends)):
            times = count // 7 + min(max(count % 7 - index, 0.0), 1.0)
            periods.append((times * cap, times * max(after - before, 1e-9)))
        even, free = left / requests, sum(coming for _, coming in periods)
        for most, coming in sorted(periods, key=lambda period: period[0] / (period[1] or 1.0)):
            if left <= 0 or most * free >= left * coming:
                return max(left / free / even - 1.0, 0.0) if left > 0 else 0.0
            left, free = left - most, free - coming
        return _HEEDLESS

    @cached_property
    def _expected(self) -> Callable[[float], float]:
        return self._traffic.forecast(self._hour, self._queued, self._plan)

    def _forecast(self, until: float) -> Ahead:
        if until == math.inf:
            # With nothing to go by, a limit for all time is not paced.
            left = self._spec.planned - self._made
            return Ahead(max(left, self._queued), math.inf)
        hour = self._calendar.hour(until)
        requests = self._expected(hour)
        return Ahead(requests + (not self._queued), max(hour - self._hour, 0.0))

    def _due(self, meter: Meter) -> float:
        """The share of what is held that is expected to be paid."""
        totals, budget = self._books.totals, meter.budget
        if budget is None or not totals.pending[budget]:
            return 1.0
        return float(totals.expected[budget] / totals.pending[budget])

    def _unspent(self, meter: Meter, nearby: list[Tally]) -> float:
        due = self._due(meter)
        return 0.0 if due == 1.0 else (1.0 - due) * float(meter.used(nearby, self.now)[1])
