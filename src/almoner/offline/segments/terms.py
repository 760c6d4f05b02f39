"""A campaign's terms, as they bear on some people: what may be spent, and who may have what."""

import math
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from almoner.budget.rules.parity import Parity
from almoner.campaign.assembly import declared_costs
from almoner.campaign.file.spec import Spec, direction
from almoner.campaign.state import State
from almoner.compiled import Floats
from almoner.offline.openings import open_arms
from almoner.offline.pooled import Pooled
from almoner.offline.segments.allocation import Forecast
from almoner.offline.segments.judge import predict


class Allowance(NamedTuple):
    """Each budget's total for `horizon` decisions. `pooled` adds the limits of a log's study."""

    horizon: int
    totals: dict[str, float]
    pooled: Pooled | None = None

    @classmethod
    def live(cls, spec: Spec, export: pl.DataFrame) -> Self:
        """A budget that renews allows what the decisions so far have spent and held of it."""
        if not spec.renews:
            return cls(spec.horizon or len(export), spec.totals)
        totals = {
            name: float((export[f"{name}_spent"] + export[f"{name}_held"]).sum())
            if budget.every
            else budget.total * len(export) / (spec.horizon or len(export))
            for name, budget in spec.terms.items()
        }
        return cls(len(export), totals)


def forecast(state: State, people: Floats, allowance: Allowance) -> Forecast:
    """By the state's model, for the arms that are on offer. Gains are net of any `min_return`."""
    spec, offered, met = state.spec, state.encoder.offered, open_arms(state, people)
    rewards, costs = predict(state, people)
    gains = direction(spec.reward.better) * (rewards - rewards[:, :1])
    gains -= (costs - costs[:, :1]) @ [budget.min_return for budget in spec.terms.values()]
    # Parity goes by these people's own shares, so that chance in who came does not bend a rule.
    groups, parity = np.zeros((len(people), 0), np.int64), []
    codes, dearest = people[:, state.records.group_columns].T, declared_costs(spec).max(axis=0)
    for rule, own, column in zip(spec.fairness, state.policy.parity, codes, strict=True):
        _, members, heads = np.unique(column, return_inverse=True, return_counts=True)
        tolerance = own.tolerance
        if spec.terms[rule.budget].every:
            tolerance = rule.tolerance or dearest[own.budget] / math.sqrt(allowance.horizon)
        if len(heads) > 1:
            groups = np.column_stack([groups, members])
            parity.append(Parity(own.budget, heads / len(people), tolerance))
    budgets = np.array(list(allowance.totals.values()), np.float64) / allowance.horizon
    if allowance.pooled is not None:
        costs, budgets = allowance.pooled.with_limits(np.arange(len(people)), costs, budgets)
    gains, costs = gains * met, np.where(met[..., None], costs, costs[:, :1])
    return Forecast(gains[:, offered], costs[:, offered], groups, budgets, parity)
