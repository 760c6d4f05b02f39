from collections import Counter

import numpy as np
import pytest
from scipy.special import expit

import almoner as al

ARMS = ["nothing", "voucher", "ride", "refund", "caseworker"]


def spec(money=1.0, years=1.0, **changes):
    return {
        "horizon": 3000,
        "reward": {"kind": "binary"},
        "features": {"age": {"range": [18 * years, 80 * years]}, "area": {"levels": ["n", "s"]}},
        "budgets": {"cash": 9000 * money},
        "arms": {
            "nothing": {},
            "voucher": {"cost": {"cash": 7.5 * money}},
            "ride": {"cost": {"cash": {"field": "fare"}}},
            "refund": {"cost": {"cash": {"amount": 20 * money, "paid": "on_success"}}},
            "caseworker": {"cost": {"cash": {"max": 60 * money}}},
        },
        "fairness": [
            {
                "budget": "cash",
                "by": "area",
                "shares": {"n": 0.7, "s": 0.3},
                "tolerance": 0.4 * money,
            }
        ],
    } | changes


def run(campaign, rounds=3000, money=1.0, years=1.0, reward=float, south=0.3, seed=0):
    """Yields each record and its decision, before the outcome is reported."""
    rng = np.random.default_rng(seed)
    for age, fare, area, luck, bill in rng.random((rounds, 5)):
        record = {
            "age": (18 + 62 * age) * years,
            "fare": (5 + 40 * fare) * money,
            "area": "s" if area < south else "n",
        }
        decision = campaign.decide(record)
        yield record, decision
        effect = [0, 0.8, 2.5 * age, 1.0, 2.0][ARMS.index(decision.arm)]
        costs = {"cash": 40 * bill * money} if decision.arm == "caseworker" else None
        campaign.observe(decision.id, reward(luck < expit(effect - 1)), costs)


def arms(campaign, **options):
    return [decision.arm for _, decision in run(campaign, **options)]


def test_units_of_money_and_features_change_nothing():
    plain = arms(al.Campaign(spec()))
    assert len(set(plain)) == len(ARMS)
    assert arms(al.Campaign(spec(money=100, years=365.25)), money=100, years=365.25) == plain
    assert arms(al.Campaign(spec(money=1e-3)), money=1e-3) == plain


def test_the_unit_of_the_reward_changes_nothing():
    def decisions(scale, shift):
        changed = spec(reward={"kind": "number", "range": [shift, shift + scale]})
        changed["arms"]["refund"] = {"cost": {"cash": 12}}
        return arms(al.Campaign(changed), reward=lambda won: shift + scale * won)

    assert decisions(1, 0) == decisions(250, 0) == decisions(0.018, 32)


def test_arms_are_drawn_with_the_probabilities_that_are_logged():
    record, allowed = {"age": 40, "fare": 9, "area": "n"}, ["nothing", "voucher", "ride"]
    drawn, logged = Counter(), {}
    for seed in range(800):
        decision = al.Campaign(spec(seed=seed, holdout=0.2)).decide(record, allowed=allowed)
        drawn[decision.arm] += 1
        assert logged.setdefault(decision.arm, decision.probability) == decision.probability
    assert sum(logged.values()) == pytest.approx(1)
    for arm, chance in logged.items():
        assert abs(drawn[arm] - 800 * chance) < 3.5 * np.sqrt(800 * chance * (1 - chance))


def test_probabilities_stay_right_under_prices_and_masks():
    campaign, expected, variance, drawn = al.Campaign(spec()), 0, 0, Counter()
    rng = np.random.default_rng(1)
    for _ in run(campaign, rounds=1500):
        record = {"age": 50, "fare": 30 * rng.random(), "area": "s"}
        chances = np.array([arm.probability for arm in campaign.explain(record).values()])
        decision = campaign.decide(record)
        assert decision.probability == chances[ARMS.index(decision.arm)]
        assert chances.sum() == pytest.approx(1)
        drawn[decision.arm] += 1
        expected, variance = expected + chances, variance + chances * (1 - chances)
        campaign.cancel(decision.id)
    assert (np.abs([drawn[arm] for arm in ARMS] - expected) < 4 * np.sqrt(variance) + 1).all()


def test_explain_changes_nothing_and_says_why_an_arm_is_masked():
    campaign = al.Campaign(spec(budgets={"cash": 50}))
    before = campaign.state.engine.snapshot()
    told = campaign.explain({"age": 30, "fare": 12.5, "area": "n"}, allowed=ARMS[:1] + ARMS[2:])
    np.testing.assert_equal(campaign.state.engine.snapshot(), before)
    assert told["ride"].expected_cost == {"cash": 12.5}
    assert told["refund"].expected_cost == {"cash": 20 * told["refund"].expected_reward}
    assert told["voucher"].masked == "not allowed for this request"
    assert told["caseworker"].masked == "it may cost 60 of cash, and 50 is left"
    assert (told["caseworker"].probability, told["ride"].masked) == (0, None)


def test_explain_names_the_group_that_parity_protects():
    campaign = al.Campaign(spec())
    record = {"age": 30, "fare": 500, "area": "s"}
    campaign.decide(record, allowed=["ride"])
    assert "area 's' too far ahead" in campaign.explain(record)["ride"].masked
    assert campaign.explain(record | {"area": "n"})["ride"].masked is None


