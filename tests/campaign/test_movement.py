"""Status says what has moved and since when, and says nothing of a steady campaign."""

import numpy as np
import polars as pl
import pytest
from live import Clock, same_state

import almoner as al
from almoner.campaign.features.shifts import find_shifts
from almoner.report.status import status_page, tables
from almoner.tables.read import read_table

DAY, LOT = 86_400, 250
ARMS = ["nothing", "call", "visit"]
SPEC = {
    "horizon": 20_000,
    "holdout": 0.2,
    "reward": {"kind": "binary"},
    "features": {
        "need": {"range": [0, 1]},
        "income": {"range": [0, 5000]},
        "area": {"levels": ["north", "south", "isle"]},
        "note": {"size": 4},
    },
    "budgets": {"cash": 10_000},
    "arms": {"nothing": {}, "call": {"cost": {"cash": 1}}, "visit": {"cost": {"cash": 1}}},
}


def crowd(random, day, income=1000, south=0.3, topic=0.0):
    notes = random.normal(0, 0.5, (LOT, 4)) + topic * np.array([1, -1, 1, 0])
    return pl.DataFrame(
        {
            "id": [f"p{day}-{i}" for i in range(LOT)],
            "need": random.random(LOT),
            "income": random.exponential(income, LOT),
            "area": random.choice(["north", "south", "isle"], LOT, p=[0.998 - south, south, 0.002]),
            "note": notes,
        }
    )


def steady(need, late):
    return 0.3 + np.outer(need - 0.5, [0.0, 0.5, -0.5]) + [0, 0.1, 0.1]


def run(truth=steady, later=None, seed=0, spec=SPEC, live=None):
    """Yields the campaign after each of 32 days. Things may differ from decision 4,001 on."""
    random, clock = np.random.default_rng(seed), Clock()
    live = live or al.Campaign(spec | {"seed": seed}, clock=clock)
    for day in range(32):
        people = crowd(random, day, **(later or {}) if day >= 16 else {})
        arms = [ARMS.index(arm) for arm in live.assign(people)["arm"]]
        means = truth(people["need"].to_numpy(), day >= 16)[range(LOT), arms]
        binary = spec["reward"]["kind"] == "binary"
        rewards = (random.random(LOT) < means) * 1 if binary else random.normal(100 * means, 20)
        live.observe_many(people.select("id", reward=rewards))
        clock.now += DAY
        yield live


def moved(*arguments, **options):
    *_, live = run(*arguments, **options)
    return {(m.what, m.name): m for m in live.status().movements}


@pytest.mark.parametrize("seed", range(4))
def test_a_steady_campaign_has_no_note_on_any_day(seed):
    assert not any(live.status().movements for live in run(seed=seed))


def test_wide_steady_data_have_no_shift_however_rare_their_flags():
    random, shares = np.random.default_rng(0), np.geomspace(1e-4, 0.9, 500)
    flags = random.random((20_000, 500)) < shares
    assert not any(find_shifts(flags[:rows]).evidence.any() for rows in range(50, 20_000, 250))


def test_a_daily_cycle_is_no_shift_and_a_drift_is():
    random, time = np.random.default_rng(0), np.linspace(0, 1, 16_000)
    shares = np.column_stack([0.5 + 0.4 * np.sin(2 * np.pi * 7.5 * time), 0.3 + 0.3 * time])
    assert (find_shifts(random.random(shares.shape) < shares).evidence > 0).tolist() == [0, 1]


def test_features_that_moved_are_named_with_when_and_by_how_much():
    *_, live = run(later={"income": 1600, "south": 0.5, "topic": 0.3})
    status = live.status()
    income, area, note = status.movements
    assert [m.name for m in status.movements] == ["income", "area", "note"]
    for movement in status.movements:
        assert movement.after_decisions == pytest.approx(4000, abs=150)
        assert movement.since.timestamp() == pytest.approx(Clock().now + 16 * DAY, abs=DAY)
        assert movement.note() in status.notes
    assert (income.before, income.after) == pytest.approx((1000, 1600), rel=0.05)
    shares = {"north": (0.7, 0.5), "south": (0.3, 0.5)}[area.level]
    assert (area.before, area.after) == pytest.approx(shares, abs=0.03)
    assert (note.before, note.after) == (None, None)
    assert len(tables(status)["What has moved"]) == 3
    assert "Movements" in [section.heading for section in status_page(status, "aid").sections]


def test_a_feature_or_level_that_was_added_has_not_moved():
    few = {"need": {"range": [0, 1]}, "area": {"levels": ["north", "isle"]}}
    for day, live in enumerate(run(spec=SPEC | {"features": few})):
        if day == 15:
            live.apply(SPEC | {"seed": 0})
    assert live.status().movements == []


def test_a_moved_baseline_is_everyones():
    found = moved(lambda need, late: steady(need, late) + 0.2 * late)
    assert list(found) == [("results", "nothing")]
    results = found["results", "nothing"]
    assert (results.before, results.after) == pytest.approx((0.3, 0.5), abs=0.06)
    assert results.after_decisions == pytest.approx(4000, abs=600)


def test_an_arm_whose_effect_flipped_is_named_though_its_mean_stayed():
    def truth(need, late):
        return steady(need, late) - late * np.outer(need - 0.5, [0, 1.0, 0])

    assert list(moved(truth)) == [("arm", "call")]


def test_figures_are_in_the_rewards_units_where_lower_is_better():
    spec = SPEC | {"reward": {"kind": "number", "range": [0, 100], "better": "lower"}}
    found = moved(lambda need, late: steady(need, late) - [0, 0.2, 0.2 - 0.3 * late], spec=spec)
    assert list(found) == [("arm", "visit")]
    assert (found["arm", "visit"].before, found["arm", "visit"].after) == pytest.approx(
        (20, 50), abs=8
    )


def test_the_allowance_for_a_confounded_warm_start_is_no_movement():
    random, live = np.random.default_rng(1), al.Campaign(SPEC | {"seed": 0})
    rows = live.state.records.read_table(read_table(crowd(random, 0, 3000)))
    arms = random.integers(3, size=LOT)
    live.learn(rows, arms, arms == 1, randomised=False)
    assert not any(live.status().movements for live in run(live=live))


def test_looking_changes_nothing_and_other_models_report_nothing():
    def truth(need, late):
        return steady(need, late) + 0.2 * late

    looked = [live for live in run(truth) if live.status()][-1]
    assert same_state(looked, list(run(truth))[-1])
    assert not moved(truth, {"south": 0.9}, spec=SPEC | {"policy": {"name": "EffectThompson"}})
