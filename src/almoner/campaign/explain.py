"""Why a request would get what it gets."""

import numpy as np
from msgspec import Struct

from almoner.budget.allocator import NOT_ALLOWED
from almoner.budget.guard import OPEN
from almoner.budget.provision import KEPT
from almoner.campaign.lottery import Lottery
from almoner.campaign.state import State
from almoner.compiled import Floats, kernel
from almoner.models.request import Request


class ArmExplanation(Struct, frozen=True):
    """`price` is the reward that the arm's expected costs could earn elsewhere, parity included.

    An arm tends to be drawn when its expected reward less its price is the highest or, where
    lower is better, when their sum is the lowest.
    """

    expected_reward: float
    expected_cost: dict[str, float]
    price: float
    probability: float
    masked: str | None


@kernel
def _weigh(engine: Lottery, request: Request, table: Floats) -> None:
    engine.weigh(request)
    for arm in range(request.n_arms):
        table[arm, 0] = engine.allocator.scorer.expected(request, arm)
        table[arm, 1] = engine.chance(request, arm)


def explain(state: State, row: bytes, allowed: bytes | None) -> dict[str, ArmExplanation]:
    allocator, table = state.engine.allocator, np.zeros((state.shape.n_arms, 2))
    request, tally = Request(state.shape), state.engine.tally.state
    state.encoder.encode(np.frombuffer(row).copy(), request)
    if allowed is not None:
        request.restricted, request.allowed[:] = True, np.frombuffer(allowed, np.bool_)
    _weigh(state.engine, request, table)
    state.engine.tally.state = tally
    return {
        name: ArmExplanation(
            float(table[arm, 0]),
            dict(zip(state.budgets, allocator.expected[arm].tolist(), strict=True)),
            float(allocator.charges[arm]),
            float(table[arm, 1]),
            _why_masked(state, request, arm),
        )
        for arm, name in enumerate(state.arms.names)
    }


def _why_masked(state: State, request: Request, arm: int) -> str | None:
    allocator = state.engine.allocator
    blocker, constraints = allocator.blockers[arm], allocator.books.totals.constraints
    if not state.encoder.offered[arm]:
        return "retired"
    if blocker == KEPT:
        return "what is left is kept so that every remaining request can have the fallback"
    if blocker in (OPEN, NOT_ALLOWED):
        return None if blocker == OPEN else "not allowed for this request"
    costs, budget = allocator.scorer.costs, constraints.source[blocker]
    worst = costs.worst(request, arm, int(budget))
    spent, held, _ = allocator.books.totals.amounts()
    if blocker == budget:
        left = max(constraints.caps[budget] - spent[budget] - held[budget], 0.0)
        on_hold = f", with {held[budget]:.12g} on hold" if held[budget] else ""
        return (
            f"it may cost {worst:.12g} of {state.budgets[budget]}, and {left:.12g} is left{on_hold}"
        )
    index, group, behind = constraints.locate(blocker)
    rule = state.spec.fairness[index]
    return (
        f"paying {worst:.12g} of {rule.budget} could put {rule.by} {list(rule.shares)[group]!r} "
        f"too far {'behind' if behind else 'ahead of'} the others"
    )
