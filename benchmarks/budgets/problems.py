"""Budgeted problems with known optima, each a campaign file, a population and its true means.

Defaults were tuned on TUNED with population seed 0 and simulation seeds below 100, never on UNSEEN.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

import almoner as al

PEOPLE = 20_000
UNIT = {"range": [0, 1]}


class Case(NamedTuple):
    spec: dict
    people: dict
    means: np.ndarray
    noise: float | None = None
    reported: np.ndarray | None = None

    def problem(self, **options):
        people = pl.DataFrame(self.people or {"row": np.arange(PEOPLE)})
        return al.problems.from_campaign(
            self.spec, people, self.means, noise=self.noise, reported_costs=self.reported, **options
        )


def campaign(horizon, features, arms, fairness=(), reward=None, **per_round):
    """`arms` maps each paid arm to its cost in cash, or to its costs by budget."""
    costs = {
        n: c if isinstance(c, dict) and c.keys() <= per_round.keys() else {"cash": c}
        for n, c in arms.items()
    }
    return {
        "horizon": horizon,
        "reward": reward or {"kind": "binary"},
        "features": features,
        "budgets": {name: round(rate * horizon, 6) for name, rate in per_round.items()},
        "arms": {"nothing": {}} | {name: {"cost": cost} for name, cost in costs.items()},
        "fairness": list(fairness),
    }


def parity(shares, tolerance=None, budget="cash"):
    shares = {f"g{g}": share for g, share in enumerate(shares)}
    return {"budget": budget, "by": "group", "shares": shares, "tolerance": tolerance}


def population(rng, count, shares=None, size=PEOPLE):
    """Features uniform on [0, 1], a line each, with their columns and declarations."""
    x = rng.random((count, size))
    people = {f"x{i}": line for i, line in enumerate(x)}
    features = dict.fromkeys(people, UNIT)
    group = None
    if shares is not None:
        group = rng.choice(len(shares), size, p=shares)
        people["group"] = [f"g{g}" for g in group]
        features["group"] = {"levels": [f"g{g}" for g in range(len(shares))]}
    return x, group, people, features


def with_effects(baseline, *effects):
    zeros = np.zeros(np.shape(baseline) or PEOPLE)
    return np.column_stack([baseline + effect + zeros for effect in (0, *effects)])


def court(rng, horizon):
    """The court problem from its raw fields, so the model lacks the products with the group."""
    (age, proximity, poverty), group, people, features = population(rng, 3, [0.5, 0.5])
    boost = 2 - group
    rules = [parity([0.5, 0.5], 0.025, budget) for budget in ("rides", "vouchers")]
    arms = {"voucher": {"vouchers": 1}, "ride": {"rides": 1}}
    spec = campaign(horizon, features, arms, rules, rides=0.05, vouchers=0.2)
    return Case(spec, people, expit(with_effects(-age, boost * proximity, 2 * boost * poverty)))


def fares(rng, horizon):
    """Fares from 14 to 420, dearer for a 14% group."""
    x, group, people, features = population(rng, 3, [0.86, 0.14])
    people["fare"] = (14 * 30 ** (x[0] ** np.where(group, 0.7, 1.8))).round(2)
    arms = {"voucher": 7.5, "ride": {"field": "fare"}}
    spec = campaign(horizon, features, arms, [parity([0.86, 0.14], 1.0)], cash=6)
    means = expit(with_effects(0.3 - x[1] - x[0], 0.5 * (1 - x[0]), 1.2 + 1.5 * x[2] + x[0]))
    return Case(spec, people, means)


def eight_groups(rng, horizon):
    """Eight groups of 6% to 22%, whose needs differ."""
    shares = [0.22, 0.18, 0.15, 0.12, 0.1, 0.09, 0.08, 0.06]
    x, group, people, features = population(rng, 3, shares)
    need = np.linspace(0.6, -0.2, 8)[group]
    spec = campaign(horizon, features, {"call": 2, "visit": 9}, [parity(shares)], cash=1.5)
    means = expit(with_effects(x[0] - 1, 0.1 + 0.7 * x[1], 0.5 + need + 2 * x[2]))
    return Case(spec, people, means)


def twenty_arms(rng, horizon):
    """Nineteen offers of different prices, each suited to different people."""
    x, _, people, features = population(rng, 4)
    prices = rng.uniform(1, 5, 19).round(2)
    effects = rng.uniform(0, 0.5, (19, 1)) * prices[:, None] + rng.normal(0, 0.8, (19, 4)) @ (
        x - 0.5
    )
    spec = campaign(horizon, features, {f"offer {a}": p for a, p in enumerate(prices)}, cash=1.0)
    return Case(spec, people, expit(with_effects(x[0] - 1.2, *effects)))


def forty_features(rng, horizon):
    """Four of forty features matter."""
    x, _, people, features = population(rng, 40)
    spec = campaign(horizon, features, {"letter": 1, "call": 3}, cash=0.5)
    means = expit(with_effects(x[0] + x[1] - 1.5, 1.2 * x[2] - 0.1, 2.5 * x[3]))
    return Case(spec, people, means)


def no_features(rng, horizon):
    """The optimum mixes two paid arms."""
    spec = campaign(horizon, {}, {"small": 1, "medium": 2.5, "large": 5}, cash=1.6)
    return Case(spec, {}, with_effects(0.2, 0.15, 0.27, 0.33))


def rare_success(rng, horizon):
    """One in a hundred succeeds without help."""
    x, _, people, features = population(rng, 3)
    spec = campaign(horizon, features, {"mail": 1, "gift": 4}, cash=0.6)
    baseline = logit(0.01) + x[0] - 0.5
    return Case(spec, people, expit(with_effects(baseline, 1.2 * x[1], 0.5 + 2 * x[2])))


def money(rng, horizon):
    """Rewards are sales, with noise larger than any effect."""
    x, _, people, features = population(rng, 5)
    reward = {"kind": "number", "range": [0, 200]}
    spec = campaign(horizon, features, {"coupon": 5, "bundle": 12}, reward=reward, cash=2.5)
    means = with_effects(40 + 50 * x[0] + 20 * x[1], 16 * x[2], 30 * x[3] + 8 * x[0] - 4)
    return Case(spec, people, means, noise=35.0)


def harmful_arm(rng, horizon):
    """The cheapest arm does harm, and another harms some people."""
    x, _, people, features = population(rng, 4)
    spec = campaign(horizon, features, {"threat": 0.5, "nudge": 1, "help": 4}, cash=0.9)
    means = expit(with_effects(x[0] - 0.5, -0.8, 2.4 * (x[1] - 0.5), 0.5 + x[2]))
    return Case(spec, people, means)


def tiny_budget(rng, horizon):
    """√T people can be helped."""
    x, _, people, features = population(rng, 2)
    spec = campaign(horizon, features, {"grant": 1}, cash=horizon**-0.5)
    return Case(spec, people, expit(with_effects(x[0] - 1.5, 0.5 + 2.5 * x[1])))


def paid_on_success(rng, horizon):
    """Refunds that cost money only when they work."""
    x, _, people, features = population(rng, 3)
    arms = {f"refund {n}": {"amount": n, "paid": "on_success"} for n in (5, 20)}
    spec = campaign(horizon, features, arms, cash=2.0)
    means = expit(with_effects(2.5 * x[0] - 2, 0.3 + 0.7 * x[1], 1 + 1.5 * x[1]))
    return Case(spec, people, means)


def billed_later(rng, horizon):
    """A caseworker's bill, of at most 60, depends on the person."""
    x, _, people, features = population(rng, 3, [0.7, 0.3])
    arms = {"text": 1.5, "caseworker": {"max": 60}}
    spec = campaign(horizon, features, arms, [parity([0.7, 0.3])], cash=5.0)
    means = expit(with_effects(x[0] - 1, 0.25 * x[0], 0.8 + 1.8 * x[1]))
    return Case(spec, people, means, reported=with_effects(0, 0, 8 + 35 * x[2])[..., None])


