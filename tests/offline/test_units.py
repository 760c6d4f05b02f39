import numpy as np
import polars as pl
import pytest
from scipy import stats

import almoner as al
from almoner.offline.estimate.crossfit import CrossFit
from almoner.offline.estimate.estimators import Scores
from almoner.offline.logs.reader import read_log


def test_a_row_goes_by_its_unit_then_its_id_and_else_stands_alone(world):
    homes = ["07", "7", "07", None, "NA", None, None, "3"]
    log = world.log(8).with_columns(
        home=pl.Series(homes), id=pl.Series([1, 2, 3, 3, 4, 4, None, 5])
    )
    units = read_log(al.Campaign(world.campaign(unit="home")).state, log).units
    together = {tuple(np.flatnonzero(units == unit)) for unit in range(units.max() + 1)}
    assert together == {(0, 2), (1,), (3,), (4, 5), (6,), (7,)}


def test_equal_units_give_students_interval_on_their_means():
    means = np.array([-3.0, -1.0, 0.0, 1.0, 3.0]) + 10
    found = Scores(np.repeat(means, 7), 0.0, np.repeat(np.arange(5), 7)).estimate()
    assert found.interval == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())


def test_no_unit_is_in_two_folds(world):
    fit = CrossFit(world.campaign(unit="room"), world.classrooms(0), 0)
    assert sum(len(set(fit.log.units[fold])) for fold in fit.folds) == 60


def test_a_sham_drawn_per_room_has_no_lift_in_replay(world):
    campaign = world.campaign(unit="room", horizon=300, budgets={"cash": 200}, fairness=[])
    results = [al.replay(campaign, world.classrooms(seed), runs=4) for seed in range(20)]
    lifts = [result.lift["fallback"] for result in results]
    assert sum(lift.interval[0] < 0 < lift.interval[1] for lift in lifts) >= 18
    assert np.mean([lift.value for lift in lifts]) < 0.03


def test_a_log_of_large_units_names_a_horizon_that_works(world):
    campaign, log = world.campaign(unit="room", fairness=[]), world.classrooms(0)
    with pytest.raises(al.InputError, match="too short") as refusal:
        al.replay(campaign, log)
    horizon = int(str(refusal.value).split("--horizon ")[1].split(",")[0])
    assert al.replay(campaign, log, horizon=horizon).horizon >= 200


def test_rows_repeated_by_a_join_are_not_new_evidence(world):
    campaign, log = world.campaign(horizon=500, budgets={"cash": 200}), world.log(3000)
    once = log.with_row_index("id")

    def widths(log):
        evaluated = al.evaluate(campaign, log, "call").reward.doubly_robust
        replayed = al.replay(campaign, log, runs=10).policies["fallback"]
        return np.ptp([evaluated.interval, replayed.interval], axis=1)

    assert (widths(pl.concat([once] * 4)) > 0.95 * widths(once)).all()


@pytest.mark.parametrize("study", [al.replay, al.frontier, al.evaluate])
def test_a_unit_must_be_in_the_log_and_have_enough_values(world, study):
    with pytest.raises(al.InputError, match="no column named 'room'"):
        study(world.campaign(unit="room"), world.log(500))
    with pytest.raises(al.InputError, match="only 6 values of 'room'"):
        study(world.campaign(unit="room"), world.classrooms(0, rooms=6))


def test_sparse_skewed_revenue_is_covered():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        revenue = (random.random(5000) < 0.01) * random.lognormal(0, 1.5, 5000)
        found = al.estimate_value(np.arange(5000) % 2, revenue, np.full(5000, 0.5), np.ones(5000))
        low, high = found.self_normalised.interval
        covered += low < 0.01 * np.exp(1.5**2 / 2) < high
    assert covered >= 0.93 * 400