def test_the_holdout_measures_lift_and_leaves_the_budget_to_the_rest():
    campaign = al.Campaign(spec(holdout=0.25))
    decisions = [decision for _, decision in run(campaign)]
    assert {decision.arm for decision in decisions if decision.holdout} == {"nothing"}
    status = campaign.status()
    assert status.lift.held_out == pytest.approx(750, abs=80)
    assert 0 < status.lift.interval[0] < status.lift.estimate < status.lift.interval[1]
    assert status.budgets["cash"].spent > 8800


def test_decisions_past_the_horizon_keep_the_caps():
    campaign = al.Campaign(spec(horizon=500, budgets={"cash": 1500}))
    assert len(arms(campaign, rounds=2000)) == 2000
    status = campaign.status()
    assert 1490 < status.budgets["cash"].spent <= 1500
    assert status.fairness[0].gap <= 0.4


def test_drift_shows_with_both_measures_of_parity():
    campaign = al.Campaign(spec())
    arms(campaign, south=0.5)
    rule = campaign.status().fairness[0]
    south, total = rule.groups["s"], campaign.status().budgets["cash"].spent
    assert rule.drifted
    assert rule.gap == pytest.approx(abs(south.spent / 0.3 - total) / 3000)
    assert rule.observed_gap >= abs(south.spent / south.observed_share - total) / 3000 - 1e-9 > 0.4
    steady = al.Campaign(spec())
    arms(steady)
    assert steady.status().notes == []


def test_status_says_when_holds_are_what_blocks_spending():
    campaign = al.Campaign(spec(budgets={"cash": 125}, fairness=[]))
    record = {"age": 30, "fare": 1, "area": "n"}
    first = campaign.decide(record, allowed=["caseworker"])
    assert not campaign.status().budgets["cash"].blocked_by_holds
    campaign.decide(record, allowed=["caseworker"])
    assert campaign.status().budgets["cash"].blocked_by_holds
    assert "holds" in campaign.status().notes[0]
    campaign.observe(first.id, 1, {"cash": 2})
    assert not campaign.status().budgets["cash"].blocked_by_holds


def test_holds_that_fit_cause_no_underspending():
    """Bills average a tenth of their maximum and come 300 rounds late."""
    file = spec(fairness=[], budgets={"cash": 6000})
    file["arms"] = {name: file["arms"][name] for name in ("nothing", "caseworker")}
    campaign, late = al.Campaign(file), []
    for round in range(1500):
        late.append(campaign.decide({"age": 18 + round % 60, "area": "n"}))
        if len(late) > (300 if round > 600 else 0) and (decision := late.pop(0)):
            paid = decision.arm == "caseworker"
            campaign.observe(decision.id, paid, {"cash": 20} if paid else None)
    budget = campaign.status().budgets["cash"]
    assert budget.spent + budget.held * 20 / 60 == pytest.approx(3000, rel=0.1)


@pytest.mark.parametrize("age", [1e10, 1e200, -1e308])
def test_a_wild_feature_is_absorbed(age):
    campaign = al.Campaign(spec())
    decision = campaign.decide({"age": age, "fare": 9, "area": "n"}, allowed=["ride"])
    campaign.observe(decision.id, 0)
    arms(campaign)
    old, young = (campaign.explain({"age": a, "fare": 9, "area": "n"})["ride"] for a in (78, 20))
    assert old.expected_reward > young.expected_reward + 0.1


def test_an_unknown_level_counts_as_average_and_an_unknown_group_is_an_error():
    campaign = al.Campaign(spec(fairness=[]))
    arms(campaign, rounds=300)
    north, south, west = (
        campaign.explain({"age": 40, "fare": 9, "area": area})["nothing"].expected_reward
        for area in ("n", " S", "west")
    )
    assert min(north, south) < west < max(north, south)
    with pytest.raises(al.InputError, match="'west' is not a group"):
        al.Campaign(spec()).decide({"age": 40, "fare": 9, "area": "west"})


def test_a_campaign_needs_no_budget_and_no_features():
    campaign = al.Campaign(
        {"horizon": 600, "reward": {"kind": "binary"}, "arms": {"a": {}, "b": {}}}
    )
    rng = np.random.default_rng(0)
    for luck in rng.random(600):
        decision = campaign.decide({})
        campaign.observe(decision.id, luck < {"a": 0.2, "b": 0.6}[decision.arm])
    assert campaign.status().arms["b"] > 520


def test_status_says_when_parity_has_stalled_spending():
    campaign = al.Campaign(spec())
    arms(campaign, rounds=campaign.spec.horizon, south=0.0)
    assert campaign.status().fairness[0].stalled
    assert any("stalled" in note for note in campaign.status().notes)
    refused = al.Campaign(spec())
    for _ in range(150):
        assert not refused.status().fairness[0].stalled or refused.status().decisions > 100
        refused.decide({"age": 30, "fare": 5000, "area": "n"}, allowed=["nothing", "ride"])
    assert refused.status().fairness[0].stalled


@pytest.mark.parametrize(("usual", "offset"), [([0, 10], 0), ([0, 10], 200), ([0, 1e6], 0)])
def test_a_wrong_reward_range_does_not_hide_the_best_arm(usual, offset):
    reward, means = {"kind": "number", "range": usual}, {"a": 3, "b": 2, "c": 6}
    campaign = al.Campaign({"horizon": 3000, "reward": reward, "arms": {arm: {} for arm in means}})
    for noise in np.random.default_rng(0).normal(size=3000):
        decision = campaign.decide({})
        campaign.observe(decision.id, offset + means[decision.arm] + noise)
    assert campaign.status().arms["c"] > 2400
