"""The compiled step for each thing that can happen to a decision, and a loop over many."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from almoner.campaign.features.encoding import Encoder
from almoner.campaign.ledger.events import (
    CANCELLED,
    DECIDED,
    EXPIRED,
    LATE,
    OBSERVED,
    UNDRAWN,
    Ticket,
)
from almoner.campaign.lottery import Lottery
from almoner.compiled import Flags, Floats, Ints, Part, kernel
from almoner.compiled.arrays import copy
from almoner.models.means import Means
from almoner.models.request import Request, Shape


class Events(Part):
    """Tickets as columns. A number that a ticket lacks is NaN."""

    transient: ClassVar[bool] = True

    kinds: Ints
    rows: Floats
    arms: Ints
    probabilities: Floats
    trials: Ints
    restricted: Flags
    allowed: Flags
    horizons: Floats
    rewards: Floats
    costs: Floats
    assumed: Floats
    unreported: Floats

    def __init__(self, tickets: Sequence[Ticket], shape: Shape, width: int) -> None:
        count = len(tickets)
        self.unreported = np.full(shape.n_budgets, np.nan)
        unreported = self.unreported.tobytes()
        self.kinds = np.array([t.kind for t in tickets], np.int64)
        self.rows = _unpack([t.row for t in tickets], width)
        self.arms = np.array([t.arm for t in tickets], np.int64)
        self.probabilities = np.zeros(count)
        self.trials = np.array([t.trial for t in tickets], np.int64)
        self.restricted = np.array([t.allowed is not None for t in tickets], np.bool_)
        # An arm that was added since is in no earlier list of allowed arms.
        flags = [(t.allowed or b"").ljust(shape.n_arms, b"\0") for t in tickets]
        self.allowed = np.frombuffer(bytearray().join(flags), np.bool_).reshape(count, shape.n_arms)
        self.horizons = np.array([t.horizon for t in tickets], np.float64)
        self.rewards = np.array([t.reward for t in tickets], np.float64)
        self.costs = _unpack([t.costs or unreported for t in tickets], shape.n_budgets)
        self.assumed = np.array([t.assumed for t in tickets], np.float64)


def _unpack(packed: list[bytes], width: int) -> Floats:
    return np.frombuffer(bytearray().join(packed)).reshape(len(packed), width)


@kernel
def decide(
    engine: Lottery, encoder: Encoder, request: Request, row: Floats, forced: int
) -> tuple[int, float, int, int]:
    """Returns the arm, its probability, its side of the holdout, and the round.

    A `forced` arm is taken whatever is drawn; the draw still moves the random stream.
    """
    encoder.encode(row, request)
    drawn = engine.propose(request)
    arm = drawn if forced == UNDRAWN else forced
    if arm >= 0:
        engine.commit(request, arm)
    return arm, engine.probability, engine.trial, engine.allocator.books.rounds


@kernel
def observe(
    engine: Lottery,
    encoder: Encoder,
    request: Request,
    row: Floats,
    costs: Floats,
    arm: int,
    reward: float,
    trial: int,
) -> None:
    encoder.encode(row, request)
    engine.update(request, arm, reward, costs)
    engine.outcomes.count(trial, reward)


@kernel(long=True)
def learn(
    engine: Lottery,
    encoder: Encoder,
    request: Request,
    rows: Floats,
    arms: Ints,
    rewards: Floats,
    costs: Floats,
) -> None:
    scorer = engine.allocator.scorer
    overruns = scorer.costs.overruns
    for i in range(len(rows)):
        encoder.encode(rows[i], request)
        scorer.costs.settle(request, arms[i], rewards[i], costs[i])
        for budget in range(len(overruns)):
            # A past cost above today's maximum is no overrun of this campaign.
            most = scorer.costs.maxima[scorer.costs.row(arms[i]), budget]
            overruns[budget] -= costs[i, budget] > most
        scorer.learner.model.update(request, arms[i], rewards[i])


@kernel(long=True)
def apply(engine: Lottery, encoder: Encoder, request: Request, events: Events) -> None:
    """Take each event's step. A decision's arm, probability and trial are written back."""
    books = engine.allocator.books
    planned = books.horizon
    for i in range(len(events.kinds)):
        kind, row, arm, trial = events.kinds[i], events.rows[i], events.arms[i], events.trials[i]
        if kind == DECIDED:
            request.restricted = events.restricted[i]
            copy(events.allowed[i], request.allowed)
            books.horizon = planned if math.isnan(events.horizons[i]) else events.horizons[i]
            drawn = decide(engine, encoder, request, row, arm)
            events.arms[i], events.probabilities[i], events.trials[i], _ = drawn
            books.horizon, request.restricted = planned, False
        elif kind == OBSERVED:
            observe(engine, encoder, request, row, events.costs[i], arm, events.rewards[i], trial)
        elif kind == CANCELLED:
            encoder.encode(row, request)
            engine.cancel(request, arm)
        elif kind == EXPIRED:
            observe(engine, encoder, request, row, events.unreported, arm, events.assumed[i], trial)
            # A success may yet be reported, so what it would cost stays charged too.
            _recharge(engine, request, arm, events.assumed[i], events.unreported, -1.0)
        else:
            encoder.encode(row, request)
            _forget(engine.outcomes, trial, events.assumed[i])
            if kind == LATE:
                _recharge(engine, request, arm, events.rewards[i], events.costs[i], 1.0)
                engine.outcomes.count(trial, events.rewards[i])
                # A model cannot unlearn the assumed reward, so it learns the true one beside it.
                if events.rewards[i] != events.assumed[i]:
                    engine.allocator.scorer.learner.model.update(request, arm, events.rewards[i])
            else:
                _withdraw(engine, request, arm)


@kernel
def _recharge(
    engine: Lottery, request: Request, arm: int, reward: float, reported: Floats, sign: float
) -> None:
    """Move a charge from its maximum to what this outcome costs or, with a sign of −1, back."""
    books, costs = engine.allocator.books, engine.allocator.scorer.costs
    books.totals.constraints.weigh(request.groups, books.weights)
    costs.settle(request, arm, reward, reported)
    books.totals.charge(books.weights, costs.maxima[costs.row(arm)], -sign)
    books.totals.charge(books.weights, costs.settled, sign)


@kernel
def _withdraw(engine: Lottery, request: Request, arm: int) -> None:
    """Give back all that an expired decision was charged."""
    books, costs = engine.allocator.books, engine.allocator.scorer.costs
    books.totals.constraints.weigh(request.groups, books.weights)
    books.totals.charge(books.weights, costs.maxima[costs.row(arm)], -1.0)
    books.totals.charge(books.weights, request.costs[arm], -1.0)
    books.totals.constraints.count(request.groups, engine.given[arm], -1)


@kernel
def _forget(outcomes: Means, side: int, reward: float) -> None:
    """Welford's step, backwards."""
    count, surprise = outcomes.counts[side] - 1.0, reward - outcomes.means[side]
    mean = outcomes.means[side] - surprise / count if count > 0.0 else 0.0
    deviations = outcomes.deviations[side] - surprise * (reward - mean) if count > 1.0 else 0.0
    outcomes.counts[side], outcomes.means[side] = count, mean
    outcomes.deviations[side] = max(deviations, 0.0)
    outcomes.observations -= 1
