"""A known value that multiplies the outcome, and rewards of which less is better."""

import numpy as np
import polars as pl
import pytest

import almoner as al
from almoner.campaign.file import read_spec
from almoner.report import findings
from almoner.report.status import summary

VALUED = {"kind": "binary", "value": "basket"}
LOWER = {"kind": "binary", "better": "lower"}


def spec(reward, gift=None, **changes):
    return {
        "horizon": 2000,
        "id": "id",
        "reward": reward,
        "features": {"x": {"range": [0, 1]}},
        "budgets": {"cash": 500},
        "arms": {"nothing": {}, "gift": {"cost": {"cash": 1}} | (gift or {})},
    } | changes


def trial(rows=12_000):
    """The gift raises the chance from 0.2 by 0.6·x."""
    random = np.random.default_rng(0)
    x, given = random.random(rows), random.integers(0, 2, rows)
    return pl.DataFrame(
        {
            "x": x,
            "basket": random.choice([10.0, 30.0], rows),
            "arm": np.array(["nothing", "gift"])[given],
            "probability": 0.5,
            "reward": (random.random(rows) < 0.2 + 0.6 * x * given) * 1,
        }
    )


def test_the_money_goes_where_the_value_is():
    campaign, random = al.Campaign(spec(VALUED)), np.random.default_rng(0)
    for luck, basket in zip(random.random(2000), random.choice([1, 50], 2000), strict=True):
        decision = campaign.decide({"x": 0.5, "basket": basket})
        campaign.observe(decision.id, int(luck < (0.6 if decision.arm == "gift" else 0.2)))
    gifts = campaign.export().filter(arm="gift")
    assert len(gifts) > 450
    assert (gifts["basket"] == 50).mean() > 0.9
    told = campaign.explain({"x": 0.5, "basket": 100})
    assert [arm.expected_reward for arm in told.values()] == pytest.approx([20, 60], abs=7)


def test_accounts_stay_exact_through_corrections_and_a_change_of_value(sqlite):
    def settings(worth):
        return spec(VALUED, {"value": worth}, holdout=0.3, budgets={"cash": 2000})

    random = np.random.default_rng(0)
    with al.Campaign(settings(4), sqlite) as campaign:
        for id in range(200):
            if id == 100:
                assert campaign.apply(settings(7)) == ["arms.gift.value: 4 to 7"]
            campaign.decide({"x": 0.5, "basket": id % 9}, id=id)
        for id in range(200):
            campaign.observe(id, int(random.random() < 0.5))
        for id in range(0, 200, 3):
            campaign.correct(id, int(random.random() < 0.5))
    with al.Campaign.open(sqlite) as campaign:
        log, status = campaign.export(), campaign.status()
    ids, held_out = np.arange(200), log["holdout"].to_numpy()
    values = np.where(log["arm"] == "gift", np.where(ids < 100, 4, 7), ids % 9)
    earned = values * log["reward"].to_numpy()
    assert {4, 7} < set(earned[log["arm"] == "gift"])
    assert status.mean_reward == pytest.approx(earned.mean(), rel=1e-14)
    assert status.lift.baseline + status.lift.estimate == pytest.approx(earned[~held_out].mean())


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (spec({"kind": "binary"}), 'reward.value: .* by "basket"'),
        (spec(VALUED | {"value": "margin"}), 'reward.value: .* by "basket"'),
        (spec(VALUED, {"value": 3}), "arms.gift.value"),
    ],
)
def test_a_used_campaign_keeps_its_field_of_values(changed, message):
    campaign = al.Campaign(spec(VALUED))
    campaign.decide({"x": 0.5, "basket": 3})
    with pytest.raises(al.InputError, match=message):
        campaign.apply(changed)


def test_bad_values():
    campaign = al.Campaign(spec(VALUED))
    with pytest.raises(al.InputError, match="basket is a value, so it must be a number of 0 or"):
        campaign.decide({"x": 0.5, "basket": -1})
    with pytest.raises(al.InputError, match=r"row 2, basket is a value.*not a blank"):
        campaign.assign(pl.DataFrame({"id": [1, 2], "x": 0.5, "basket": [1, None]}))
    for reward, gift, message in [
        (VALUED | {"value": "reward"}, None, "reward.value: 'reward' is the reward"),
        (VALUED, {"value": -1}, "arms.gift.value: expected a field's name, or a number"),
        (LOWER | {"better": "less"}, None, "reward.better: unknown value"),
    ]:
        with pytest.raises(al.InputError, match=message):
            read_spec(spec(reward, gift))


