"""What one run of a replay earned and spent, from the rows that it matched."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from almoner.offline.estimate.estimators import Floats, Ints
from almoner.offline.logs.log import Log

if TYPE_CHECKING:
    from almoner.campaign.state import State

_CHECKPOINTS = 100


@dataclass(frozen=True)
class GroupTally:
    """One fairness rule's totals. Every array has a row per group."""

    arms: Ints
    rewards: Floats
    spent: Floats
    gaps: Floats  # At each checkpoint: (S_g/γ_g − S)/T.
    widest_gap: float  # At any round.


@dataclass(frozen=True)
class Tally:
    reward: float
    decisions: int  # Fewer than the horizon, if the money ran out.
    spending: Floats  # Per budget, at each checkpoint.
    arms: Ints
    groups: list[GroupTally]


def checkpoints(horizon: int) -> Ints:
    return np.unique(np.ceil(np.linspace(0, horizon, _CHECKPOINTS + 1)[1:]).astype(np.int64))


def tally_run(state: "State", log: Log, rows: Ints) -> Tally:
    costs = log.costs[rows]
    spending = costs.cumsum(axis=0)[_reached(state, rows) - 1].T
    # Summed exactly and shown as people write it, so that 5,000 × 0.05 is 250.
    spending[:, -1] = [float(f"{math.fsum(column):.15g}") for column in costs.T]
    return Tally(
        float(log.rewards[rows].mean()),
        len(rows),
        spending,
        np.bincount(log.arms[rows], minlength=state.shape.n_arms),
        [_tally_groups(state, log, rows, rule) for rule in range(len(state.spec.fairness))],
    )


def _reached(state: "State", rows: Ints) -> Ints:
    return np.minimum(checkpoints(state.spec.planned), len(rows))


def _tally_groups(state: "State", log: Log, rows: Ints, rule: int) -> GroupTally:
    parity, n_arms = state.policy.parity[rule], state.shape.n_arms
    groups, costs = log.groups[rows, rule].astype(np.int64), log.costs[rows, parity.budget]
    size, rounds = len(parity.shares), _reached(state, rows)
    gaps, widest = np.zeros((size, len(rounds))), 0.0
    for group, share in enumerate(parity.shares):
        gap = (costs * ((groups == group) / share - 1)).cumsum() / state.spec.planned
        gaps[group], widest = gap[rounds - 1], max(widest, np.abs(gap).max())
    return GroupTally(
        np.bincount(groups * n_arms + log.arms[rows], minlength=size * n_arms).reshape(size, -1),
        np.bincount(groups, log.rewards[rows], size).astype(np.float64),
        np.bincount(groups, costs, size).astype(np.float64),
        gaps,
        float(f"{widest:.10g}"),
    )
