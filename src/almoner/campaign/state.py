"""A campaign's compiled state and its steps, with no knowledge of ids or of where they are kept."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from almoner import checks
from almoner.campaign import steps
from almoner.campaign.assembly import assemble
from almoner.campaign.features.encoding import Encoder
from almoner.campaign.features.records import NO_LEVEL, Labels, Records
from almoner.campaign.file.node import suggest
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import OBSERVED, STANDINGS, UNDRAWN, Ticket
from almoner.campaign.lottery import Lottery
from almoner.compiled import Flags, Floats, Ints, Random, bind
from almoner.errors import BudgetExhausted, InputError
from almoner.models.request import Request, Requests

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
# Tickets become arrays this many at a time, which bounds the memory that it takes.
_CHUNK = 8192

History = tuple[Floats, Ints, Floats, Floats]


class State:
    """The `check_` methods change nothing; the steps trust what those returned."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.records = spec, Records(spec)
        self.arms, self.budgets = Labels(list(spec.arms)), list(spec.budgets)
        self.encoder = Encoder(spec, self.records.cost_fields)
        self.shape = self.encoder.shape(len(spec.fairness))
        self.policy = assemble(spec, self.shape)
        self.engine = Lottery(self.policy.engine, self.shape, spec.holdout, Random(spec.seed, 2))
        self.request = Request(self.shape)
        self.counts = np.zeros(len(STANDINGS), np.int64)  # By kind, from CANCELLED on.
        self.learned = 0  # Rows of history.
        self._no_costs = bytes(8 * len(self.budgets))
        # Copying bytes into these is quicker than making an array for each call.
        self._row, self._costs = bytearray(8 * len(self.records.fields)), bytearray(self._no_costs)
        self._reported = [
            [name for name, cost in arm.cost.items() if cost.max is not None]
            for arm in spec.arms.values()
        ]
        self.reports = np.array([[b in own for b in self.budgets] for own in self._reported], bool)
        model = self.policy.learner.model
        self._binary, self._bounds = spec.reward.kind == "binary", (model.lowest, model.highest)
        self.timed = spec.end is not None or spec.wait is not None
        if spec.wait is not None:
            checks.number("wait.reward", spec.wait.reward, *self._bounds)

    def check_allowed(self, allowed: Iterable[str] | None) -> Flags | None:
        if allowed is None:
            return None
        if isinstance(allowed, str) or not isinstance(allowed, Iterable):
            raise InputError(f"allowed must be a list of arms' names, not {allowed!r}")
        flags = np.zeros(self.shape.n_arms, np.bool_)
        for name in allowed:
            if (arm := self.arms.code(name)) == NO_LEVEL:
                raise InputError(
                    f"allowed: {name!r} is not an arm; {suggest(str(name), self.arms.names)}"
                )
            flags[arm] = True
        if not flags.any():
            raise InputError("allowed must name at least one arm")
        return flags

    def check_reward(self, reward: Any) -> float:
        if self._binary:
            if isinstance(reward, _NUMBERS) and reward in (0, 1):
                return float(reward)
            raise InputError(f"reward must be 0 or 1, not {reward!r}")
        if type(reward) is float and self._bounds[0] <= reward <= self._bounds[1]:
            return reward
        return checks.number("reward", reward, *self._bounds)

    def refuses(self, rewards: Floats) -> Flags:
        """Which of these rewards `check_reward` would refuse."""
        if self._binary:
            return ~np.isin(rewards, (0, 1))
        return ~((self._bounds[0] <= rewards) & (rewards <= self._bounds[1]))

    def check_costs(self, arm: int, costs: Mapping[str, float] | None) -> bytes:
        """One cost per budget, packed. An arm must report exactly its costs that have a `max`."""
        wanted = self._reported[arm]
        if costs is None and not wanted:
            return self._no_costs
        name, given = self.arms.names[arm], {} if costs is None else costs
        if not isinstance(given, Mapping):
            raise InputError(f"costs must be a dict from budget to amount, not {costs!r}")
        for budget in given.keys() - wanted:
            raise InputError(f"costs: {name!r} has no cost with a max on {budget!r}; leave it out")
        for budget in set(wanted) - given.keys():
            raise InputError(f"costs: {name!r} is billed later; pass costs={{{budget!r}: amount}}")
        paid = [checks.number(f"costs[{b!r}]", given.get(b, 0.0)) + 0.0 for b in self.budgets]
        return array("d", paid).tobytes()

    def check_history(self, rows: Any, arms: Any, rewards: Any, costs: Any) -> History:
        """Past decisions as `learn` takes them. A cost that its arm does not report becomes NaN."""
        values = self.records.check_rows(rows)
        count = len(values)
        chosen = checks.indices("arms", arms, (count,), self.shape.n_arms)
        outcomes = checks.array("rewards", rewards, (count,), *self._bounds)
        if self._binary:
            checks.indices("rewards", outcomes, (count,), 2)
        paid = np.full((count, len(self.budgets)), np.nan)
        if costs is not None:
            known = np.nan_to_num(costs, nan=0.0, posinf=np.inf)
            checks.array("costs", known, paid.shape, 0.0)
            np.copyto(paid, costs, where=self.reports[chosen])
        return values, chosen, outcomes, paid

    def learn(self, rows: Floats, arms: Ints, rewards: Floats, costs: Floats) -> None:
        """Teach the models from past decisions. Nothing is charged, and no round is counted."""
        steps.learn(self.engine, self.encoder, self.request, rows, arms, rewards, costs)
        self.learned += len(rows)

    def decide(
        self, row: bytes, allowed: Flags | None, horizon: float | None
    ) -> tuple[int, float, int, int]:
        """Draw an arm and charge it, paced by `horizon` if one is given.

        Returns the arm, its probability, its side of the holdout, and the round.
        """
        self._row[:] = row
        if allowed is None and horizon is None:
            return self._decide()
        self.restrict(allowed)
        try:
            with self.paced(horizon):
                drawn = self._decide()
        finally:
            self.restrict(None)
        if drawn[0] < 0:
            raise BudgetExhausted("every allowed arm would pass a cap")
        return drawn

    def observe(self, row: bytes, arm: int, reward: float, costs: bytes, trial: int) -> None:
        """Settle a decision and learn from it."""
        self._row[:] = row
        self._costs[:] = costs
        self._observe(arm, reward, trial)

    def apply(self, tickets: Sequence[Ticket]) -> None:
        """Take the step of each ticket's kind, in order. An `UNDRAWN` ticket gets its arm."""
        for start in range(0, len(tickets), _CHUNK):
            chunk = tickets[start : start + _CHUNK]
            events = steps.Events(chunk, self.shape, len(self.records.fields))
            if events.arms.min() < UNDRAWN or events.arms.max() >= self.shape.n_arms:
                raise ValueError("a ticket names an arm that this campaign does not have")
            steps.apply(self.engine, self.encoder, self.request, events)
            unusual = events.kinds[events.kinds > OBSERVED]
            self.counts += np.bincount(unusual, minlength=len(self.counts))
            drawn = events.arms.tolist(), events.probabilities.tolist(), events.trials.tolist()
            for ticket, arm, probability, trial in zip(chunk, *drawn, strict=True):
                if ticket.arm == UNDRAWN:
                    ticket.arm, ticket.probability, ticket.trial = arm, probability, trial

    def compile(self) -> None:
        """Have the steps ready now, so that no caller waits for them later."""
        none = steps.Events([], self.shape, len(self.records.fields))
        steps.apply(self.engine, self.encoder, self.request, none)
        _ = self._decide, self._observe

    @property
    def rounds(self) -> int:
        return self.engine.allocator.books.rounds

    @contextmanager
    def paced(self, horizon: float | None) -> Iterator[None]:
        """For a while, the budget must last `horizon` rounds from the start."""
        books = self.engine.allocator.books
        planned = books.horizon
        books.horizon = planned if horizon is None else horizon
        try:
            yield
        finally:
            books.horizon = planned

    def snapshot(self) -> dict[str, NDArray[Any]]:
        own = {"state.counts": self.counts.copy(), "state.learned": np.array(self.learned)}
        return self.engine.snapshot() | own

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Raises ValueError, and leaves the state unusable, if the snapshot does not fit."""
        paths = {path for path, _, _ in self.engine.leaves()} | {"state.counts", "state.learned"}
        if set(snapshot) != paths:
            raise ValueError("the snapshot has other fields than this version")
        self.engine.restore(snapshot)
        self.counts[:], self.learned = snapshot["state.counts"], int(snapshot["state.learned"])

    def restrict(self, allowed: Flags | None) -> None:
        self.request.restricted = allowed is not None
        if allowed is not None:
            self.request.allowed[:] = allowed

    def encode(self, rows: Floats) -> Requests:
        """The features, known costs and groups of many rows."""
        table = Requests(self.shape, len(rows))
        self.encoder.encode_all(rows, Request(self.shape), table)
        return table

    @cached_property
    def _decide(self) -> Callable[[], tuple[int, float, int, int]]:
        fixed = np.frombuffer(self._row), UNDRAWN
        return partial(bind(steps.decide, self.engine, self.encoder, self.request, *fixed), *fixed)

    @cached_property
    def _observe(self) -> Callable[[int, float, int], None]:
        fixed = np.frombuffer(self._row), np.frombuffer(self._costs)
        parts = self.engine, self.encoder, self.request
        return partial(bind(steps.observe, *parts, *fixed, 0, 0.0, 0), *fixed)
