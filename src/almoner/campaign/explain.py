"""Why a request would get what it gets."""

import numpy as np
from msgspec import Struct

from almoner.budget.allocator import NOT_ALLOWED
from almoner.budget.guard import OPEN
from almoner.campaign.features.encoding import Encoder
from almoner.campaign.lottery import Lottery
from almoner.campaign.state import State
from almoner.compiled import Flags, Floats, kernel
from almoner.models.request import Request


class ArmExplanation(Struct, frozen=True):
    """`price` is the reward that the arm's expected costs could earn elsewhere, parity included.

    An arm tends to be drawn when its expected reward less its price is the highest.
    """

    expected_reward: float
    expected_cost: dict[str, float]
    price: float
    probability: float
    masked: str | None


@kernel
def _weigh(engine: Lottery, encoder: Encoder, request: Request, row: Floats, table: Floats) -> None:
    encoder.encode(row, request)
    engine.weigh(request)
    for arm in range(request.n_arms):
        table[arm, 0] = engine.allocator.scorer.learner.model.expected(arm)
        table[arm, 1] = engine.chance(request, arm)


def explain(state: State, row: Floats, allowed: Flags | None) -> dict[str, ArmExplanation]:
    allocator, table = state.engine.allocator, np.zeros((state.shape.n_arms, 2))
    request, tally = Request(state.shape), state.engine.tally.state
    if allowed is not None:
        request.restricted, request.allowed = True, allowed
    _weigh(state.engine, state.encoder, request, row, table)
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
    index = int(np.searchsorted(constraints.first, blocker, side="right")) - 1
    rule = state.spec.fairness[index]
    behind, group = divmod(blocker - constraints.first[index], len(rule.shares))
    return (
        f"paying {worst:.12g} of {rule.budget} could put {rule.by} {list(rule.shares)[group]!r} "
        f"too far {'behind' if behind else 'ahead of'} the others"
    )
