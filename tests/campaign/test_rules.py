"""The rules about ids, cancellations and time, which are the same wherever a campaign is kept."""

import uuid
from datetime import UTC, datetime

import numpy as np
import pytest
from live import ANN, Clock, campaign, outcome, people, serve, sql

import almoner as al

DAY = 86_400


def money(live):
    cash = live.status().budgets["cash"]
    return cash.spent, cash.held


def test_repeating_an_id_returns_the_first_answer_and_charges_nothing(anywhere):
    live = al.Campaign(campaign(), anywhere)
    first = live.decide(ANN, id=17, allowed=["voucher"])
    for spelling in (17, "17", 17.0, " 17 ", np.int64(17)):
        assert live.decide(ANN | {"unused": 1}, id=spelling) == first
    with pytest.raises(al.InputError, match="different record"):
        live.decide(ANN | {"age": 32}, id=17)
    assert (live.status().decisions, money(live)) == (1, (7.5, 0))


def test_automatic_ids_never_meet_those_of_users(anywhere):
    live = al.Campaign(campaign(), anywhere)
    ids = [live.decide(ANN, id=id).id for id in ("#2", None, "2", None, uuid.UUID(int=5))]
    assert len(set(ids)) == live.status().decisions == 5
    for id in (ids[1], "auto:9"):
        with pytest.raises(al.InputError, match="almoner's own"):
            live.decide(ANN, id=id)


@pytest.mark.parametrize("id", ["", " ", "a\0b", "\ud800", "x" * 201, 1.5, True, [1]])
def test_an_unusable_id_is_refused(anywhere, id):
    live = al.Campaign(campaign(), anywhere)
    for call in (lambda: live.decide(ANN, id=id), lambda: live.observe(id, 1)):
        with pytest.raises(al.InputError, match="an id must be"):
            call()


def test_an_outcome_counts_once(anywhere):
    live = al.Campaign(campaign(), anywhere)
    id = live.decide(ANN, allowed=["caseworker"]).id
    assert money(live) == (0, 60)
    for reward in (1, True, 1.0):
        live.observe(id, reward, {"cash": 41})
    for reward, cost in [(0, 41), (1, 42)]:
        with pytest.raises(al.InputError, match="different outcome"):
            live.observe(id, reward, {"cash": cost})
    for unknown in ("nobody", "auto:settings"):
        with pytest.raises(al.InputError, match="no decision has"):
            live.observe(unknown, 1)
    assert (live.status().observed, money(live)) == (1, (41, 0))


@pytest.mark.parametrize("arm", ["voucher", "ride", "refund", "caseworker"])
@pytest.mark.parametrize("days", [0, 3])
def test_cancelling_frees_the_money_even_after_the_waiting_time(anywhere, arm, days):
    clock = Clock()
    live = al.Campaign(campaign(wait={"days": 2}), anywhere, clock=clock)
    id = live.decide(ANN, allowed=[arm]).id
    clock.now += days * DAY
    assert (sum(money(live)) > 0) == ((arm, days) != ("refund", 3))
    live.cancel(id)
    live.cancel(id)
    status = live.status()
    assert money(live) == (0, 0)
    assert (status.cancelled, status.waiting, status.expired, status.observed) == (1, 0, 0, 0)
    assert status.fairness[0].gap < 1e-15
    assert not any(status.arms.values())
    with pytest.raises(al.InputError, match="was cancelled"):
        live.observe(id, *outcome(ANN, arm))


def test_a_decision_with_an_outcome_cannot_be_cancelled(anywhere):
    live = al.Campaign(campaign(), anywhere)
    id = live.decide(ANN, allowed=["voucher"]).id
    live.observe(id, 0)
    with pytest.raises(al.InputError, match="has an outcome"):
        live.cancel(id)
    assert money(live) == (7.5, 0)


def test_silence_frees_what_is_paid_on_success_and_charges_a_bill_at_its_worst(anywhere):
    clock = Clock()
    live = al.Campaign(campaign(wait={"days": 1, "hours": 12}), anywhere, clock=clock)
    for id, arm in enumerate(["caseworker", "refund", "refund"]):
        live.decide(ANN, id=id, allowed=[arm])
    clock.now += 1.5 * DAY - 1
    live.decide(ANN, id="younger", allowed=["refund"])
    assert money(live) == (0, 120)
    clock.now += 1
    status = live.status()
    assert (status.expired, status.waiting, status.mean_reward) == (3, 1, 0)
    assert money(live) == (60, 20)
    for _ in range(2):
        live.observe(0, 1, {"cash": 41})
        live.observe(1, 1)
        live.observe(2, 0)
    status = live.status()
    assert (status.observed, status.late, status.expired, status.waiting) == (3, 3, 0, 1)
    assert status.mean_reward == pytest.approx(2 / 3)
    assert (money(live), status.budgets["cash"].overruns) == ((61, 20), 1)
    assert live.export()["appeared"].to_list() == [1, 1, 0, None]


def test_late_successes_are_overruns_which_stop_further_offers():
    clock = Clock()
    spec = campaign(wait={"seconds": 1}, budgets={"cash": 100}, fairness=[])
    live, ids = al.Campaign(spec, clock=clock), []
    for _ in range(7):
        ids.append(live.decide(ANN, allowed=["refund"]).id)
        clock.now += 2
    assert money(live) == (0, 0)
    for id in ids:
        live.observe(id, 1)
    cash = live.status().budgets["cash"]
    assert (cash.spent, cash.overruns, cash.over_cap) == (140, 7, True)
    assert live.decide(ANN).arm == "nothing"


