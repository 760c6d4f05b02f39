"""Caps and floors beyond the budgets, as one decision meets them."""

import math
from typing import Final

import numpy as np

from almoner.budget.costs import SIZED, Costs
from almoner.budget.guard import OPEN
from almoner.budget.outlook import COMING, COUNTED, DEMANDING, KNOWN, LEAST, MOST, ROOM, SHORT
from almoner.compiled import Derived, Flags, Floats, Ints, Part, Scratch, kernel
from almoner.models.request import Request

# In place of the constraint that masks an arm: a floor needs another arm, or the money; or,
# counting down from LIMITED, the limit that it could pass.
FORCED, SAVED, LIMITED = -4, -5, -6
DECISIONS = -1  # In place of the budget that a limit counts.

# A demand curve is known at 0, and at this many tolls on either side.
STEPS = 48
# A floor is forced once the requests to come might bring less than this many times what it lacks,
# or fall short by this many standard deviations.
_SLACK, _DEVIATIONS = 1.5, 4.0
# How many requests the running means are over.
_LATELY, _RECENT, _LONG = 50.0, 200.0, 5000.0


class NoLimits(Part):
    @kernel(inline=True)
    def mask(
        self, request: Request, costs: Costs, expected: Floats, charges: Floats, blockers: Ints
    ) -> None:
        """Mask the arms that could pass a cap, and add each limit's toll to the `charges`."""

    @kernel(inline=True)
    def keep(
        self,
        request: Request,
        expected: Floats,
        budget: int,
        room: float,
        left: float,
        blockers: Ints,
    ) -> None:
        """Mask the arms that would take the `room` that floors need in the requests `left`.

        Only while the fallback is open, so that nobody is refused for it.
        """

    @kernel(inline=True)
    def force(self, request: Request, expected: Floats, blockers: Ints) -> None:
        """Mask the open arms that do nothing for a floor whose time is running out."""

    @kernel(inline=True)
    def note(self, request: Request) -> None:
        """Count the request that was last masked."""


