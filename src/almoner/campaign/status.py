"""Where a campaign stands: its budgets, its parity and its measured lift."""

import math
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct

from almoner.campaign import pacing
from almoner.campaign.answers import Change
from almoner.campaign.assembly import declared_costs
from almoner.campaign.file.spec import Better
from almoner.campaign.ledger.events import CANCELLED, EXPIRED, LATE, OBSERVED, WAITING, WITHDRAWN
from almoner.campaign.lottery import HELD_OUT, SERVED
from almoner.campaign.movement import Movement, find_movements
from almoner.campaign.state import State
from almoner.compiled import Flags, Floats

_Z_95 = 1.959964
# A share has drifted when it is this many standard errors from the declared one.
_DRIFT = 4.0
# A rule has stalled after this many refusals with no payment, or more if a group is rare.
_STALL = 100
# This many successes, with no failure among them, suggest that failures go unreported.
_STREAK = 5


class BudgetStatus(Struct, frozen=True):
    """`held` is the worst case of unsettled costs; `price` is the reward asked of one unit."""

    total: float
    spent: float
    held: float
    price: float
    blocked_by_holds: bool
    over_cap: bool
    overruns: int


class GroupStatus(Struct, frozen=True):
    declared_share: float
    observed_share: float
    spent: float
    arms: dict[str, int]


class FairnessStatus(Struct, frozen=True):
    """Two measures of parity, each the largest over groups, per decision of the horizon.

    `gap` is |S_g/γ_g − S|/T with the declared shares γ, which the guard keeps within `tolerance`.
    `observed_gap` is the same with the shares of those who came. Both count from when the rule
    got its present groups.
    """

    budget: str
    by: str
    tolerance: float
    gap: float
    observed_gap: float
    drifted: bool
    stalled: bool
    blocked_by_holds: bool
    over_cap: bool
    groups: dict[str, GroupStatus]


class Lift(Struct, frozen=True):
    """The mean reward of those served less that of the holdout, with a 95% interval."""

    estimate: float
    interval: tuple[float, float]
    served: int
    held_out: int
    better: Better = "higher"


class Status(Struct, frozen=True):
    """`notes` says in words what the flags mean.

    Every decision is `observed`, `waiting`, `expired` or `cancelled`; `late` counts the observed
    ones that had expired first. `progress` is the share gone of the horizon or, with an end date,
    of the time. `learned` counts rows of history.
    """

    horizon: int
    decisions: int
    observed: int
    waiting: int
    expired: int
    late: int
    cancelled: int
    learned: int
    progress: float
    mean_reward: float | None
    arms: dict[str, int]
    budgets: dict[str, BudgetStatus]
    fairness: list[FairnessStatus]
    lift: Lift | None
    changes: list[Change]
    movements: list[Movement]
    notes: list[str]


def read_status(state: State, now: float) -> Status:
    allocator, accounts = state.engine.allocator, state.accounts
    spent, held, passed = allocator.books.totals.amounts()
    blocked = _blocked_by_holds(state, held)
    budgets = {
        name: BudgetStatus(
            total,
            float(spent[j]),
            float(held[j]),
            float(allocator.prices.values[j]),
            bool(blocked[j]),
            bool(passed[j]),
            int(accounts.overruns[j]),
        )
        for j, (name, total) in enumerate(state.spec.budgets.items())
    }
    fairness = [_fairness(state, i, spent, passed, blocked) for i in range(state.shape.n_rules)]
    counts, resolved = accounts.standings.tolist(), int(accounts.outcomes.sum())
    changes = [
        Change(datetime.fromtimestamp(settings.at, UTC), settings.round, list(settings.changed))
        for settings in state.versions[1:]
    ]
    mean = float(accounts.rewards.values().sum() / resolved) if resolved else None
    movements, notes = find_movements(state), _notes(budgets, fairness)
    plain = state.spec.reward.kind == "binary" and not state.spec.valued
    if plain and state.spec.wait is None and mean == 1 and resolved >= _STREAK and counts[WAITING]:
        notes.append(
            f"Every reward so far is 1, and {counts[WAITING]:,} decisions have none, so the mean "
            "and any lift mislead. Report the zeros too, or add [wait] to count silence as 0."
        )
    return Status(
        state.spec.horizon,
        state.rounds,
        counts[OBSERVED] + counts[LATE],
        counts[WAITING],
        counts[EXPIRED],
        counts[LATE],
        counts[CANCELLED] + counts[WITHDRAWN],
        state.learned,
        pacing.progress(state, now),
        mean,
        dict(zip(state.arms.names, accounts.given.tolist(), strict=True)),
        budgets,
        fairness,
        _lift(state),
        changes,
        movements,
        notes + accounts.misfits.notes(state.spec) + [moved.note() for moved in movements],
    )


