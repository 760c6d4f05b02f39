"""One limit: whom it counts, under which names, and how much they have used."""

import hashlib
import math
from array import array
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from almoner.campaign.features.records import Labels
from almoner.campaign.file.spec import Limit, Spec
from almoner.campaign.ledger.events import Event
from almoner.campaign.ledger.ids import id_key
from almoner.campaign.limits.tally import EXACT, NOTHING, ZERO, Tallies, Tally, exact, fullest, used
from almoner.campaign.schedule.calendar import Calendar

_ONE = Decimal(1)
# A rolling floor stops counting on a use when this share of its time in the window is left.
_LEAVING = 0.05


class Place(NamedTuple):
    """The names of the tallies that bear on one decision."""

    counted: bool
    key: str
    nearby: list[str]  # Its own and, for a window, those of the stretches before and after.
    overall: list[str]  # Those of all keys, in its own stretch and in any after.


class Meter:
    """A tally's name is made of what the limit counts, the stretch of time, and the key.

    Bounds are no part of it, so they may change while the tallies stand. A rolling window's
    stretches are as long as itself.
    """

    def __init__(self, limit: Limit, spec: Spec, calendar: Calendar) -> None:
        self.limit, self._calendar = limit, calendar
        self.window = limit.within.duration if limit.within else math.inf
        self.budget = list(spec.budgets).index(limit.budget) if limit.budget else None
        self.arms = [name in (limit.arms or spec.arms) for name in spec.arms]
        self.cap, self.floor = (
            None if b is None else exact(b) for b in (limit.at_most, limit.at_least)
        )
        self._where = [(field, Labels(values)) for field, values in limit.where.items()]
        counts = replace(limit, at_most=None, at_least=None, within=None)
        identity = [
            counts,
            str(self.window),
            limit.every and spec.timezone,
            limit.per and limit.at_least,
        ]
        digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted"))
        self.name = digest.hexdigest()[:12]

    def place(self, keys: Mapping[str, str | None], at: float) -> Place | None:
        """None if the request has no tally here. A limit for everyone always gives its own."""
        counted = all(labels.read(keys.get(field)) >= 0 for field, labels in self._where)
        if not self.limit.per:
            return self.place_of("", at, counted)
        key = keys.get(self.limit.per)
        return self.place_of(id_key(key), at, True) if counted and key else None

    def place_of(self, key: str, at: float, counted: bool) -> Place:
        if self.limit.within:
            stretch = math.floor(at / self.window)
            stems = [f"{self.name}:{stretch + step}:" for step in (0, -1, 1)]
        else:
            stretch = self._calendar.period(at, self.limit.every).number if self.limit.every else 0
            stems = [f"{self.name}:{stretch}:"]
        return Place(counted, key, [stem + key for stem in stems], stems[::2] if key else [])

    def used(self, nearby: list[Tally], at: float) -> tuple[Decimal, Decimal]:
        """Spent and held. A window looks ahead too, since another's clock may have run fast."""
        return used(nearby, at - self.window, at + self.window)

    def lasting(self, nearby: list[Tally], at: float) -> tuple[Decimal, Decimal]:
        """The same, without what is about to leave the window."""
        return used(nearby, at - (1 - _LEAVING) * self.window, at + self.window)

    def change(self, event: Event) -> tuple[Decimal, Decimal]:
        """What an event adds to the spent and the held."""
        if not self.arms[event.ticket.arm]:
            return ZERO, ZERO
        (spent, held), (was_spent, was_held) = self._stands(event), self._stands(event.before)
        return EXACT.subtract(spent, was_spent), EXACT.subtract(held, was_held)

    def post(self, event: Event, place: Place, tallies: Tallies) -> None:
        (spent, held), at = self.change(event), event.ticket.decided_at
        tally = before = tallies[place.nearby[0]]
        if event.before is None:
            since = tally.since or event.ticket.round
            tally = replace(tally, requests=tally.requests + 1, since=since)
        if spent or held:
            tally = tally.plus(at, spent, held, self.window)
        if place.key and self.floor:
            nearby = [tally, *(tallies[name] for name in place.nearby[1:])]
            tally = replace(tally, short=int(self.used(nearby, at)[0] < self.floor))
            overall = tallies[place.overall[0]]
            short = overall.short + tally.short - before.short
            tallies[place.overall[0]] = replace(overall, short=short)
        tallies[place.nearby[0]] = tally
        if place.key and spent:
            self._rank(place, tallies)

    def _rank(self, place: Place, tallies: Tallies) -> None:
        """A use counts in windows that end in its own stretch, and in the next."""
        own, earlier, later = [*(tallies[name] for name in place.nearby), NOTHING, NOTHING][:3]
        for name, pair in zip(place.overall, [(earlier, own), (own, later)], strict=False):
            if pair[1].uses:
                tallies[name] = tallies[name].ranking(place.key, fullest(*pair, self.window))

    def _stands(self, event: Event | None) -> tuple[Decimal, Decimal]:
        if event is None or event.cancelled:
            return ZERO, ZERO
        if self.budget is None:
            return _ONE, ZERO
        money = array("d", event.money or b"")
        half = len(money) // 2
        if self.budget >= half:  # The budget is newer than the event.
            return ZERO, ZERO
        return exact(money[self.budget]), exact(money[half + self.budget])