@pytest.mark.parametrize(
    ("reward", "policy"),
    [
        ({"kind": "binary"}, None),
        ({"kind": "number", "range": [2, 10]}, None),
        ({"kind": "number", "range": [0.1, 0.7]}, {"name": "KLUCB"}),
    ],
)
def test_lower_is_better_is_the_mirror_image_of_higher(reward, policy):
    low, high = reward.get("range", (0, 1))
    upward, downward = (
        al.Campaign(spec(reward | {"better": better}, policy=policy, holdout=0.2))
        for better in ("higher", "lower")
    )
    for id, (x, luck) in enumerate(np.random.default_rng(0).random((600, 2))):
        decision = upward.decide({"x": x}, id=id)
        assert downward.decide({"x": x}, id=id) == decision
        won = luck < 0.2 + 0.7 * (decision.arm == "gift")
        for campaign, (good, bad) in (upward, (high, low)), (downward, (low, high)):
            campaign.observe(id, good if won or id % 7 == 0 else bad)
            campaign.correct(id, good if won else bad)
    up, down = (c.explain({"x": 0.5})["gift"].expected_reward for c in (upward, downward))
    assert up + down == pytest.approx(low + high)
    lift = downward.status().lift
    assert lift.estimate == pytest.approx(-upward.status().lift.estimate)
    assert lift.interval[1] < 0
    assert "Lower is better" in summary(downward.status())[0]


def test_what_is_paid_on_success_goes_by_the_bare_outcome():
    gift = {"cost": {"cash": {"amount": 10, "paid": "on_success"}}}
    campaign = al.Campaign(spec(VALUED | LOWER, gift))
    al.warm_start(campaign, trial())
    told = campaign.explain({"x": 0.9, "basket": 100})["gift"]
    assert told.expected_reward == pytest.approx(74, abs=4)
    assert told.expected_cost["cash"] == pytest.approx(told.expected_reward / 10)


def test_a_lower_valued_outcome_wins_even_if_it_is_likelier():
    """At x = 0.5 the gift loses 0.5 × 2, and nothing loses 0.2 × basket."""
    campaign = al.Campaign(spec(VALUED | LOWER, {"value": 2}, budgets={"cash": 2000}))
    al.warm_start(campaign, trial())
    for basket, best in (3, "nothing"), (8, "gift"):
        assert campaign.explain({"x": 0.5, "basket": basket})[best].probability > 0.9


def test_a_change_of_direction_is_relearned():
    campaign = al.Campaign(spec({"kind": "binary"}))
    al.warm_start(campaign, trial())
    before = campaign.explain({"x": 0.9})["gift"]
    assert campaign.apply(spec(LOWER)) == ['reward.better: "higher" to "lower"']
    after = campaign.explain({"x": 0.9})["gift"]
    assert after.expected_reward == pytest.approx(before.expected_reward, abs=0.02)
    assert after.probability < 0.1 < 0.9 < before.probability


def test_studies_of_a_log_are_in_valued_units():
    everyone = al.evaluate(spec(VALUED), trial(), "gift").reward
    for estimate in everyone.inverse_propensity, everyone.doubly_robust:
        assert estimate.value == pytest.approx(0.5 * 20, abs=0.5)
    replayed = al.replay(spec(VALUED), trial(), runs=4)
    assert replayed.policies["fallback"].reward == pytest.approx(0.2 * 20, abs=0.3)
    # The best quarter is the top half of the large baskets: it gains 30 × 0.6 × 0.75.
    lift = al.frontier(spec(VALUED), trial(), scales=[]).campaign.lift["fallback"]
    assert lift.value == pytest.approx(13.5 / 4, abs=0.4)


def test_studies_of_a_log_point_downwards():
    log = trial().with_columns(reward=1 - pl.col("reward"))
    replayed, traced = al.replay(spec(LOWER), log, runs=4), al.frontier(spec(LOWER), log)
    own = replayed.policies["campaign"]
    assert own.reward < own.worst_run < 0.72
    assert replayed.lift["random"].interval[1] < 0
    assert traced.campaign.lift["fallback"].value == pytest.approx(-0.6 * 0.875 / 4, abs=0.02)
    for sentences in findings.replay_answer(replayed), findings.frontier_answer(traced):
        assert "beats giving everyone the fallback (“nothing”) by 1" in sentences[3]
    assert "would save " in findings.frontier_answer(traced)[4]


def test_a_simulation_counts_values_and_direction():
    x, settings = np.linspace(0, 1, 101), spec(VALUED | LOWER)
    means = np.column_stack([np.full(101, 0.8), 0.8 - 0.6 * x])
    problem = al.problems.from_campaign(settings, pl.DataFrame({"x": x, "basket": 10}), means)
    assert problem.optimum.reward == pytest.approx(8 - 6 * 0.875 / 4, abs=0.02)
    figures = al.simulate(problem, {"own": al.Campaign(settings)}, 2000, runs=4).figures()["own"]
    assert problem.optimum.reward - 0.05 < figures["reward"] < 7
    assert figures["realised_reward"] == pytest.approx(figures["reward"], abs=0.2)
    assert 0.85 < figures["gain"] < 1
    with pytest.raises(al.InputError, match="seeks higher rewards"):
        al.simulate(problem, {"other": al.Campaign(spec(VALUED))}, 2000)