def _blocked_by_holds(state: State, held: Floats) -> Flags:
    """Which constraints mask some arm that they would not mask if nothing were on hold."""
    books = state.engine.allocator.books
    constraints, room = books.totals.constraints, np.zeros(len(held))
    books.totals.measure(room)
    weights = np.ones(len(held))
    for index, rule in enumerate(state.policy.parity):
        weights[constraints.span(index)] = rule.weights().max(axis=1)
        constraints.sides(room, index)[1] -= books.guard.reserve(books.totals, index)
    costs = np.vstack([declared_costs(state.spec), books.guard.dearest])
    needs = costs[:, constraints.source] * weights
    blocked: Flags = ((needs > np.maximum(room, 0)) & (needs <= room + held)).any(axis=0)
    return blocked


def _fairness(
    state: State, index: int, spent: Floats, passed: Flags, blocked: Flags
) -> FairnessStatus:
    rule, parity, accounts = state.spec.fairness[index], state.policy.parity[index], state.accounts
    constraints = state.engine.allocator.books.totals.constraints
    own, slots = constraints.span(index), accounts.slots(index, len(parity.shares))
    people, counted = accounts.counted_people[slots], accounts.counted_spent.values()[slots]
    observed, arrived = people / max(people.sum(), 1), people.sum()
    per_head = counted[observed > 0] / observed[observed > 0]
    errors = np.sqrt(parity.shares * (1 - parity.shares) / max(arrived, 1))
    spends, given = accounts.group_spent.values()[slots], accounts.group_given[:, slots].T
    return FairnessStatus(
        rule.budget,
        rule.by,
        parity.tolerance,
        float(np.abs(spent[own]).max() / state.spec.horizon),
        float(np.abs(per_head - counted.sum()).max(initial=0) / state.spec.horizon),
        bool(arrived >= 30 and (np.abs(observed - parity.shares) > _DRIFT * errors).any()),
        not blocked[own].any() and _stalled(state, index),
        bool(blocked[own].any()),
        bool(passed[own].any()),
        {
            name: GroupStatus(
                float(parity.shares[g]),
                float(observed[g]),
                float(f"{spends[g]:.15g}"),
                dict(zip(state.arms.names, given[g].tolist(), strict=True)),
            )
            for g, name in enumerate(rule.shares)
        },
    )


def _stalled(state: State, index: int) -> bool:
    """Whether a rule's guard has stopped all payments, or its prices hold them to half the pace."""
    books, rule = state.engine.allocator.books, state.policy.parity[index]
    constraints, prices = books.totals.constraints, state.engine.allocator.prices.values
    own = constraints.span(index)
    patience = max(_STALL, _STALL / 10 / rule.shares.min())
    pace = constraints.caps[rule.budget] * min(books.rounds / books.horizon, 1.0)
    behind = books.totals.amounts()[0][rule.budget] + books.totals.pending[rule.budget] < pace / 2
    priced_out = behind and books.rounds > 2 * patience and prices[own].any()
    return bool(priced_out or books.guard.refusals[own].sum() > patience)


def _lift(state: State) -> Lift | None:
    accounts, sides = state.accounts, [SERVED, HELD_OUT]
    if (counts := accounts.outcomes[sides]).min() < 2:
        return None
    means = accounts.rewards.values()[sides] / counts
    deviations = accounts.squares.values()[sides] - counts * (means - accounts.middle) ** 2
    variances, centres = np.maximum(deviations, 0.0) / (counts - 1) / counts, means
    if state.spec.reward.kind == "binary" and state.spec.valued:
        if (total := accounts.rewards.values()[sides].sum()) <= 0:
            return None  # No success has shown yet how much one is worth.
        # One imagined success a side, of a typical value, does the same as below.
        variances += (accounts.squares.values()[sides].sum() / total / counts) ** 2
    elif state.spec.reward.kind == "binary":
        # One imagined success and failure a side keep the interval honest for rare outcomes
        # (Agresti and Caffo 2000).
        centres = (means * counts + 1) / (counts + 2)
        variances = centres * (1 - centres) / (counts + 2)
    centre, half = float(centres[0] - centres[1]), _Z_95 * math.sqrt(variances.sum())
    estimate, interval = float(means[0] - means[1]), (centre - half, centre + half)
    return Lift(estimate, interval, int(counts[0]), int(counts[1]), state.spec.reward.better)


def _notes(budgets: dict[str, BudgetStatus], fairness: list[FairnessStatus]) -> list[str]:
    caps: dict[str, BudgetStatus | FairnessStatus] = {
        f"The {n} budget": b for n, b in budgets.items()
    }
    caps |= {f"Parity of {rule.budget} by {rule.by}": rule for rule in fairness}
    notes = []
    for name, cap in caps.items():
        if cap.over_cap:
            notes.append(f"{name} is past its cap. Only arms that do not add to it are open.")
        if cap.blocked_by_holds:
            notes.append(f"{name} is blocked by holds. Report outcomes to free what they hold.")
        if isinstance(cap, BudgetStatus) and cap.overruns:
            notes.append(
                f"{name} had {cap.overruns:,} overruns: reported costs above their declared max, "
                "or successes after their hold was freed."
            )
        if isinstance(cap, FairnessStatus) and cap.drifted:
            notes.append(f"{name} uses shares that differ from those of the people who came.")
        if isinstance(cap, FairnessStatus) and cap.stalled:
            notes.append(
                f"{name} has stalled spending: too few who come can be paid within it. "
                "Raise its tolerance, or check its shares."
            )
    return notes
