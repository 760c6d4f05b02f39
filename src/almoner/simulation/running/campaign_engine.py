"""A campaign that needs a clock and its records' keys, behind the simulation loop's steps."""

from almoner.campaign.dry_run import DryRun
from almoner.campaign.ledger.events import Event
from almoner.campaign.state import State
from almoner.compiled import Floats
from almoner.errors import InputError
from almoner.models.request import Request
from almoner.simulation.problem import Problem
from almoner.simulation.problems.campaign import Arrivals
from almoner.simulation.problems.table import DRAW, ROW


class CampaignEngine:
    def __init__(self, name: str, state: State, problem: Problem) -> None:
        arrivals = problem.arrivals
        if not (isinstance(arrivals, Arrivals) and arrivals.suits(state)):
            raise InputError(
                f"{name} needs the records and the clock of its own campaign file; "
                "make the problem from that file with problems.from_campaign"
            )
        # Not the state itself, which cannot be sent to another process.
        self._versions, self._snapshot, self._arrivals = state.versions, state.snapshot(), arrivals

    def reseed(self, *path: int) -> None:
        state = State(self._versions)
        state.restore(self._snapshot)
        self._run, self._waiting, self._now = DryRun(state, *path), dict[float, Event](), 0.0

    def choose(self, request: Request) -> int:
        arrivals, row = self._arrivals, int(request.terms[ROW])
        self._now = arrivals.time(int(request.terms[DRAW]))
        event = self._run.decide(arrivals.rows[row].tobytes(), arrivals.keys[row], self._now)
        if event is None:
            return -1
        self._waiting[request.terms[DRAW]] = event
        return event.ticket.arm

    def accepts(self, reward: float) -> bool:
        return self._run.state.engine.accepts(float(reward))

    def update(self, request: Request, arm: int, reward: float, costs: Floats) -> None:
        self._run.observe(self._waiting.pop(request.terms[DRAW]), float(reward), costs, self._now)

    def price(self, budget: int) -> float:
        return self._run.state.engine.price(budget)
