"""A campaign's steps with no ledger, on a clock that the caller moves."""

import numpy as np

from almoner.budget.settlement import WHEN_BILLED
from almoner.campaign.ledger.events import LATE, OBSERVED, Event, Ticket
from almoner.campaign.limits.tally import Tallies
from almoner.campaign.state import State
from almoner.compiled import Floats
from almoner.errors import BudgetExhausted


class DryRun:
    """For simulating and replaying. It works on a copy of `state`, whose draws `path` seeds."""

    def __init__(self, state: State, *path: int) -> None:
        self.state, self._tallies = state.copy(), Tallies(lambda _: {})
        self.state.engine.reseed(*path)
        self._billed = state.tariffs.due[-1] == WHEN_BILLED

    def decide(self, row: bytes, keys: str | None, now: float) -> Event | None:
        """None if no arm can be given."""
        event = Event(Ticket("", "", self.state.version, now, row, keys=keys), now)
        try:
            self.state.take_one(event, self._tallies)
        except BudgetExhausted:
            return None
        return event

    def weigh(self, row: bytes, keys: str | None, now: float) -> tuple[Ticket, Floats]:
        """A decision that is not made yet, and each arm's probability."""
        ticket = Ticket("", "", self.state.version, now, row, keys=keys)
        return ticket, self.state.weigh(ticket, self._tallies)[:, 1]

    def give(self, ticket: Ticket, arm: int) -> Event:
        """Make the decision that was last weighed."""
        ticket.arm, ticket.round = arm, self.state.rounds + 1
        self.state.take_one(event := Event(ticket, ticket.decided_at), self._tallies)
        return event

    def observe(self, decision: Event, reward: float, bills: Floats, now: float) -> None:
        """`bills` has an entry per budget. One that is due and NaN is charged at its maximum."""
        billed, kind, packed = self._billed[decision.ticket.arm], OBSERVED, None
        if billed.any():
            packed = np.where(billed, bills, np.nan).tobytes()
            kind = LATE if np.isnan(bills[billed]).any() else OBSERVED
        event = Event(decision.ticket, now, kind, decision, reward, packed)
        self.state.take_one(event, self._tallies)
