"""Studies of a campaign with periods, limits and arms that not everyone may have."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import almoner as al

ROWS = 8400
DAILY = {"budget": "cash", "at_most": 60, "every": "day"}
FLOOR = {"arms": ["gift"], "at_least": 30, "every": "day", "where": {"region": "south"}}
ONCE = {"arms": ["gift"], "at_most": 1, "per": "person"}
SPEC = {
    "timezone": "UTC",
    "reward": {"kind": "binary"},
    "features": {"x": {"range": [0, 1]}},
    "budgets": {"cash": {"total": 1400, "every": "week"}},
    "arms": {"nothing": {}, "gift": {"cost": {"cash": 1}, "only_if": "may"}},
    "log": {"arm": "arm", "probability": {"nothing": 0.5, "gift": 0.5}},
}


@pytest.fixture(scope="module")
def log():
    """Two weeks. The south gains least."""
    random = np.random.default_rng(0)
    x, gift = random.random(ROWS), random.random(ROWS) < 0.5
    monday = datetime(2030, 4, 1)
    return pl.DataFrame(
        {
            "x": x,
            "may": random.random(ROWS) < 0.6,
            "region": np.where(x < 0.2, "south", "north"),
            "person": np.arange(ROWS) % 50,
            "at": [monday + timedelta(14 * i / ROWS) for i in range(ROWS)],
            "arm": np.where(gift, "gift", "nothing"),
            "reward": random.random(ROWS) < 0.2 + 0.7 * x * gift,
        }
    )


def problem_of(spec, log):
    means = np.column_stack([np.full(ROWS, 0.2), 0.2 + 0.7 * log["x"]])
    return al.problems.from_campaign(spec, log, means, time="at")


@pytest.mark.parametrize(("limits", "gifts"), [([], 2800), ([DAILY], 840), ([ONCE], 50)])
def test_a_simulation_keeps_the_limits_on_the_records_own_clock(log, limits, gifts):
    spec = SPEC | {"limits": limits}
    result = al.simulate(problem_of(spec, log), {"ours": al.Campaign(spec)}, ROWS, 1, delay=3)
    assert 0.95 * gifts <= result.pulls()["pulls"][1] <= gifts


def test_a_campaign_with_limits_needs_a_problem_made_from_its_file(log):
    with pytest.raises(al.InputError, match="from_campaign"):
        al.simulate(problem_of(SPEC, log), {"ours": al.Campaign(SPEC | {"limits": [ONCE]})}, 10)


@pytest.mark.parametrize(("time", "weeks"), [(None, 1), ("at", 2)])
def test_a_replay_keeps_the_limits_and_gives_nothing_to_those_who_opted_out(log, time, weeks):
    result = al.replay(SPEC | {"limits": [DAILY]}, log, runs=1, horizon=1050, time=time)
    assert result.budgets["cash"] == 1400 * weeks / 8
    for name in "campaign", "random":
        assert 35 * weeks <= result.policies[name].spent["cash"] <= 7 * 7 * weeks
    nobody = al.replay(SPEC, log.with_columns(may=False), runs=1, horizon=300, time=time)
    assert all(outcome.spent["cash"] == 0 for outcome in nobody.policies.values())


def test_the_frontier_obeys_the_limits_that_it_can_and_names_the_others(log):
    result = al.frontier(SPEC | {"limits": [DAILY, FLOOR, ONCE]}, log, scales=[1])
    south = (log["region"] == "south").to_numpy()
    best = linprog(
        -0.7 * log["x"].to_numpy(),
        [np.ones(ROWS), -1.0 * south],
        [7 * 60, -7 * 30],
        bounds=np.column_stack([np.zeros(ROWS), log["may"]]),
    )
    low, high = result.campaign.lift["fallback"].interval
    assert low < -best.fun / ROWS < high < 0.95 * 0.7 * 420 / ROWS
    assert result.campaign.arms["gift"] == pytest.approx(420 / ROWS, rel=0.05)
    assert [w for w in result.warnings if "limits[" in w] == [
        "limits[2] (at most 1 of gift per person) is kept for each person, so it is left out."
    ]


def test_the_frontier_spends_only_where_money_clears_min_return(log):
    spec = SPEC | {"horizon": ROWS, "budgets": {"cash": {"total": ROWS, "min_return": 0.35}}}
    given = al.frontier(spec, log, scales=[1]).campaign.arms["gift"]
    assert given == pytest.approx(0.6 * 0.5, abs=0.05)


def test_an_export_tells_how_many_requests_a_period_brings(log):
    cap = {"arms": ["gift"], "at_most": 2, "per": "person"}
    spec, now = SPEC | {"id": "id", "holdout": 0.2, "limits": [cap]}, [0.0]
    spec["budgets"] = {"cash": {"total": 400, "every": "week"}}
    campaign = al.Campaign(spec, clock=lambda: now[0])
    people = log.with_row_index("id").with_columns(person=pl.col("id") % 1000)
    for week, part in enumerate(people.iter_slices(2100)):
        now[0] = 1.9e9 + week * 7 * 86_400
        gifts = (campaign.assign(part)["arm"] == "gift").to_numpy()
        luck = np.random.default_rng(week).random(2100)
        campaign.observe_many(
            part.with_columns(reward=luck < 0.2 + 0.7 * part["x"].to_numpy() * gifts)
        )
    result = al.frontier(spec, campaign.export(), scales=[1])
    assert (result.horizon, result.campaign.budgets["cash"]) == (2100, 400)
