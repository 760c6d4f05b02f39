"""The policy that a campaign file describes."""

import inspect
import math
from typing import Any

import numpy as np

from almoner.budget.provision import FallbackProvision
from almoner.budget.rules.parity import Parity
from almoner.campaign.features.arms import arm_features
from almoner.campaign.file.node import suggest
from almoner.campaign.file.spec import DEFAULT_POLICY, Spec
from almoner.compiled import Floats
from almoner.errors import InputError
from almoner.models.request import Shape
from almoner.policies.budgeted import Budgeted
from almoner.policies.catalogue import find_learner, learners
from almoner.policies.policy import Policy
from almoner.recipes import rebuild


def assemble(spec: Spec, shape: Shape, blind: bool = False) -> Budgeted:
    """With `blind`, the baseline that spends the same budgets under the same rules at random."""
    options = {} if blind else dict(spec.policy or {})
    pacer = options.pop("pacer", None)
    try:
        inner, pacer = _learner(spec, shape, options), rebuild(pacer)
    except InputError as error:
        raise InputError(f"policy: {error}") from None
    dearest = declared_costs(spec).max(axis=0)
    policy = Budgeted(
        inner,
        list(spec.budgets.values()),
        spec.horizon,
        pacer=pacer,
        parity=_parity(spec, dearest),
        max_costs=_cost_table(spec, lambda cost: cost.max),
        success_costs=_cost_table(spec, lambda cost: cost.paid and cost.amount),
        dearest=dearest,
        blind=blind,
    )
    if spec.reward.better == "lower":
        policy.engine.scorer.prefer_lower(*spec.reward.range or (0.0, 1.0))
    if spec.wait is not None:
        scorer, quiet = policy.engine.scorer, spec.wait.reward
        seen = scorer.pivot - quiet if scorer.mirrored else quiet
        policy.learner.model.read_silence(spec.wait.duration, seen)
    elif spec.reward.kind == "binary":
        policy.learner.model.read_silence(math.inf, float(policy.engine.scorer.mirrored))
    if not spec.fallback.free:
        policy.engine.books.provision = FallbackProvision(len(spec.budgets))
    return policy


def declared_costs(spec: Spec) -> Floats:
    """Per arm and budget, the most that a decision can cost now; 0 where each request says."""
    offered = np.array([not arm.retired for arm in spec.arms.values()])
    return np.where(offered[:, None], _cost_table(spec, lambda cost: cost.declared), 0.0)


def _cost_table(spec: Spec, amount: Any) -> Floats:
    table = np.zeros((len(spec.arms), len(spec.budgets)))
    for row, arm in zip(table, spec.arms.values(), strict=True):
        row[:] = [(name in arm.cost and amount(arm.cost[name])) or 0.0 for name in spec.budgets]
    return table


def _learner(spec: Spec, shape: Shape, options: dict[str, Any]) -> Policy:
    name = options.pop("name", DEFAULT_POLICY)
    if (maker := find_learner(name)) is None:
        raise InputError(f"{name!r} is not a policy; {suggest(name, learners())}")
    known = {
        "n_arms": shape.n_arms,
        "n_features": shape.n_features,
        "seed": spec.seed,
        "reward_range": spec.reward.range,
        "arm_features": arm_features(spec),
    }
    for key in known.keys() & options.keys():
        raise InputError(f"{key} follows from the rest of the file; leave it out")
    taken = inspect.signature(maker.__init__).parameters
    if "horizon" in taken:
        options.setdefault("horizon", spec.horizon)
    policy: Policy = rebuild(
        {"name": name, **options, **{key: known[key] for key in known if key in taken}}
    )
    if policy.learner.model.binary and spec.reward.kind != "binary":
        raise InputError(f"{name} needs a binary reward")
    return policy


def _parity(spec: Spec, dearest: Floats) -> list[Parity]:
    rules = []
    for index, rule in enumerate(spec.fairness):
        budget, shares = list(spec.budgets).index(rule.budget), list(rule.shares.values())
        payment, tolerance = float(dearest[budget]), rule.tolerance
        if tolerance is None:
            least = Parity(budget, shares, 0.0).smallest_tolerance(payment, spec.horizon)
            tolerance = max(payment / math.sqrt(spec.horizon), least)
        rules.append(Parity(budget, shares, tolerance))
        rules[-1].check_room(payment, spec.horizon, f"fairness[{index}].tolerance")
    return rules
