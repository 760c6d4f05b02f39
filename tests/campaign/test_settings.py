"""Settings live in the store, and change only through `apply`."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from live import ANN, CAMPAIGN, campaign, outcome, people, same_state, serve, sql

import almoner as al
from almoner.campaign.ledger.ledger import Ledger

END = datetime(2030, 4, 1, tzinfo=ZoneInfo("America/Chicago"))
ARMS, FEATURES, (RULE,) = CAMPAIGN["arms"], CAMPAIGN["features"], CAMPAIGN["fairness"]
DISTRICTS = {"district": {"levels": ["east", "north", "south"]}}
EAST = RULE | {"shares": {"east": 0.2, "north": 0.56, "south": 0.24}}
WIDE = ANN | {"income": 0.3, "meter": 9.0, "sex": "f"}
# Changes that the model grows into, and then those for which it learns the outcomes again.
GROWTH = {
    "total": {"budgets": {"cash": 9000}, "horizon": 2500, "holdout": 0.2, "seed": 4},
    "prices": {
        "arms": ARMS
        | {
            "voucher": {"cost": {"cash": {"max": 9}}},
            "ride": {"cost": {"cash": 12}},
            "refund": {"cost": {"cash": {"field": "meter"}}},
            "caseworker": {"cost": {"cash": {"max": 100, "reported": "billed"}}},
        }
    },
    "no holds": {"arms": ARMS | {"refund": {"cost": {"cash": 3}}, "caseworker": {}}},
    "retired": {"arms": ARMS | {"ride": ARMS["ride"] | {"retired": True}}},
    "arm": {"arms": {"nothing": {}, "call": {"cost": {"cash": {"max": 2}}}} | ARMS},
    "budget": {
        "budgets": {"hours": 50, "cash": 8000},
        "arms": ARMS | {"voucher": {"cost": {"cash": 7.5, "hours": 1}}},
    },
    "feature": {
        "features": {"income": {"range": [0, 1]}, "sex": {"levels": ["f", "m"]}} | FEATURES
    },
    "group": {"features": FEATURES | DISTRICTS, "fairness": [EAST]},
    "rule": {"fairness": [RULE | {"by": "sex", "shares": {"f": 0.5, "m": 0.5}}, RULE]},
    "named": {"policy": {"name": "AdaptiveThompson"}},
}
RELEARNING = {
    "range": {"features": FEATURES | {"age": {"range": [0, 100]}}},
    "range and more": GROWTH["prices"]
    | GROWTH["rule"]
    | {"features": {"income": {"range": [0, 1]}} | FEATURES | {"age": {"range": [0, 100]}}},
}


def started(store, count=300):
    live = al.Campaign(CAMPAIGN, store)
    with live.one_commit():
        live.learn([[31, 18.4, 0, 0]] * 3, [4, 1, 0], [1, 1, 0], [[40], [np.nan], [np.nan]])
        for person in people(count).iter_rows(named=True):
            serve(live, person)
        for arm in ARMS:
            live.decide(ANN, id=arm, allowed=[arm])
    return live


def money(live):
    cash = live.status().budgets["cash"]
    return cash.spent, cash.held


@pytest.mark.parametrize("change", [*GROWTH, *RELEARNING])
def test_a_change_keeps_the_money_and_what_was_learned(anywhere, change, monkeypatch):
    live = started(anywhere)
    running = al.Campaign.open(anywhere) if anywhere else live
    before, believed, log = live.status(), live.explain(ANN), live.export()
    with monkeypatch.context() as patch:
        if change in GROWTH:
            patch.setattr(Ledger, "pages", lambda *_: pytest.fail("it read the history"))
        spec = campaign(**(GROWTH | RELEARNING)[change])
        assert live.apply(spec, dry_run=True) == live.apply(spec) != []
    assert live.apply(spec) == []

    after, told = running.status(), running.explain(WIDE)
    assert money(running) == (before.budgets["cash"].spent, 80)
    assert (after.mean_reward, after.lift, after.learned) == (before.mean_reward, before.lift, 3)
    assert {arm: after.arms[arm] for arm in ARMS} == before.arms
    for name, group in before.fairness[0].groups.items():
        assert after.fairness[0].groups[name].spent == group.spent
    for arm in "nothing", "voucher":
        close = 1e-9 if change in GROWTH else 0.05
        assert told[arm].expected_reward == pytest.approx(believed[arm].expected_reward, abs=close)
    assert running.export().select(log.columns).equals(log)

    # What was open is settled at its own prices, and a repeat is still known.
    assert running.decide(WIDE, id="ride").repeated
    running.observe("refund", 1)
    running.observe("caseworker", 0, {"cash": 33})
    running.cancel("ride")
    assert money(live) == pytest.approx((before.budgets["cash"].spent + 20 + 33 - 18.4, 0))
    live.assign(people(100, seed=1).with_columns(income=0.5, meter=4, sex=pl.lit("m")))
    if anywhere:
        assert same_state(running, live)
        sql(anywhere, "DELETE FROM almoner_snapshots")
        assert same_state(al.Campaign(spec, anywhere), live)


def test_an_old_file_changes_nothing_and_a_restart_takes_the_stored_settings(store):
    running = al.Campaign(campaign(budgets={"cash": 15}), store)
    for _ in range(2):
        running.decide(ANN, allowed=["voucher"])
    differences = ["horizon: 2000 to 3000", 'end: none to "2030-04-01T00:00:00-05:00"']
    differences.append("budgets.cash: 15 to 10")
    cut = campaign(budgets={"cash": 10}, horizon=3000, end=END)
    assert al.Campaign.open(store).apply(cut) == differences
    with pytest.raises(al.InputError, match=r"budgets\.cash: 10 to 15.*almoner apply"):
        al.Campaign(campaign(budgets={"cash": 15}), store)
    for live in running, al.Campaign.open(store), al.Campaign(cut, store):
        (change,), cash = live.status().changes, live.status().budgets["cash"]
        assert (change.after_decisions, change.settings) == (2, differences)
        assert (cash.total, cash.spent, cash.over_cap) == (10, 15, True)
    assert running.decide(ANN).arm == "nothing"


def test_the_order_of_a_file_is_no_difference(sqlite):
    started(sqlite, 5)
    shuffled = campaign(
        arms={"nothing": {}} | dict(reversed(ARMS.items())),
        features={"district": {"levels": ["south", "north"]}, "age": FEATURES["age"]},
        fairness=[RULE | {"shares": {"south": 0.3, "north": 0.7}}],
    )
    assert list(al.Campaign(shuffled, sqlite).spec.arms) == list(ARMS)


def test_a_new_price_holds_from_then_on():
    live = al.Campaign(CAMPAIGN)
    live.decide(ANN, allowed=["voucher"])
    dearer = campaign(arms=ARMS | {"voucher": {"cost": {"cash": 10}}})
    assert live.apply(dearer) == ["arms.voucher.cost.cash: 7.5 to 10"]
    live.decide(ANN, allowed=["voucher"])
    assert live.export().select("cash_spent", "settings_version").rows() == [(7.5, 1), (10, 2)]


def test_a_new_max_keeps_the_expected_bill_and_soon_learns_a_new_one():
    live = al.Campaign(campaign(budgets={"cash": 1e6}, fairness=[]))

    def bill(amount, times):
        for _ in range(times):
            live.observe(live.decide(ANN, allowed=["caseworker"]).id, 1, {"cash": amount})
        return live.explain(ANN)["caseworker"].expected_cost["cash"]

    assert bill(41, 1000) == pytest.approx(41, abs=0.5)
    arms = ARMS | {"caseworker": {"cost": {"cash": {"max": 100}}}}
    live.apply(campaign(budgets={"cash": 1e6}, fairness=[], arms=arms))
    assert bill(0, 0) == pytest.approx(41, abs=0.5)
    assert bill(82, 200) > 75


def test_a_retired_arm_is_never_given_and_its_field_is_not_needed():
    live = started(None)
    live.apply(campaign(**GROWTH["retired"]))
    assert "ride" not in live.assign(people(1500, seed=1).drop("fare"))["arm"]
    assert live.explain(ANN)["ride"].masked == "retired"
    assert live.decide(ANN, allowed=["ride", "nothing"]).arm == "nothing"
    with pytest.raises(al.InputError, match="retired"):
        live.decide(ANN, allowed=["ride"])
    live.observe("ride", 1)
    assert live.export().filter(case="ride").select("fare", "appeared").row(0) == (18.4, 1)


def test_studies_of_a_log_leave_a_retired_arm_out():
    random, count = np.random.default_rng(0), 4000
    arms = random.choice(["nothing", "best", "fair"], count)
    rates = np.select([arms == "best", arms == "fair"], [0.9, 0.5], 0.2)
    log = pl.DataFrame({"arm": arms, "reward": random.random(count) < rates, "probability": 1 / 3})
    spec = {
        "horizon": 800,
        "reward": {"kind": "binary"},
        "budgets": {"cash": 800},
        "arms": {"nothing": {}, "best": {"retired": True}, "fair": {"cost": {"cash": 1}}},
    }
    assert al.evaluate(spec, log).reward.doubly_robust.value == pytest.approx(0.5, abs=0.05)
    for policy in al.replay(spec, log, runs=2).policies.values():
        assert policy.reward < 0.6


def test_a_new_arm_feature_and_level_are_learned():
    spec = {
        "horizon": 8000,
        "reward": {"kind": "binary"},
        "features": {"town": {"levels": ["a", "b"]}},
        "arms": {"nothing": {}, "old": {}},
    }
    live, random = al.Campaign(spec), np.random.default_rng(0)

    def run(towns):
        for x, luck, town in zip(
            *random.random((2, 3000)), random.choice(towns, 3000), strict=True
        ):
            decision = live.decide({"town": town, "x": x})
            lift = {"nothing": 0, "old": 0.4 * (town == "c"), "new": 0.6 * x}[decision.arm]
            live.observe(decision.id, int(luck < 0.2 + lift))

    run(["a", "b"])
    features = {"x": {"range": [0, 1]}, "town": {"levels": ["c", "a", "b"]}}
    live.apply(spec | {"features": features, "arms": spec["arms"] | {"new": {}}})
    run(["a", "b", "c"])
    assert live.explain({"town": "a", "x": 0.9})["new"].probability > 0.9
    assert live.explain({"town": "c", "x": 0.1})["old"].probability > 0.9


def test_a_new_group_starts_level_and_the_budget_is_still_spent():
    spec = campaign(arms=dict(list(ARMS.items())[:2]), budgets={"cash": 4000})
    live, random = al.Campaign(spec), np.random.default_rng(0)
    for index, person in enumerate(people(2000).iter_rows(named=True)):
        if index == 1000:
            live.apply(spec | GROWTH["group"])
            assert live.status().fairness[0].gap == 0
        if index >= 1000 and random.random() < 0.2:
            person["district"] = "east"
        serve(live, person)
    status = live.status()
    assert status.budgets["cash"].spent > 3900
    assert (status.fairness[0].gap <= 0.25, status.notes) == (True, [])
    assert status.fairness[0].groups["east"].spent == pytest.approx(400, rel=0.3)


def test_a_cut_budget_is_paced_over_what_remains():
    spec = campaign(arms=dict(list(ARMS.items())[:2]), fairness=[], horizon=16_000)
    live, spent = al.Campaign(spec), []
    for index, person in enumerate(people(16_000).iter_rows(named=True), 1):
        serve(live, person)
        if index % 4000 == 0:
            spent.append(money(live)[0])
        if index == 4000:
            live.apply(spec | {"budgets": {"cash": spent[0] + 6000}})
    assert np.diff(spent) == pytest.approx([2000] * 3, abs=400)


def test_another_policy_learns_every_stored_outcome(anywhere):
    live = started(anywhere)
    log = live.export().drop_nulls("appeared")
    live.apply(campaign(policy={"name": "UCB"}))
    rewards = [1, *log.filter(arm="voucher")["appeared"]]
    assert live.explain(ANN)["voucher"].expected_reward == pytest.approx(np.mean(rewards))


def test_a_policy_that_cannot_take_a_stored_reward_is_refused():
    spec = {"horizon": 9, "reward": {"kind": "number", "range": [0, 1]}, "arms": {"a": {}, "b": {}}}
    live = al.Campaign(spec)
    live.observe(live.decide({}).id, 7)
    with pytest.raises(al.InputError, match="cannot take the stored reward 7"):
        live.apply(spec | {"policy": {"name": "KLUCB"}})
    assert live.status().changes == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"arms": dict(list(ARMS.items())[:-1])}, "'caseworker' may have been given.*retired"),
        ({"arms": {"call": {}} | ARMS}, "the fallback is 'nothing'"),
        ({"features": {"age": FEATURES["age"]}}, "the stored records hold 'district'"),
        ({"features": FEATURES | {"age": {"levels": [1, 2]}}}, "features.age: keep its range"),
        ({"fairness": []}, "keep the rule on 'cash'"),
        (
            {"features": FEATURES | {"district": {"levels": ["north", "east"]}}}
            | {"fairness": [RULE | {"shares": {"north": 0.5, "east": 0.5}}]},
            "may hold the level 'south'",
        ),
    ],
)
def test_a_change_that_would_misread_the_store_is_refused_once_it_is_used(sqlite, change, reason):
    live = al.Campaign(CAMPAIGN, sqlite)
    live.apply(campaign(**change))
    live.apply(CAMPAIGN)
    live.observe(live.decide(ANN, allowed=["voucher"]).id, *outcome(ANN, "voucher"))
    with pytest.raises(al.InputError, match=reason):
        live.apply(campaign(**change))
    assert len(al.Campaign(CAMPAIGN, sqlite).status().changes) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"reward": {"field": "voted", "kind": "binary"}} | GROWTH["arm"],
        {"features": {"rooms": {"range": [1, 9]}}, "arms": {"nothing": {}, "flyer": {}}},
    ],
)
def test_another_campaign_is_refused_even_by_an_unused_store(sqlite, change):
    live = al.Campaign(CAMPAIGN, sqlite)
    for call in live.apply, lambda spec: al.Campaign(spec, sqlite):
        with pytest.raises(al.InputError, match="another campaign"):
            call(campaign(**change))
    assert live.apply(campaign(reward={"field": "came", "kind": "binary"}))


def test_open_makes_no_store(tmp_path):
    with pytest.raises(al.InputError, match=r"no such store.*almoner apply"):
        al.Campaign.open(tmp_path / "typo.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["status", "round", "holdout"])
def test_an_export_keeps_a_later_feature_apart_from_its_own_column(name):
    live = al.Campaign(CAMPAIGN)
    live.decide(ANN, id="before")
    own = live.export()[name].to_list()
    live.apply(campaign(features=FEATURES | {name: {"levels": ["single", "married"]}}))
    live.decide(ANN | {name: "married"}, id="after")
    log = live.export()
    assert log[name].to_list() == [None, "married"]
    assert log[f"{name}_"].to_list()[:1] == own


def test_arms_features_may_change_and_what_was_learned_is_kept():
    def described(**sizes):
        return campaign(arms=ARMS | {a: ARMS[a] | {"features": f} for a, f in sizes.items()})

    live = al.Campaign(CAMPAIGN)
    for person in people(200).to_dicts():
        serve(live, person)
    for spec in (
        described(voucher={"size": 1}, ride={"size": 2}),
        described(voucher={"size": 3, "kind": "a"}, ride={"size": 2, "kind": "b"}),
        CAMPAIGN,
    ):
        before = [arm.expected_reward for arm in live.explain(ANN).values()]
        assert live.apply(spec)
        assert [arm.expected_reward for arm in live.explain(ANN).values()] == pytest.approx(before)
