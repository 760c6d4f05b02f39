"""Studies of a live campaign's own log."""

import numpy as np
import polars as pl
import pytest

import almoner as al
from almoner.offline.estimate.evidence import Evidence, LiveEvidence
from almoner.offline.logs.reader import read_log
from almoner.report.findings import frontier_answer

ROWS = 12_000


@pytest.fixture(scope="module")
def settings(world):
    return world.campaign(horizon=ROWS, budgets={"cash": 0.3 * ROWS}, fairness=[])


@pytest.fixture(scope="module")
def export(world, settings):
    people, live = world.log(ROWS, seed=3), al.Campaign(settings)
    came = np.random.default_rng(0).random((ROWS, 1)) < world.means(people["need"].to_numpy())
    for record, outcomes in zip(people.iter_rows(named=True), came.tolist(), strict=True):
        decision = live.decide(record)
        live.observe(decision.id, outcomes[list(settings["arms"]).index(decision.arm)])
    return live.export()


def best(world, budget):
    means = world.means(world.log(seed=9)["need"].to_numpy())
    return al.optimum(means, np.tile([[0.0], [1.0], [2.0]], (len(means), 1, 1)), [budget]).reward


def test_an_export_prices_the_next_quarter_and_marks_where_it_ends(world, settings, export):
    result = al.frontier(settings, export)
    own = next(step for step in result.budgets["cash"] if step.total == 0.3 * ROWS)
    assert own.point.reward.interval[0] < best(world, 0.3) < own.point.reward.interval[1]
    slope = (best(world, 0.375) - best(world, 0.3)) / 0.075
    assert 0 < own.worth.interval[0] < slope < own.worth.interval[1]
    assert 1.2 * ROWS in result.unanswered["cash"]
    assert "The log cannot speak to budgets for “cash”" in " ".join(frontier_answer(result))
    assert "cannot tell" in al.frontier_page(result).html()
    assert al.evaluate(settings, export).reward.doubly_robust == own.point.reward


def test_a_trial_extends_what_an_export_can_say(world, settings, export):
    trial = world.log(6000)
    listed = settings | {
        "log": {"arm": "given", "probability": dict.fromkeys(settings["arms"], 1 / 3)}
    }
    joined = al.frontier(settings, [trial, export], scales=[4])
    assert (joined.log.used, joined.unanswered) == (6000 + ROWS, {"cash": []})
    low, high = joined.budgets["cash"][-1].point.reward.interval
    assert low < best(world, 1.2) < high + 0.005
    stacked = [trial.drop("chance"), export.rename({"chance": "probability"})]
    found = al.evaluate(listed, pl.concat(stacked, how="diagonal_relaxed")).reward.doubly_robust
    assert found.value == pytest.approx(joined.campaign.reward.value)


def test_a_switch_is_overlap_weighted_so_a_moving_baseline_cancels():
    random, rows = np.random.default_rng(0), 40_000
    time = np.linspace(0, 1, rows)
    chance = 0.5 * (1 - time) ** 4 + 1e-4
    arms = 1 * (random.random(rows) < chance)
    outcomes, chances = 0.1 * arms + time, np.column_stack([1 - chance, chance])
    trial = Evidence(arms, chances[range(rows), arms], np.arange(rows), outcomes, 0 * chances)
    gift, nothing = np.eye(2)[[1] * rows], np.eye(2)[[0] * rows]
    found = LiveEvidence.of(trial, chances).helped(gift - nothing, gift - nothing).estimate()
    assert found.value == pytest.approx((arms - chance) @ outcomes / (chance @ (1 - chance)))
    assert outcomes[arms == 1].mean() < outcomes[arms == 0].mean()
    assert 0 < found.interval[0] < 0.1 < found.interval[1]


def test_an_arm_that_was_barred_gets_no_figure(settings, export):
    barred = export.with_columns(
        probability_of_visit=pl.when(given="visit").then("probability_of_visit").otherwise(0.0)
    )
    with pytest.raises(al.InputError, match="had masked an arm"):
        al.evaluate(settings, barred, "visit")


def read(settings, log):
    return read_log(al.Campaign(settings).state, log)


def marked(export, where, status):
    return export.with_columns(
        status=pl.when(where).then(pl.lit(status)).otherwise("status"),
        came=pl.when(~where).then("came"),
    )


@pytest.mark.parametrize("wait", [{"wait": {"days": 7, "reward": 0}}, {}])
def test_quick_successes_do_not_count_before_their_peers_are_in(settings, export, wait):
    early = marked(export, (pl.col("round") > 9000) & (pl.col("came") == 0), "waiting")
    log = read(settings | wait, early)
    assert log.reading.too_recent == pytest.approx(3000, abs=200)
    assert log.rewards.mean() == pytest.approx(export["came"].mean(), abs=0.01)


def test_outcomes_that_never_come_do_not_hide_those_still_coming(settings, export):
    lost = pl.col("round") % 20 == 0
    assert read(settings, marked(export, lost, "waiting")).reading.too_recent < 100
    slow = (pl.col("round") > 9000) & (pl.col("came") == 0)
    log = read(settings, marked(export, lost | slow, "waiting"))
    assert log.reading.too_recent == pytest.approx(3000, abs=200)
    assert log.rewards.mean() == pytest.approx(export["came"].mean(), abs=0.01)


def test_decisions_that_expired_before_their_slow_successes_came_do_not_count(settings, export):
    slow = (pl.col("came") == 1) & (pl.col("round") % 2 == 0)
    overdue = slow & (pl.col("round") > 9000)
    expired = export.with_columns(
        status=pl.when(overdue)
        .then(pl.lit("expired"))
        .when(slow)
        .then(pl.lit("late"))
        .otherwise("status"),
        came=pl.when(overdue).then(0).otherwise("came"),
    )
    log = read(settings | {"wait": {"days": 7, "reward": 0}}, expired)
    assert log.reading.too_recent == pytest.approx(3000, abs=300)


def test_failures_of_one_arm_that_go_unreported_are_refused(settings, export):
    hidden = (pl.col("given") != "nothing") & (pl.col("came") == 0)
    with pytest.raises(al.InputError, match="go unreported more often after"):
        read(settings, marked(export, hidden, "waiting"))


def test_cancelled_no_shows_count_as_first_assigned(settings, export):
    tidied = marked(export, (pl.col("given") != "nothing") & (pl.col("came") == 0), "cancelled")
    assert read(settings, tidied).rewards.tolist() == export["came"].to_list()
    lower = settings | {"reward": settings["reward"] | {"better": "lower"}}
    with pytest.raises(al.InputError, match="cancelled more often"):
        read(lower, tidied)


def test_a_fallback_that_is_cancelled_more_often_is_refused(settings, export):
    some = pl.col("round") % 5 == 0
    assert read(settings, marked(export, some, "cancelled")).reading.cancelled == ROWS // 5
    with pytest.raises(al.InputError, match="'nothing' was cancelled more often"):
        read(settings, marked(export, some & (pl.col("given") == "nothing"), "cancelled"))
