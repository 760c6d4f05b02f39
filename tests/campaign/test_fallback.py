"""A fallback that costs money: a router whose cheapest model is not free."""

import numpy as np
import polars as pl
import pytest

import almoner as al

CALLS = 1500
# Each costs 1 on average.
SMALL = {
    "fixed": 1,
    "given": {"field": "fare"},
    "on success": {"amount": 2.5, "paid": "on_success"},
    "billed": {"max": 8},
}


def router(total, small=1, **changes):
    return {
        "horizon": CALLS,
        "id": "id",
        "reward": {"kind": "binary"},
        "features": {"x": {"range": [0, 1]}},
        "budgets": {"cash": total},
        "arms": {"small": {"cost": {"cash": small}}, "large": {"cost": {"cash": 5}}},
    } | changes


def serve(campaign, calls, seed=0, lag=0):
    outcomes = []
    random, billed = np.random.default_rng(seed), campaign.spec.fallback.cost["cash"].max
    for x, luck in random.random((calls, 2)):
        fare = min(random.exponential(), 8)
        decision = campaign.decide({"x": x, "fare": fare})
        bill = {"cash": fare} if billed and decision.arm == "small" else None
        outcomes.append((decision.id, int(luck < 0.4 + 0.5 * x * (decision.arm == "large")), bill))
        if len(outcomes) > lag:
            campaign.observe(*outcomes.pop(0))


def calls(count):
    return pl.DataFrame({"id": range(count), "x": np.linspace(0, 1, count)})


def trial(rows=8000):
    random = np.random.default_rng(0)
    x, large = random.random(rows), random.integers(0, 2, rows)
    won, arms = random.random(rows) < 0.4 + 0.5 * x * large, np.array(["small", "large"])[large]
    return pl.DataFrame({"x": x, "arm": arms, "probability": 0.5, "reward": won})


@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize(("pace", "holdout"), [(1.2, 0), (2, 0.3)])
def test_no_call_is_refused_and_nearly_all_is_spent(small, pace, holdout):
    for seed in range(3):
        campaign = al.Campaign(router(pace * CALLS, SMALL[small], holdout=holdout, seed=seed))
        serve(campaign, CALLS, seed)
        assert 0.97 * pace * CALLS < campaign.status().budgets["cash"].spent <= pace * CALLS


def test_room_is_kept_for_holds_while_bills_lag():
    for seed in range(8):
        campaign = al.Campaign(router(2 * CALLS, SMALL["billed"], seed=seed))
        serve(campaign, CALLS, seed, lag=30)
        # The last 30 calls may each hold 8, which cannot be spent.
        assert campaign.status().budgets["cash"].spent > 0.97 * (2 * CALLS - 30 * 8)


def test_the_pacer_plans_for_what_the_holdout_spends():
    campaign = al.Campaign(router(1.5 * CALLS, holdout=0.5))
    al.warm_start(campaign, trial())
    serve(campaign, CALLS // 2)
    assert campaign.status().budgets["cash"].spent == pytest.approx(0.75 * CALLS, rel=0.08)


def test_a_budget_that_just_covers_the_fallback_goes_to_nothing_else():
    campaign = al.Campaign(router(150, 0.1))
    assert "kept so that every remaining" in campaign.explain({"x": 1})["large"].masked
    serve(campaign, CALLS)
    assert campaign.status().arms == {"small": CALLS, "large": 0}


def test_what_is_kept_does_not_refuse_a_request_that_cannot_have_the_fallback():
    assert al.Campaign(router(CALLS)).decide({"x": 1}, allowed=["large"]).arm == "large"


def test_a_budget_too_small_for_the_fallback_serves_as_many_as_it_can():
    campaign = al.Campaign(router(400, holdout=0.5))
    serve(campaign, 400)
    with pytest.raises(al.BudgetExhausted):
        campaign.decide({"x": 0.5})
    budget = campaign.status().budgets["cash"]
    assert (budget.spent, budget.over_cap) == (400, False)
    assert np.isfinite(budget.price)


def test_the_holdout_never_gives_a_fallback_that_is_blocked():
    arms = {"small": {"cost": {"cash": 1}}, "cached": {}}
    campaign = al.Campaign(router(20, arms=arms, holdout=0.5))
    given = campaign.assign(calls(300))
    assert (given["arm"] == "small").sum() == campaign.status().budgets["cash"].spent == 20
    decision = campaign.decide({"x": 0.5})
    assert (decision.arm, decision.holdout) == ("cached", False)
    assert decision.probability == pytest.approx(1)


def test_a_file_that_the_money_cannot_cover_is_refused_whole(anywhere):
    with al.Campaign(router(1200), anywhere) as campaign:
        for dry_run in True, False:
            with pytest.raises(al.BudgetExhausted, match="after 1,200 of 1,500 new decisions"):
                campaign.assign(calls(CALLS), dry_run=dry_run)
        assert campaign.status().decisions == 0
        assert len(campaign.assign(calls(1200))) == campaign.status().budgets["cash"].spent


def test_money_spent_by_another_while_a_file_is_assigned_leaves_the_books_true(
    anywhere, monkeypatch
):
    with al.Campaign(router(10), anywhere) as campaign:
        expire_all = "almoner.campaign.expiry.expire_all"
        monkeypatch.setattr(expire_all, lambda *_: campaign.decide({"x": 0.5}))
        with pytest.raises(al.BudgetExhausted):
            campaign.assign(calls(10))
        assert campaign.status().budgets["cash"].spent == len(campaign.export()) == 1


def test_studies_spend_only_what_the_fallback_leaves():
    """A quarter of the calls can have the large model, which gains 0.5·x."""
    traced = al.frontier(router(2 * CALLS), trial())
    assert min(step.total for step in traced.budgets["cash"]) >= CALLS
    assert traced.campaign.spent["cash"] == pytest.approx(2 * CALLS, rel=0.03)
    assert traced.campaign.lift["fallback"].value == pytest.approx(0.5 * 0.875 / 4, abs=0.02)
    assert traced.campaign.random.value == pytest.approx(0.4 + 0.25 / 4, abs=0.02)
    replayed = al.replay(router(2 * CALLS), trial(), runs=4)
    for policy in "campaign", "random":
        assert replayed.policies[policy].arms["large"] == pytest.approx(0.25, abs=0.01)
    halfway = [run["random"].spending[0, 49] for run in replayed.runs]
    assert np.mean(halfway) == pytest.approx(CALLS, rel=0.05)
    assert not traced.warnings + replayed.log.warnings


def test_studies_say_when_the_fallback_cannot_be_paid_for():
    traced, replayed = al.frontier(router(900), trial()), al.replay(router(900), trial(), runs=2)
    assert traced.campaign.arms["small"] == 1
    assert [step.total for step in traced.budgets["cash"]][:2] == [900, 1800]
    for warnings in traced.warnings, al.evaluate(router(900), trial()).warnings:
        assert "No policy can serve every request" in warnings[0]
    assert "as few as 900 of the 1,500 decisions" in replayed.log.warnings[0]
    assert replayed.policies["random"].spent == {"cash": 900}
    assert al.frontier_page(traced).warnings == traced.warnings
    assert al.replay_page(replayed).warnings == replayed.log.warnings
    with pytest.raises(al.InputError, match="no arm is affordable"):
        al.replay(router(0), trial())
