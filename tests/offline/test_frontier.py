import math

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

import almoner as al
from almoner.report.findings import frontier_answer


@pytest.fixture(scope="module")
def result(world):
    return al.frontier(world.campaign(), world.log(30_000, unequal=True))


def best(world, budget, tolerance=None):
    people = world.log(20_000, seed=9)
    rules = [] if tolerance is None else [al.Parity(0, [0.5, 0.5], tolerance)]
    groups = (people["area"] == "south").to_numpy() if rules else None
    costs = np.tile([[0.0], [1.0], [2.0]], (len(people), 1, 1))
    return al.optimum(world.means(people["need"].to_numpy()), costs, [budget], rules, groups)


def test_each_budget_is_spent_and_earns_about_the_optimum(world, result):
    for step in result.budgets["cash"][:5]:
        assert step.point.spent["cash"] == pytest.approx(step.total, rel=0.01)
        low, high = step.point.reward.interval
        assert low - 0.005 < best(world, step.total / 2000, 0.02).reward < high + 0.005


def test_the_worth_of_money_is_the_slope_of_the_optimum(world, result):
    step = next(step for step in result.budgets["cash"] if step.total == 800)
    slope = (best(world, 0.5, 0.02).reward - best(world, 0.4, 0.02).reward) / 0.1
    assert 0 < step.worth.interval[0] < slope < step.worth.interval[1]


def test_the_price_of_fairness_is_found(world, result):
    (steps,) = result.fairness
    own = next(step for step in steps if step.tolerance == 0.02)
    true = best(world, 0.4).reward - best(world, 0.4, 0.02).reward
    assert 0 < own.cost.interval[0] < true < own.cost.interval[1]
    assert all(step.point.fairness[0].gap <= step.tolerance + 0.002 for step in steps)
    assert steps[-1].tolerance == math.inf
    unruled = steps[-1].point.fairness[0].groups
    assert unruled["south"].spend > 1.5 * unruled["north"].spend


def test_equal_spending_treats_fewer_where_help_is_dear(world):
    arms = {"nothing": {}, "call": {"cost": {"cash": {"field": "fare"}}}}
    layout = {"arm": "given", "probability": {"nothing": 1 / 3, "call": 1 / 3}}
    log = world.log().with_columns(fare=pl.when(area="south").then(3).otherwise(1))
    found = al.frontier(world.campaign(arms=arms, log=layout), log, scales=[1])
    north, south = found.campaign.fairness[0].groups.values()
    assert north.spend == pytest.approx(south.spend, abs=0.05)
    assert north.treated > 2.5 * south.treated


def test_without_features_the_budget_is_met_by_a_mixture(world):
    found = al.frontier(world.campaign(features={}, fairness=[]), world.log(), scales=[1])
    assert found.campaign.arms["call"] == pytest.approx(0.4, abs=0.01)


def test_noise_is_not_mistaken_for_lift(world):
    noise = np.random.default_rng(0).random((1500, 40))
    log = pl.concat([world.log(1500, effect=0), pl.DataFrame(noise)], how="horizontal")
    features = {name: {"range": [0, 1]} for name in log.columns[5:]}
    found = al.frontier(world.campaign(features=features), log, scales=[1, 2])
    assert all(lift.interval[0] < 0 < lift.interval[1] for lift in found.campaign.lift.values())
    assert "beats" not in " ".join(frontier_answer(found))


def test_a_rows_outcome_has_no_say_in_its_own_arm(world):
    from almoner.offline.estimate.crossfit import CrossFit

    log = world.log(2000)
    fit = CrossFit(world.campaign(), log, 0)
    inside = np.isin(np.arange(2000), fit.folds[0])
    flipped = log.with_columns(came=pl.Series(np.where(inside, 1 - log["came"], log["came"])))
    other = CrossFit(world.campaign(), flipped, 0)
    same = (fit.best(fit.own)[0] == other.best(other.own)[0]).all(axis=1)
    assert same[inside].all()
    assert not same[~inside].all()


def test_the_headline_is_what_targeting_adds_to_the_lottery(world, result):
    nothing, call, _ = world.means(world.log(seed=9)["need"].to_numpy()).mean(axis=0)
    own, lottery = result.campaign, 0.6 * nothing + 0.4 * call
    assert own.lottery.interval[0] < lottery < own.lottery.interval[1]
    low, high = own.lift["lottery"].interval
    assert 0 < low < best(world, 0.4, 0.02).reward - lottery < high
    headline = (
        f"Targeting beats a lottery with the same money by {100 * own.lift['lottery'].value:.2f}"
    )
    assert frontier_answer(result)[0].startswith(f"{headline} points")


def test_finding_the_one_good_arm_is_not_targeting(world):
    luck = np.random.default_rng(1).random(10_000)
    log = world.log(10_000).with_columns(
        came=pl.Series(luck) < 0.2 + 0.3 * (pl.col("given") == "call")
    )
    found = al.frontier(world.campaign(fairness=[]), log, scales=[])
    assert found.campaign.lift["random"].interval[0] > 0
    assert frontier_answer(found)[0].startswith(
        "This log cannot tell targeting apart from a lottery"
    )


@pytest.mark.parametrize("billed", [0.0, 0.5])
def test_missing_bills_buy_no_lift_over_the_lottery(world, billed):
    log, (luck, heard) = world.log(8000), np.random.default_rng(1).random((2, 8000))
    log = log.with_columns(
        came=pl.Series(luck) < 0.2 + 0.3 * (pl.col("given") != "nothing"),
        cash=np.where(heard < billed, 0.2, np.nan),
    )
    paid = {"cost": {"cash": {"max": 2}}}
    campaign = world.campaign(arms={"nothing": {}, "call": paid, "visit": paid}, fairness=[])
    found = al.frontier(campaign, log, scales=[]).campaign
    assert found.spent["cash"] == pytest.approx(800, rel=0.1)
    assert found.lift["lottery"].interval[0] < 0 < found.lift["lottery"].interval[1]


def test_the_budget_that_reaches_a_target(world, result):
    target = result.budget_for(best(world, 0.25, 0.02).reward)
    assert target.least < 500 < target.enough
    assert target.total == pytest.approx(500, rel=0.15)
    assert result.budget_for(0.1).total == 0
    upper = replace(result, budgets={"cash": result.budgets["cash"][4:]})
    assert upper.budget_for(0.1).least == 0
    assert result.budget_for(0.9).least is None
    with pytest.raises(al.InputError, match="from 0 to 1, not 35"):
        result.budget_for(35)


def test_each_group_has_its_lift_and_two_policies_their_difference(world):
    log = world.log(unequal=True)
    means, south = world.means(log["need"].to_numpy()), (log["area"] == "south").to_numpy()
    result = al.evaluate(world.campaign(), log, "visit", against={"visit": 0.9, "call": 0.1})
    for group, rows in zip(result.fairness[0].groups.values(), (~south, south), strict=True):
        low, high = group.lift.interval
        assert low < (means[rows, 2] - means[rows, 0]).mean() < high < low + 0.06
    low, high = result.difference.reward.interval
    assert low < 0.1 * (means[:, 2] - means[:, 1]).mean() < high
    assert high - low < 0.2 * np.ptp(result.reward.doubly_robust.interval)
    assert result.difference.spend["cash"].value == pytest.approx(0.1)
