"""What a fixed or trained policy would earn and spend, estimated from a log."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from msgspec import Struct

from almoner import checks
from almoner.campaign.campaign import Campaign
from almoner.campaign.features.records import NO_LEVEL, Labels
from almoner.campaign.file.node import suggest
from almoner.errors import InputError
from almoner.models.request import Request
from almoner.offline.estimate.crossfit import UNAFFORDABLE, CrossFit
from almoner.offline.estimate.estimators import Estimates, Floats, certain, check_policy
from almoner.offline.kernels import weigh_all
from almoner.offline.logs.reader import Reading

_SEEN = "If this campaign learned from these same rows, the estimate flatters it."


class Evaluation(Struct, frozen=True):
    """Reward, and spend from each budget, per decision."""

    reward: Estimates
    spend: dict[str, Estimates]
    log: Reading
    warnings: list[str]


def evaluate(campaign: Any, log: Any, policy: Any = None, *, seed: int | None = None) -> Evaluation:
    """Estimate a policy's reward and spend by three methods, each with a 95% interval.

    `policy` is one of:

    - None: the best policy within the campaign's budgets and rules that can be learned from the
      log, with each row scored by a fit that did not see it
    - an arm's name, or a dict from arm to probability, for everyone
    - an arm's name for each row of the log, or an array of each row's probability of each arm
    - a `Campaign`, frozen as it now stands

    Only the first is held to the budgets. Raises `InputError` if the log does not cover the policy.
    """
    fit = CrossFit(campaign, log, seed)
    chances, prices = fit.best(fit.own) if policy is None else (_probabilities(fit, policy), 0.0)
    weighting = fit.weigh(chances)
    shared = fit.shared_variance(weighting, fit.own.budgets) if policy is None else 0.0
    spend = {
        name: weighting.estimates(fit.log.costs[:, budget], fit.costs[:, :, budget])
        for budget, name in enumerate(fit.spec.budgets)
    }
    warnings = fit.warnings + [_SEEN] * isinstance(policy, Campaign)
    warnings += [UNAFFORDABLE] * bool(np.isnan(prices).any())
    reward = weighting.estimates(fit.log.rewards, fit.rewards, shared)
    return Evaluation(reward, spend, fit.log.reading, warnings)


def _probabilities(fit: CrossFit, policy: Any) -> Floats:
    arms, n_arms, kept = fit.state.arms, fit.state.shape.n_arms, fit.log.kept
    if isinstance(policy, Campaign):
        return _frozen(fit, policy)
    if isinstance(policy, Mapping):
        mixture = np.zeros((1, n_arms))
        for name, chance in policy.items():
            mixture[0, _arm(arms, name)] += checks.number(f"policy[{name!r}]", chance, 0, 1)
        return np.tile(check_policy(mixture, 1, n_arms), (len(fit.log), 1))
    given = np.asarray(policy, object if isinstance(policy, list | tuple) else None)
    if given.ndim == 0:
        return fit.always(_arm(arms, policy))
    if len(given) != len(kept):
        raise InputError(f"policy has {len(given):,} rows, but the log has {len(kept):,}")
    if given.ndim > 1:
        return check_policy(given, len(kept), n_arms)[kept]
    return certain(np.array([_arm(arms, name) for name in given[kept].tolist()]), n_arms)


def _arm(arms: Labels, name: object) -> int:
    if (arm := arms.code(name)) == NO_LEVEL:
        raise InputError(f"policy: {name!r} is not an arm; {suggest(str(name), arms.names)}")
    return arm


def _frozen(fit: CrossFit, campaign: Campaign) -> Floats:
    ours, theirs = fit.spec, campaign.spec
    layouts = [
        (list(spec.arms.items()), list(spec.features.items()), [list(r.shares) for r in rules])
        for spec, rules in ((ours, ours.fairness), (theirs, theirs.fairness))
    ]
    if layouts[0] != layouts[1] or fit.state.records.columns != campaign.state.records.columns:
        raise InputError("policy: that campaign has other arms, features or groups than this one")
    state, chances = campaign.state, np.zeros(fit.rewards.shape)
    weigh_all(deepcopy(state.engine), state.encoder, Request(state.shape), fit.log.rows, chances)
    return chances