def small_group(rng, horizon):
    """A 5% group that gains less, and must have its share."""
    x, group, people, features = population(rng, 4, [0.95, 0.05])
    spec = campaign(
        horizon, features, {"leaflet": 3, "tutor": 10}, [parity([0.95, 0.05])], cash=2.0
    )
    means = expit(with_effects(x[0] - x[1], 0.8 * x[2], 0.6 + 1.8 * x[3] - 0.9 * group))
    return Case(spec, people, means)


def loose_budget(rng, horizon):
    """The budget could give everyone the dearest arm."""
    x, _, people, features = population(rng, 5)
    spec = campaign(horizon, features, {"a": 1, "b": 2, "c": 3}, cash=4.0)
    means = expit(with_effects(x[0] - 1, 1.5 * x[1], 1.5 * x[2], 2 * x[3] - x[1]))
    return Case(spec, people, means)


def wrong_model(rng, horizon):
    """Effects with a threshold and a hump, which no logistic line can match."""
    x, _, people, features = population(rng, 3)
    spec = campaign(horizon, features, {"step": 1, "hump": 2}, cash=0.5)
    hump = 0.35 * np.exp(-(((x[2] - 0.65) / 0.3) ** 2))
    return Case(spec, people, with_effects(0.15 + 0.4 * x[0] ** 2, 0.03 + 0.2 * (x[1] > 0.6), hump))


