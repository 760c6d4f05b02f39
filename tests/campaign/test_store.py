"""Reopening, sharing and changing a stored campaign."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from live import ANN, CAMPAIGN, Clock, audit, campaign, outcome, people, serve, sql

import almoner as al
from almoner.campaign.ledger.sql import archives, database

END = datetime(2030, 4, 1, tzinfo=ZoneInfo("America/Chicago"))


def eventful(campaigns, clock, count):
    """Decisions, prompt and late outcomes, silence and cancellations, by one campaign after
    another."""
    random, waiting, decisions = np.random.default_rng(1), [], []
    for person in people(count).iter_rows(named=True):
        live = next(campaigns)
        clock.now += 60
        allowed = ["nothing", "ride", "refund"] if random.random() < 0.2 else None
        decisions.append(live.decide(person, allowed=allowed))
        waiting.append((person, decisions[-1]))
        if random.random() < 0.9:
            person, decision = waiting.pop(random.integers(len(waiting)))
            if random.random() < 0.1:
                live.cancel(decision.id)
            else:
                live.observe(decision.id, *outcome(person, decision.arm))
    return decisions, live.status()


def taking_turns(*campaigns):
    while True:
        yield from campaigns


def same_state(first, second):
    ours, theirs = first.state.snapshot(), second.state.snapshot()
    return all(np.array_equal(ours[path], theirs[path], equal_nan=True) for path in ours)


def test_a_campaign_that_is_reopened_decides_as_one_that_never_stopped(store):
    spec, clock = campaign(wait={"hours": 1}, end=END), Clock()

    def reopened():
        while True:
            with al.Campaign(spec, store, clock=clock) as live:
                yield from [live] * 83

    stored = eventful(reopened(), clock, 700)
    clock = Clock()
    assert stored == eventful(taking_turns(al.Campaign(spec, clock=clock)), clock, 700)
    assert min(stored[1].late, stored[1].expired, stored[1].cancelled, stored[1].waiting) > 0
    assert sql(store, "SELECT seq FROM almoner_snapshots")[0][0] >= 1000
    ledger, cash = audit(store), stored[1].budgets["cash"]
    assert (ledger["spent"], ledger["held"]) == pytest.approx((cash.spent, cash.held), abs=1e-9)


def test_campaigns_that_share_a_store_decide_as_one(store):
    spec, clock = campaign(wait={"minutes": 20}), Clock()
    shared = [al.Campaign(spec, store, clock=clock) for _ in range(3)]
    stored = eventful(taking_turns(*shared), clock, 200)
    clock = Clock()
    assert stored == eventful(taking_turns(al.Campaign(spec, clock=clock)), clock, 200)


def test_without_a_seed_each_store_draws_its_own_and_keeps_it(store, tmp_path):
    spec, batch = campaign(seed=None), people(100)
    first = al.Campaign(spec, store)
    arms = [first.decide(person).arm for person in batch.iter_rows(named=True)]
    second = al.Campaign(spec, store)
    assert same_state(first, second)
    assert second.status().changes == []
    other = al.Campaign(spec, tmp_path / "other.db")
    assert arms != [other.decide(person).arm for person in batch.iter_rows(named=True)]


@pytest.mark.parametrize("damage", ["version", "fields", "shape", "bytes", "gone"])
def test_a_snapshot_that_does_not_fit_is_rebuilt_from_the_ledger(store, damage):
    live = al.Campaign(CAMPAIGN, store)
    live.learn(np.frombuffer(live.state.records.read(ANN))[None], [1], [1])
    live.assign(people(1500))
    live.assign(people(1500, seed=1))
    ((saved,),) = sql(store, "SELECT arrays FROM almoner_snapshots")
    arrays = archives.unpack(saved) | {"state.learned": np.array(99)}
    damaged = {
        "fields": archives.pack(arrays | {"older": np.zeros(1)}),
        "shape": archives.pack(arrays | {"given": np.zeros(1)}),
        "bytes": saved[: len(saved) // 2],
    }.get(damage, archives.pack(arrays))
    change = "UPDATE almoner_snapshots SET arrays = :arrays, version = :version"
    sql(store, change, arrays=damaged, version=1 + (damage == "version"))
    if damage == "gone":
        sql(store, "DELETE FROM almoner_snapshots")
    assert same_state(al.Campaign(CAMPAIGN, store), live)
    assert sql(store, "SELECT seq, version FROM almoner_snapshots") == [(3002, 1)]


def test_catching_up_charges_the_recorded_arm_whatever_it_would_draw(store):
    al.Campaign(CAMPAIGN, store).assign(people(300))
    before = al.Campaign(CAMPAIGN, store).status()
    after = al.Campaign(campaign(seed=5), store).status()
    assert after.arms == before.arms
    assert after.budgets["cash"].spent == before.budgets["cash"].spent > 0


def test_threads_may_share_a_campaign(anywhere):
    live = al.Campaign(campaign(budgets={"cash": 300}, horizon=1000), anywhere)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda person: serve(live, person), people(200).to_dicts() * 2))
    status = live.status()
    assert status.decisions == status.observed == 200
    assert live.export()["cash_spent"].sum() == pytest.approx(status.budgets["cash"].spent)


def test_a_changed_budget_applies_to_every_process_and_is_recorded(store):
    running = al.Campaign(campaign(budgets={"cash": 15}), store)
    for _ in range(2):
        running.decide(ANN, allowed=["voucher"])
    with pytest.raises(al.BudgetExhausted):
        running.decide(ANN, allowed=["voucher"])
    al.Campaign(campaign(budgets={"cash": 22.5}, horizon=3000, end=END), store).close()
    running.decide(ANN, allowed=["voucher"])
    (change,) = running.status().changes
    assert change.after_decisions == 2
    assert change.settings == [
        "horizon: 2000 to 3000",
        'end: none to "2030-04-01T00:00:00-05:00"',
        "budgets.cash: 15 to 22.5",
    ]
    lowered = al.Campaign(campaign(budgets={"cash": 10}), store).status().budgets["cash"]
    assert (lowered.spent, lowered.over_cap) == (22.5, True)
    assert running.decide(ANN).arm == "nothing"


def test_a_new_arm_joins_with_all_that_was_learned_and_held(store):
    live = al.Campaign(CAMPAIGN, store)
    with live.one_commit():
        for person in people(300).iter_rows(named=True):
            serve(live, person)
    live.decide(ANN, id="open", allowed=["refund"])
    before, expected = live.status(), live.explain(ANN)["nothing"].expected_reward
    arms = CAMPAIGN["arms"] | {"call": {"cost": {"cash": {"max": 2}}}}
    live = al.Campaign(campaign(arms=arms), store)
    after = live.status()
    assert after.changes[0].settings == ["arms.call: added"]
    assert (after.budgets["cash"].spent, after.budgets["cash"].held) == (
        before.budgets["cash"].spent,
        20,
    )
    assert live.explain(ANN)["nothing"].expected_reward == pytest.approx(expected, abs=0.05)
    live.observe("open", 1)
    assert "call" in live.assign(people(100, seed=1))["arm"]


ARMS = CAMPAIGN["arms"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"arms": ARMS | {"voucher": {"cost": {"cash": 8}}}}, "arms.voucher.cost: past decisions"),
        ({"arms": {"nothing": {}, "call": {}} | ARMS}, "new arms go last"),
        ({"arms": dict(list(ARMS.items())[:-1])}, "arms: the stored decisions"),
        ({"arms": ARMS | {"cab": {"cost": {"cash": {"field": "meter"}}}}}, "field 'meter'"),
        ({"features": {"age": {"range": [18, 80]}}}, "features: the stored records"),
        (
            {"features": CAMPAIGN["features"] | {"district": {"levels": ["south", "north"]}}},
            "features: the stored records",
        ),
        ({"fairness": []}, "fairness: the stored records"),
        ({"budgets": {"hours": 1, "cash": 8000}}, "budgets: the stored costs"),
    ],
)
def test_a_change_that_would_misread_the_store_is_refused(sqlite, change, reason):
    al.Campaign(campaign(**change), sqlite).close()  # Nothing is stored yet, so this may change.
    al.Campaign(CAMPAIGN, sqlite).decide(ANN)
    with pytest.raises(al.InputError, match=reason):
        al.Campaign(campaign(**change), sqlite)
    assert len(al.Campaign(CAMPAIGN, sqlite).status().changes) == 1


def test_a_failure_inside_one_commit_stores_none_of_it(store):
    live = al.Campaign(CAMPAIGN, store)

    def interrupted(error):
        with live.one_commit():
            live.decide(ANN, allowed=["voucher"])
            raise error

    with pytest.raises(KeyboardInterrupt):
        interrupted(KeyboardInterrupt())
    assert live.status().budgets["cash"].spent == audit(store)["spent"] == 0
    with pytest.raises(al.InputError):
        interrupted(al.InputError("a refusal undoes nothing before it"))
    assert live.status().budgets["cash"].spent == audit(store)["spent"] == 7.5


def test_a_newer_format_is_refused(store):
    al.Campaign(CAMPAIGN, store).close()
    sql(store, "UPDATE almoner_format SET version = 2")
    with pytest.raises(al.InputError, match="format 2, not 1; upgrade"):
        al.Campaign(CAMPAIGN, store)


def test_what_is_not_a_store_is_refused_and_left_alone(tmp_path):
    sheet, text = tmp_path / "people.csv", people(50).write_csv()
    sheet.write_text(text)
    for store in (sheet, tmp_path, tmp_path / "no" / "a.db", "mysql://localhost/a", "", 5):
        with pytest.raises(al.InputError):
            al.Campaign(CAMPAIGN, store)
    with pytest.raises(al.InputError, match="no such store"):
        al.Campaign(CAMPAIGN, tmp_path / "typo.db", create=False)
    assert list(tmp_path.iterdir()) == [sheet]
    assert sheet.read_text() == text


def test_an_error_never_shows_the_password(tmp_path):
    with pytest.raises(al.StoreError) as error:
        al.Campaign(CAMPAIGN, f"postgresql://ann:hunter2@/aid?host={tmp_path}&password=hunter2")
    assert "hunter2" not in str(error.value)


def test_memory_needs_neither_a_database_nor_frames():
    script = (
        f"import sys, almoner; live = almoner.Campaign({CAMPAIGN!r});"
        f"live.observe(live.decide({ANN!r}, allowed=['nothing']).id, 1);"
        "assert not {'sqlalchemy', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_change_is_announced_once(sqlite, caplog):
    for cash in (15, 15, 1500, 1500):
        al.Campaign(campaign(budgets={"cash": cash}), sqlite).close()
    assert [line for line in caplog.messages if sqlite in line] == [
        f"{sqlite}: the campaign has changed: budgets.cash: 15 to 1500"
    ]


@pytest.mark.parametrize(
    "address",
    [
        "dbname=aid password=hunter2",
        "postgresql:/ann:hunter2@localhost/aid",
        "postgresql://ann:x@hunter2@localhost/aid",
        "postgresql://ann:x@y/hunter2@localhost/aid",
    ],
)
def test_a_miswritten_address_makes_no_file_and_shows_no_password(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(database, "create_engine", lambda *_, **__: pytest.fail("it connected"))
    with pytest.raises(al.InputError) as error:
        al.Campaign(CAMPAIGN, address)
    assert "hunter2" not in str(error.value)


def test_a_database_that_holds_no_campaign_is_left_as_it_was(sqlite):
    sql(sqlite, "CREATE TABLE other (x)")
    with pytest.raises(al.InputError, match="holds no campaign"):
        al.Campaign(CAMPAIGN, sqlite, create=False)
    assert sql(sqlite, "PRAGMA journal_mode") == [("delete",)]