def test_a_success_that_silence_implies_is_paid():
    clock = Clock()
    live = al.Campaign(campaign(wait={"days": 1, "reward": 1}), clock=clock)
    live.decide(ANN, id=1, allowed=["refund"])
    clock.now += DAY
    assert money(live) == (20, 0)
    live.observe(1, 0)
    assert money(live) == (0, 0)


def test_reading_under_a_wrong_clock_expires_nothing(store):
    clock, spec = Clock(), campaign(wait={"days": 1})
    live = al.Campaign(spec, store, clock=clock)
    live.decide(ANN, id=1, allowed=["refund"])
    reader = al.Campaign(spec, store, clock=Clock(clock.now + 365 * DAY))
    assert (reader.status().expired, reader.export()["status"][0]) == (1, "expired")
    reader.explain(ANN)
    reader.assign(people(5), dry_run=True)
    assert sql(store, "SELECT count(*) FROM almoner_events") == [(2,)]
    assert money(live) == (0, 20)


def test_one_request_expires_a_bounded_number_and_a_reader_sees_them_all(anywhere):
    clock = Clock()
    live = al.Campaign(campaign(wait={"days": 1}), anywhere, clock=clock)
    live.assign(people(3000))
    clock.now += DAY
    recorded = []
    for _ in range(3):
        assert live.status().expired == 3000
        told = live.explain(ANN)
        decision = live.decide(ANN)
        clock.now -= DAY
        recorded.append(live.status().expired)
        clock.now += DAY
    assert 0 < recorded[0] < 1500 < recorded[2] == 3000
    assert decision.probability == told[decision.arm].probability


def test_late_outcomes_leave_the_same_lift_as_prompt_ones_and_are_learned():
    clock = Clock()
    spec = campaign(wait={"days": 1}, holdout=0.3)
    prompt, late = al.Campaign(spec, clock=Clock()), al.Campaign(spec, clock=clock)
    batch = people(200)
    arms = prompt.assign(batch)["arm"]
    assert late.assign(batch)["arm"].equals(arms)
    clock.now += 2 * DAY
    assert late.status().expired == 200
    gloomy = late.explain(ANN)["nothing"].expected_reward
    for person, arm in zip(batch.iter_rows(named=True), arms, strict=True):
        for live in (prompt, late):
            live.observe(person["case"], *outcome(person, arm))
    assert late.status().lift.interval == pytest.approx(prompt.status().lift.interval)
    assert money(late) == pytest.approx(money(prompt))
    assert late.explain(ANN)["nothing"].expected_reward > 2 * gloomy


@pytest.mark.parametrize("traffic", [700, 2000, 6000])
def test_an_end_date_paces_by_the_calendar(traffic):
    halfway = []
    for seed in range(3):
        clock = Clock()
        end = datetime.fromtimestamp(clock.now + 100 * DAY, UTC)
        live = al.Campaign(campaign(end=end, budgets={"cash": 2000}, seed=seed), clock=clock)
        for index, person in enumerate(people(traffic).iter_rows(named=True), 1):
            serve(live, person)
            clock.now += 100 * DAY / traffic
            if index == traffic // 2:
                halfway.append(live.status().budgets["cash"].spent / 2000)
        assert 0.93 < live.status().budgets["cash"].spent / 2000 <= 1
        assert live.status().progress == pytest.approx(1)
    # Paced by the horizon alone, the lightest traffic would be at 0.18 and the heaviest at 1.
    assert sum(halfway) / 3 == pytest.approx(0.5, abs=0.2)


def test_history_is_learned_once_and_charges_nothing(anywhere):
    live = al.Campaign(campaign(), anywhere)
    rows = np.tile(np.frombuffer(live.state.records.read(ANN)), (400, 1))
    arms = np.arange(400) % 2 * 4
    history = rows, arms, arms > 0, np.where(arms > 0, 70.0, np.nan)[:, None]
    assert (live.learn(*history), live.learn(*history)) == (len(arms), 0)
    if anywhere:
        live = al.Campaign(campaign(), anywhere)
        assert not live.learn(*history)
    status, explained = live.status(), live.explain(ANN)
    assert (status.learned, status.decisions, status.observed) == (400, 0, 0)
    assert (money(live), status.budgets["cash"].overruns) == ((0, 0), 0)
    assert (
        explained["caseworker"].expected_reward > 0.8 > 0.2 > explained["nothing"].expected_reward
    )
    assert explained["caseworker"].expected_cost["cash"] > 55
    with pytest.raises(al.InputError, match="district must hold codes"):
        live.learn(rows + 5, arms, arms > 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end": "2030-06-30T18:00:00"}, "end: give a date and time with its time zone"),
        ({"end": "soon"}, "end: give a date"),
        ({"wait": {"reward": 0}}, "wait: give how long"),
        ({"wait": {"days": -1}}, "wait.days: expected"),
        ({"wait": {"days": 1, "reward": 0.5}}, "wait.reward: expected 0 or 1"),
        ({"wait": {"day": 1}}, "did you mean 'days'"),
    ],
)
def test_unusable_times_are_refused(change, message):
    with pytest.raises(al.InputError, match=message):
        al.Campaign(campaign(**change))


def test_ids_named_ahead_are_still_charged_once(anywhere):
    spec = {
        "horizon": 10,
        "reward": {"kind": "binary"},
        "budgets": {"cash": 10},
        "arms": {"nothing": {}, "ride": {"cost": {"cash": 1}}},
    }
    with al.Campaign(spec, anywhere) as campaign:
        old = campaign.decide({}, id="old", allowed=["ride"])
        with campaign.one_commit(["old", "new", "new", 7, "\0"]):
            new = campaign.decide({}, id="new", allowed=["ride"])
            assert [campaign.decide({}, id=id) for id in ("old", "new")] == [old, new]
            campaign.cancel("old")
            campaign.cancel("old")
        assert campaign.status().budgets["cash"].spent == 1