def two_budgets(rng, horizon):
    """Cash and staff hours, with an arm that takes both and three groups."""
    shares = [0.5, 0.3, 0.2]
    x, group, people, features = population(rng, 4, shares)
    people["hours"] = (0.5 + 2.5 * x[3]).round(1)
    arms = {
        "grant": {"cash": 30},
        "advice": {"staff": 1},
        "both": {"cash": 20, "staff": {"field": "hours"}},
    }
    spec = campaign(horizon, features, arms, [parity(shares)], cash=5.0, staff=0.3)
    means = expit(with_effects(-x[0], 2 * x[1], 0.2 + x[2], 1 + x[1] + x[2] + 0.3 * group))
    return Case(spec, people, means)


def model_calls(rng, horizon):
    """Graded answers from three models whose bills, known afterwards, differ thirtyfold."""
    x, _, people, features = population(rng, 6)
    arms = {"small": {"max": 0.002}, "medium": {"max": 0.01}, "large": {"max": 0.06}}
    reward = {"kind": "number", "range": [0, 10]}
    spec = campaign(horizon, features, arms, reward=reward, cash=0.004)
    means = with_effects(6 - 4 * x[0], 0.5 + 0.5 * x[1], 0.8 + 1.5 * x[0], 1 + 3 * x[0])
    length = 0.1 + 0.5 * x[2] ** 2
    bills = with_effects(0, 0.002 * length, 0.01 * length, 0.06 * length)[..., None]
    return Case(spec, people, means, noise=2.0, reported=bills)


def regions(rng, horizon):
    """Effects that differ among twelve regions, with a bonus paid on success."""
    x, _, people, features = population(rng, 2)
    region = rng.integers(12, size=PEOPLE)
    people["region"], features["region"] = region, {"levels": list(range(12))}
    arms = {"reminder": 0.5, "bonus": {"amount": 10, "paid": "on_success"}}
    spec = campaign(horizon, features, arms, cash=1.5)
    local = rng.normal(0, 0.5, (2, 12))[:, region]
    means = expit(with_effects(x[0] - 1.3 + local[0], 0.3 * x[1], 1.3 + local[1]))
    return Case(spec, people, means)


def all_helped(rng, horizon):
    """Money for everyone, rewards in points, and four arms that each suit some people."""
    x, _, people, features = population(rng, 6)
    reward = {"kind": "number", "range": [0, 100]}
    spec = campaign(horizon, features, dict.fromkeys("abcd", 2), reward=reward, cash=2.5)
    effects = 6 + rng.normal(0, 8, (4, 6)) @ (x - 0.5)
    return Case(spec, people, with_effects(35 + 20 * x[0], *effects), noise=12.0)


def flat_rides(rng, horizon):
    """One paid arm at fares of 5 to 150, whose effect barely varies."""
    x, _, people, features = population(rng, 4, [0.6, 0.3, 0.1])
    people["fare"] = (5 * 30 ** x[0]).round(2)
    rule = parity([0.6, 0.3, 0.1], 0.5)
    spec = campaign(horizon, features, {"ride": {"field": "fare"}}, [rule], cash=8.0)
    return Case(spec, people, expit(with_effects(x[1] - x[2] - 0.3, 0.8 + 0.4 * x[3])))


TUNED = [
    court,
    fares,
    eight_groups,
    twenty_arms,
    forty_features,
    no_features,
    rare_success,
    money,
    harmful_arm,
    tiny_budget,
    paid_on_success,
    billed_later,
    loose_budget,
    wrong_model,
]
UNSEEN = [small_group, all_helped, flat_rides, two_budgets, model_calls, regions]