class Limits(NoLimits):
    """A cap is a mask, and so holds by construction. Caps and floors are both paced by a toll.

    The pacer keeps a demand curve D for each limit: its use per request at each toll per unit.
    A request pays the toll p at which D(p) is the use that the limit can afford, or needs, per
    request still to come. That is the fluid solution for its own key, so one curve serves any
    number of keys. A floor's toll is negative, and the money that it still needs is kept for it.
    """

    firsts: Final[Ints]  # Per limit, like the rest: where its terms start.
    budgets: Final[Ints]
    arms: Final[Flags]  # Which arms it counts.
    keyed: Final[Flags]  # Whether its demand is per request that it counts, or per request.
    lasting: Final[Flags]  # Whether its present period lasts as long as the budgets'.
    floored: Final[Flags]
    foreseen: Final[Flags]  # Whether a budget's haste allows for it.
    tolls: Floats  # Rising, with 0 in the middle.
    demands: Floats
    reach: Floats  # The most use that can be had per request; NaN until the first curve.
    unit_costs: Floats  # Per limit and budget: what a unit of use typically costs at least.
    binding: Floats  # The share of recent requests in which it masked an arm, or took a toll.
    returning: Floats  # The share, of the last `seen`, whose key had come before.
    seen: Floats
    owed: Floats  # The use per request that the floors of all keys have lately needed.
    bound: Scratch
    forcing: Derived[int]  # The floor that last masked an arm.

    def __init__(
        self, firsts: Ints, budgets: Ints, arms: Flags, kinds: Flags, n_budgets: int
    ) -> None:
        """`kinds` has a row for each of `keyed`, `lasting`, `floored` and `foreseen`."""
        self.firsts, self.budgets, self.arms = firsts, budgets, arms
        self.keyed, self.lasting, self.floored, self.foreseen = kinds
        self.tolls, self.demands = np.zeros((2, len(firsts), 2 * STEPS + 1))
        self.binding, self.returning, self.seen, self.bound = np.zeros((4, len(firsts)))
        self.reach, self.owed = np.full(len(firsts), np.nan), np.zeros(len(firsts))
        self.unit_costs = np.zeros((len(firsts), n_budgets))

    @kernel(inline=True)
    def use(self, limit: int, arm: int, costs: Floats) -> float:
        """What an arm takes from a limit, given every arm's costs."""
        if not self.arms[limit, arm]:
            return 0.0
        return 1.0 if self.budgets[limit] == DECISIONS else float(costs[arm, self.budgets[limit]])

    @kernel
    def toll(self, limit: int, terms: Floats) -> float:
        tolls, demands, first = self.tolls[limit], self.demands[limit], self.firsts[limit]
        wanted = min(max(demands[STEPS], terms[first + LEAST]), terms[first + MOST])
        if wanted == demands[STEPS]:
            return 0.0
        way = 1 if wanted < demands[STEPS] else -1
        near, far = STEPS, STEPS + way * STEPS
        if way * (demands[far] - wanted) > 0.0:
            return float(tolls[far])
        while abs(far - near) > 1:
            middle = (near + far) // 2
            near, far = (middle, far) if way * (demands[middle] - wanted) > 0.0 else (near, middle)
        share = (demands[near] - wanted) / (demands[near] - demands[far])
        return float(tolls[near] + share * (tolls[far] - tolls[near]))

    @kernel
    def mask(
        self, request: Request, costs: Costs, expected: Floats, charges: Floats, blockers: Ints
    ) -> None:
        for limit in range(len(self.firsts)):
            self.bound[limit], first, budget = 0.0, self.firsts[limit], self.budgets[limit]
            if request.terms[first + COUNTED] != 1.0:
                continue
            toll, room = self.toll(limit, request.terms), max(request.terms[first + ROOM], SIZED)
            usual, spare = self.use(limit, 0, expected), math.inf
            for arm in range(request.n_arms):
                if self.arms[limit, arm]:
                    use = self.use(limit, arm, expected)
                    charges[arm] += toll * use
                    worst = 1.0 if budget == DECISIONS else costs.worst(request, arm, budget)
                    most = min(room, spare) if use > usual else room
                    if blockers[arm] == OPEN and worst > most:
                        blockers[arm], self.bound[limit] = LIMITED - limit, 1.0
                    elif arm == 0 and blockers[0] == OPEN and usual > 0.0:
                        # The key's later requests are to have the fallback, and not a refusal.
                        spare = room - worst - usual * request.terms[first + DEMANDING]
            self.bound[limit] = max(self.bound[limit], toll > 0.0)

    @kernel
    def keep(
        self,
        request: Request,
        expected: Floats,
        budget: int,
        room: float,
        left: float,
        blockers: Ints,
    ) -> None:
        keeping = -1
        for limit in range(len(self.firsts)):
            terms = request.terms[self.firsts[limit] :]
            due = terms[SHORT] * min(left / max(terms[COMING], 1.0), 1.0)
            due = _SLACK * self.owed[limit] * left if self.keyed[limit] else due
            if due > 0.0 and self.reach[limit] > 0.0:
                need = min(due, _SLACK * self.reach[limit] * left) * self.unit_costs[limit, budget]
                room, keeping = room - need, limit if need > 0.0 else keeping
        for arm in range(1, request.n_arms if keeping >= 0 and blockers[0] == OPEN else 0):
            if blockers[arm] == OPEN and expected[arm, budget] > max(room, expected[0, budget]):
                helps = False
                for limit in range(len(self.firsts)):
                    terms = request.terms[self.firsts[limit] :]
                    counts = terms[COUNTED] == 1.0 and self.use(limit, arm, expected) > 0.0
                    helps |= counts and terms[SHORT] > 0.0
                if not helps:
                    blockers[arm], self.forcing = SAVED, keeping

    @kernel
    def force(self, request: Request, expected: Floats, blockers: Ints) -> None:
        for limit in range(len(self.firsts)):
            terms, most = request.terms[self.firsts[limit] :], 0.0
            for arm in range(request.n_arms if terms[COUNTED] == 1.0 and terms[SHORT] > 0.0 else 0):
                most = max(most, self.use(limit, arm, expected) if blockers[arm] == OPEN else 0.0)
            reach = most if math.isnan(self.reach[limit]) else self.reach[limit]
            needed = _SLACK * terms[SHORT] + _DEVIATIONS * math.sqrt(terms[SHORT] * most)
            urgent = most > 0.0 and terms[COMING] * reach < needed
            for arm in range(request.n_arms if urgent else 0):
                if blockers[arm] == OPEN and self.use(limit, arm, expected) == 0.0:
                    blockers[arm], self.forcing = FORCED, limit

    @kernel(inline=True)
    def note(self, request: Request) -> None:
        for limit in range(len(self.firsts)):
            least = request.terms[self.firsts[limit] + LEAST] if self.reach[limit] > 0.0 else 0.0
            least = min(least, self.reach[limit]) if least > 0.0 else 0.0
            self.owed[limit] += (least - self.owed[limit]) / _LATELY
            if request.terms[self.firsts[limit] + COUNTED] == 1.0:
                self.seen[limit] = min(self.seen[limit] + 1.0, _LONG)
                known = request.terms[self.firsts[limit] + KNOWN]
                self.returning[limit] += (known - self.returning[limit]) / self.seen[limit]
            self.binding[limit] += (self.bound[limit] - self.binding[limit]) / _RECENT
