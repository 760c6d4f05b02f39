"""Where each limit stands, and what it is in words."""

import math
from collections.abc import Iterator

from msgspec import Struct

from almoner.budget.outlook import COMING
from almoner.campaign.file.floors import cheapest
from almoner.campaign.file.spec import Duration, Limit
from almoner.campaign.limits.meter import Meter
from almoner.campaign.limits.tally import EXACT, Tallies
from almoner.campaign.limits.tally import used as used_between
from almoner.campaign.schedule.outlook import Outlook
from almoner.campaign.state import State

# A forecast from fewer decisions than this is not reported.
_TELLING = 50


class LimitStatus(Struct, frozen=True):
    """A limit in its present period or window.

    `used` is the money spent or the decisions made; for a limit `per` a field, the most that one
    key has been charged. `met` says that no cap is passed and that the floor is reached, by every
    key that has come. `at_risk` says that the floor looks out of reach. `binding` is the share of
    recent requests in which the cap closed an arm, or raised its price.
    """

    name: str
    used: float
    held: float
    at_most: float | None
    at_least: float | None
    met: bool
    at_risk: bool
    binding: float


def read_limits(
    state: State, tallies: Tallies, outlook: Outlook, left: dict[str, float]
) -> Iterator[tuple[LimitStatus, str | None]]:
    """Each limit's status, and any note on it. `left` is what each budget has not used."""
    assert state.schedule is not None
    limits = state.engine.allocator.books.limits
    for index, meter in enumerate(state.schedule.meters.each):
        limit, place = meter.limit, meter.place_of("", outlook.now, True)
        tallies.fetch(place.nearby)
        nearby = [tallies[name] for name in place.nearby]
        until = math.nextafter(outlook.now, math.inf) if limit.within else math.inf
        spent, held = used_between(nearby, outlook.now - meter.window, until)
        used, short = float(spent), bool(meter.floor and spent < meter.floor)
        passed = meter.cap is not None and EXACT.add(spent, held) > meter.cap
        if limit.per:
            used, short = max(tally.peak for tally in nearby), nearby[0].short > 0
            passed = limit.at_most is not None and used > limit.at_most
        name, lack = describe(limit), (limit.at_least or 0.0) - used - float(held)
        risk = None
        if lack > 0 and not limit.per:
            terms = outlook.under(meter, place, tallies, state.started or outlook.now)
            ahead = outlook.ahead(limit.every).requests if not limit.within else terms[COMING]
            risk = _risk(state, meter, outlook, lack, ahead * limits.reach[index], left)
        note = f"limits[{index}] ({name}) is past its cap; no arm that adds to it is open." * passed
        if risk:
            note = f"limits[{index}] ({name}) may not be met: it lacks {lack:,.10g}, and {risk}."
        bounds, binding = (limit.at_most, limit.at_least), float(limits.binding[index])
        met = not (short or passed)
        yield LimitStatus(name, used, float(held), *bounds, met, bool(risk), binding), note or None


def describe(limit: Limit) -> str:
    """Such as "at most 2 of letter or coupon within 30 days per customer"."""
    bounds = [("at least", limit.at_least), ("at most", limit.at_most)]
    words = [" and ".join(f"{side} {bound:,.12g}" for side, bound in bounds if bound is not None)]
    arms = " or ".join(limit.arms or ())
    words.append(
        f"of {limit.budget} on {arms}" if limit.budget and arms else f"of {limit.budget or arms}"
    )
    if limit.every or limit.within:
        words.append(f"within {_spelled(limit.within)}" if limit.within else f"a {limit.every}")
    if limit.per:
        words.append(f"per {limit.per}")
    if limit.where:
        tests = (f"{field} is {' or '.join(values[:8])}" for field, values in limit.where.items())
        words.append(f"where {' and '.join(tests)}")
    return " ".join(words)


def _spelled(window: Duration) -> str:
    lengths = ((getattr(window, unit), unit) for unit in window.__struct_fields__)
    return " ".join(f"{n:g} {unit[:-1] if n == 1 else unit}" for n, unit in lengths if n)


def _risk(
    state: State, meter: Meter, outlook: Outlook, lack: float, reach: float, left: dict[str, float]
) -> str | None:
    """Why a floor looks out of reach. `reach` is what the requests to come could bring at most."""
    floor, books = meter.limit, state.engine.allocator.books
    for name, budget in state.spec.terms.items():
        lasts = outlook.ahead(budget.every).hours >= outlook.ahead(floor.every, meter.window).hours
        needed = lack * cheapest(state.spec, floor, Limit(budget=name))
        if lasts and needed > left[name] * (1 + 1e-12):
            return f"that needs {needed:,.10g} of {name}, of which {left[name]:,.10g} is left"
    reach *= books.served_share
    if state.engine.allocator.prices.age(books) >= _TELLING and not reach >= lack:
        possible = 0.0 if math.isnan(reach) else reach
        return f"the requests expected in time allow about {possible:,.3g} under the other limits"
    return None
