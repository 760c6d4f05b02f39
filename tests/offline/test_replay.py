import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import almoner as al
from almoner.cli import main
from almoner.models.request import Request
from almoner.offline.kernels import match
from almoner.offline.logs.reader import read_log

SHARED = Path(__file__).parents[3] / "shared"


@pytest.fixture(scope="module")
def result(world):
    return al.replay(world.campaign(), world.log(unequal=True), runs=8)


def test_it_matches_live_runs_though_the_log_favoured_the_needy(world, result):
    people, campaign = world.log(seed=1), world.campaign()
    means = world.means(people["need"].to_numpy())
    earned = []
    for seed in range(20):
        live, random = al.Campaign(campaign | {"seed": seed}), np.random.default_rng(seed)
        for row in random.choice(len(people), 2000).tolist():
            decision = live.decide(people.row(row, named=True))
            earned.append(means[row, list(campaign["arms"]).index(decision.arm)])
            live.observe(decision.id, int(random.random() < earned[-1]))
    low, high = result.policies["campaign"].interval
    runs = np.reshape(earned, (20, -1)).mean(axis=1)
    error = runs.std() / 20**0.5
    assert low - 2 * error < runs.mean() < high + 2 * error
    assert high - low < 0.05
    low, high = result.policies["fallback"].interval
    assert low < means[:, 0].mean() < high


def test_caps_hold_and_the_lift_is_found(result):
    for name in ("campaign", "lottery", "random"):
        assert 780 <= result.policies[name].spent["cash"] <= 800
        assert result.policies[name].fairness[0].gap <= 0.02
    assert result.policies["fallback"].spent == {"cash": 0}
    assert 0 < result.lift["random"].interval[0] < result.lift["fallback"].interval[0]


def test_the_lottery_is_the_best_arm_for_the_money(world, result):
    # A call adds 0.5·need² for 1, and a visit 0.6·need² for 2; the money pays for 40% of calls.
    nothing, call, _ = world.means(world.log(seed=1)["need"].to_numpy()).mean(axis=0)
    lottery = result.policies["lottery"]
    assert lottery.arms == pytest.approx({"nothing": 0.6, "call": 0.4, "visit": 0}, abs=0.002)
    assert lottery.interval[0] < 0.6 * nothing + 0.4 * call < lottery.interval[1]
    assert 0 < result.lift["lottery"].interval[0] < result.lift["random"].interval[0]


def test_each_group_has_its_lift(world, result):
    people = world.log(seed=1)
    for area, group in result.policies["lottery"].fairness[0].groups.items():
        nothing, call, _ = world.means(people.filter(area=area)["need"].to_numpy()).mean(axis=0)
        low, high = group.lift.interval
        assert low < 0.4 * (call - nothing) < high < low + 0.06


def test_the_lottery_keeps_caps_on_costs_that_vary(world):
    arms = {"nothing": {}, "call": {"cost": {"cash": {"field": "fare"}}}}
    layout = {"arm": "given", "probability": {"nothing": 1 / 3, "call": 1 / 3}}
    log = world.log().with_columns(fare=0.5 + 3 * pl.col("need") ** 3)
    runs = al.replay(world.campaign(arms=arms, log=layout, fairness=[]), log, runs=6).runs
    assert {run["lottery"].decisions for run in runs} == {2000}
    assert all(740 < run["lottery"].spending[0, -1] <= 800 for run in runs)


def test_thinning_undoes_unequal_probabilities(world):
    # The reward tells who was sampled: the log gave the fallback mostly to those with little need.
    log = world.log(unequal=True).with_columns(came=(pl.col("need") > 0.5).cast(int))
    assert log.filter(given="nothing")["came"].mean() < 0.42
    for outcome in al.replay(world.campaign(), log, runs=8).policies.values():
        assert outcome.reward == pytest.approx(log["came"].mean(), abs=0.02)


def test_a_row_that_is_not_matched_leaves_no_trace(world):
    state = al.Campaign(world.campaign()).state
    log, matched = read_log(state, world.log(3000)), np.zeros(500, np.int64)
    engine, request = deepcopy(state.engine), Request(state.shape)
    columns = log.rows, log.arms, log.rewards, log.reported, log.units
    assert (
        match(
            engine,
            state.encoder,
            request,
            *columns,
            np.arange(3000),
            matched,
            np.zeros(1, np.int64),
        )
        == 500
    )
    for row in matched:
        state.encoder.encode(log.rows[row], request)
        state.engine.propose(request)
        state.engine.commit(request, int(log.arms[row]))
        state.engine.update(request, int(log.arms[row]), log.rewards[row], log.reported[row])
    ours, theirs = engine.allocator, state.engine.allocator
    for part in (lambda of: of.books, lambda of: of.scorer.learner.model):
        np.testing.assert_equal(part(ours).snapshot(), part(theirs).snapshot())
    assert ours.books.rounds == 500


def test_more_runs_do_not_hide_the_luck_of_the_log(world):
    log = world.log(7000)
    low, high = al.replay(world.campaign(), log, runs=40).policies["fallback"].interval
    rewards = log.filter(given="nothing")["came"]
    assert (high - low) / 2 == pytest.approx(1.96 * rewards.std() / len(rewards) ** 0.5, rel=0.1)


def test_threads_do_not_change_the_numbers(world, result):
    again = al.replay(world.campaign(), world.log(unequal=True), runs=8, workers=1)
    assert (again.policies, again.lift) == (result.policies, result.lift)


def test_a_short_log_names_a_horizon_that_works(world):
    log = world.log(3000)
    with pytest.raises(al.InputError, match="too short for a horizon of 2000") as refusal:
        al.replay(world.campaign(), log)
    horizon = int(str(refusal.value).split("--horizon ")[1].split(",")[0])
    assert 800 < horizon < 1000
    scaled = al.replay(world.campaign(), log, horizon=horizon)
    assert scaled.budgets["cash"] == pytest.approx(0.4 * horizon)


def test_costs_come_from_their_columns_and_from_success(world):
    arms = {
        "nothing": {},
        "call": {"cost": {"cash": {"amount": 2, "paid": "on_success"}}},
        "visit": {"cost": {"hours": {"max": 5, "reported": "billed"}}},
    }
    campaign = world.campaign(arms=arms, budgets={"cash": 200, "hours": 300}, fairness=[])
    log = world.log().with_columns(billed=pl.when(given="visit").then(0.5))
    own = al.replay(campaign, log, runs=1).policies["campaign"]
    assert 290 <= own.spent["hours"] == pytest.approx(0.5 * 2000 * own.arms["visit"])
    assert 190 <= own.spent["cash"] <= 200 < 2 * 2000 * own.arms["call"]


@pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="needs Hillstrom's experiment")
def test_hillstrom(capsys):
    files = [str(SHARED / "examples/hillstrom.toml"), str(SHARED / "data/hillstrom.csv")]
    main(["replay", *files, "--runs", "20", "--json"])
    policies = json.loads(capsys.readouterr().out)["policies"]
    assert 245 <= policies["campaign"]["spent"]["postage"] <= 250
    assert policies["campaign"]["reward"] >= 0.125 > policies["random"]["reward"]
    assert policies["fallback"]["reward"] == pytest.approx(0.106, abs=0.001)
