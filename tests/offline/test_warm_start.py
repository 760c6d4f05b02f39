import numpy as np
import polars as pl
import pytest

import almoner as al

PLAIN = {
    "horizon": 2000,
    "reward": {"kind": "binary"},
    "features": {"need": {"range": [0, 1]}},
    "budgets": {"cash": 500},
    "arms": {"nothing": {}, "gift": {"cost": {"cash": 1}}},
}


def test_it_learns_once_and_charges_nothing(world):
    campaign = al.Campaign(world.campaign(log={"arm": "given"}))
    log = world.log().drop("chance").sort("came", "given")
    assert al.warm_start(campaign, log, randomised=True).learned == 20_000
    status = campaign.status()
    assert (status.decisions, status.budgets["cash"].spent, status.budgets["cash"].held) == (
        0,
        0,
        0,
    )
    arms = campaign.explain({"need": 0.8, "area": "south"})
    assert arms["nothing"].expected_reward == pytest.approx(0.28, abs=0.04)
    assert arms["visit"].expected_reward == pytest.approx(0.664, abs=0.04)
    assert al.warm_start(campaign, log).learned == 0


def plain(rows, seed, values=None):
    """With `values`, the one feature has only so many."""
    random = np.random.default_rng(seed)
    need = random.random(rows) if values is None else random.integers(0, values, rows) / values
    arms, won = random.choice(["nothing", "gift"], rows), random.random(rows) < 0.3
    return pl.DataFrame({"need": need, "arm": arms, "reward": won * 1})


def learned(campaign, *logs):
    return [al.warm_start(campaign, log).learned for log in logs]


@pytest.mark.parametrize("values", [None, 2, 100])
def test_a_log_that_was_sorted_or_saved_again_is_not_learned_again(values, anywhere, tmp_path):
    log = plain(2000, 0, values)
    log.reverse().write_excel(tmp_path / "log.xlsx")
    log.with_columns(pl.col("need").round_sig_figs(10)).write_csv(tmp_path / "log.csv")
    copies = log.sort("reward", "need"), tmp_path / "log.xlsx", tmp_path / "log.csv"
    with al.Campaign(PLAIN, anywhere) as campaign:
        assert learned(campaign, log, *copies) == [2000, 0, 0, 0]
        assert campaign.status().learned == 2000


@pytest.mark.parametrize("values", [None, 2, 100])
def test_only_the_rows_that_were_added_are_learned(values):
    log = plain(3000, 0, values)
    grown = [log[500:2000], log[500:2600], log[500:2600].sort("need"), log[500:2900]]
    assert learned(al.Campaign(PLAIN), *grown) == [1500, 600, 0, 300]
    assert learned(al.Campaign(PLAIN), log[500:], log) == [2500, 500]


def test_rows_that_can_be_told_apart_are_known_wherever_they_stand():
    log = plain(3000, 0)
    overlapping = log[:2000], log[1500:].sort("need"), log[17:18]
    assert learned(al.Campaign(PLAIN), *overlapping) == [2000, 1000, 0]
    assert learned(al.Campaign(PLAIN), log[:10], log.sort("need")) == [10, 2990]
    log = plain(3000, 0, 100)
    assert learned(al.Campaign(PLAIN), log[:2000], log.sort("need")) == [2000, 1000]


@pytest.mark.parametrize("values", [1, 2, 10, 100, 1000, 10_000])
def test_another_log_is_learned_whole_though_its_rows_look_the_same(values):
    sizes = [2000, 2000, 4000, 300, 2100]
    logs = [plain(rows, seed, values) for seed, rows in enumerate(sizes)]
    assert learned(al.Campaign(PLAIN), *logs) == sizes


def test_a_value_on_the_point_of_rounding_is_known_again():
    logs = [
        plain(100, 0).with_columns(pl.col("need").replace(plain(100, 0)["need"][0], need))
        for need in (0.1234567890499999, 0.1234567890500001)
    ]
    assert learned(al.Campaign(PLAIN), *logs) == [100, 0]


def test_a_log_is_known_after_a_feature_was_added():
    campaign, log = al.Campaign(PLAIN), plain(500, 0).with_columns(age=40)
    al.warm_start(campaign, log)
    campaign.apply(PLAIN | {"features": PLAIN["features"] | {"age": {"range": [0, 99]}}})
    assert learned(campaign, log) == [0]


def test_a_run_that_was_cut_short_is_finished(monkeypatch):
    campaign, log = al.Campaign(PLAIN), plain(25_000, 0, 2)

    def interrupt(_):
        if campaign.status().learned:
            raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        al.warm_start(campaign, log)
    monkeypatch.undo()
    assert learned(campaign, log.sort("reward"), log) == [15_000, 0]


def test_the_model_is_told_of_a_log_without_probabilities_whenever_it_learns_it(sqlite):
    def confounded():
        rows = campaign.state.policy.learner.model.latest
        return np.flatnonzero(rows.clocks < 0).tolist()

    with al.Campaign(PLAIN, sqlite) as campaign:
        assert al.warm_start(campaign, plain(100, 0).with_columns(probability=0.5)).randomised
        assert not al.warm_start(campaign, plain(100, 1)).randomised
        assert al.warm_start(campaign, plain(100, 2), randomised=True).randomised
        assert confounded() == list(range(100, 200))
        campaign.apply(PLAIN | {"features": {"need": {"range": [0, 2]}}})
        assert confounded() == list(range(100, 200))
    declared = {"log": {"arm": "arm", "probability": {"nothing": 0.5, "gift": 0.5}}}
    assert al.warm_start(al.Campaign(PLAIN | declared), plain(100, 0)).randomised
