"""Reopening, sharing and changing a stored campaign."""

import pickle
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import psycopg
import pytest
from live import ANN, CAMPAIGN, Clock, audit, campaign, outcome, people, same_state, serve, sql

import almoner as al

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


def test_a_campaign_that_is_reopened_decides_as_one_that_never_stopped(store, monkeypatch):
    monkeypatch.setattr("almoner.campaign.ledger.sql.ledger._MOST_WORK", 0.002)
    monkeypatch.setattr("almoner.campaign.ledger.sql.ledger._BYTES_A_SECOND", 1e30)
    spec, clock = campaign(wait={"hours": 1}, end=END), Clock()

    def reopened():
        while True:
            with al.Campaign(spec, store, clock=clock) as live:
                yield from [live] * 83

    stored = eventful(reopened(), clock, 700)
    clock = Clock()
    assert stored == eventful(taking_turns(al.Campaign(spec, clock=clock)), clock, 700)
    assert min(stored[1].late, stored[1].expired, stored[1].cancelled, stored[1].waiting) > 0
    assert sql(store, "SELECT max(seq) FROM almoner_snapshots")[0][0] > 500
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


def test_catching_up_charges_the_recorded_money_whatever_today_would_charge(store):
    al.Campaign(CAMPAIGN, store).decide(ANN, allowed=["voucher"])
    sql(store, "DELETE FROM almoner_snapshots")
    sql(store, "UPDATE almoner_events SET spent = '[3.25]' WHERE seq = 2")
    assert al.Campaign.open(store).status().budgets["cash"].spent == 3.25


def test_an_event_carries_its_time_version_keys_and_what_it_replaces(store):
    live = al.Campaign(CAMPAIGN, store, clock=Clock(5.0))
    live.apply(campaign(horizon=3000))
    live.decide(ANN, id="A7", allowed=["caseworker"])
    live.observe("A7", costs={"cash": 41})
    columns = 'at, version, "key", keys, spent, held, was_spent, was_held'
    assert sql(store, f"SELECT {columns} FROM almoner_events WHERE id = 'A7' ORDER BY seq") == [
        (5.0, 2, "a7", '{"district":"north"}', "[0.0]", "[60.0]", None, None),
        (5.0, 2, "a7", '{"district":"north"}', "[41.0]", "[0.0]", "[0.0]", "[60.0]"),
    ]


def test_threads_may_share_a_campaign(anywhere):
    live = al.Campaign(campaign(budgets={"cash": 300}, horizon=1000), anywhere)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda person: serve(live, person), people(200).to_dicts() * 2))
    status = live.status()
    assert status.decisions == status.observed == 200
    assert live.export()["cash_spent"].sum() == pytest.approx(status.budgets["cash"].spent)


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
    sql(store, "UPDATE almoner_format SET version = 3")
    with pytest.raises(al.InputError, match="format 3, not 2; upgrade"):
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
        "assert not {'sqlite3', 'psycopg', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_store_is_for_its_owner_alone(sqlite):
    al.Campaign(CAMPAIGN, sqlite).decide(ANN)
    assert [path.stat().st_mode & 0o777 for path in Path(sqlite).parent.iterdir()] == [0o600]


def test_a_store_that_is_deleted_does_not_come_back_empty(sqlite):
    live = al.Campaign(CAMPAIGN, sqlite)
    live.ping()
    Path(sqlite).unlink()
    with pytest.raises(al.StoreError):
        live.ping()
    for _ in range(2):
        with pytest.raises(al.StoreError):
            live.decide(ANN)
    assert not Path(sqlite).exists()


def test_a_pickled_campaign_shares_its_store_and_one_in_memory_is_refused(store):
    live = al.Campaign(CAMPAIGN, store)
    pickle.loads(pickle.dumps(live)).decide(ANN, allowed=["voucher"])
    assert live.status().budgets["cash"].spent == 7.5
    with pytest.raises(al.InputError, match="give it a store"):
        pickle.dumps(al.Campaign(CAMPAIGN))


def test_an_address_may_list_several_hosts(postgres):
    start, server, rest = re.match(r"(.*@)([^/]*)(.*)", postgres).groups()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        both = f"{start}127.0.0.1:{closed.getsockname()[1]},{server}{rest}"
        al.Campaign(CAMPAIGN, f"{both}&target_session_attrs=read-write").decide(ANN)
    assert al.Campaign.open(postgres).status().decisions == 1


def test_the_schema_holds_where_a_pooler_drops_the_options(postgres, monkeypatch):
    connect = psycopg.connect
    with monkeypatch.context() as patch:
        patch.setattr(psycopg, "connect", lambda options, **rest: connect(**rest))
        al.Campaign(CAMPAIGN, postgres).decide(ANN)
    assert sql(postgres, "SELECT count(*) FROM almoner_events") == [(2,)]
    with pytest.raises(al.InputError, match="CREATE SCHEMA"):
        al.Campaign(CAMPAIGN, postgres.replace("%3Dtest_", "%3Dabsent_"))


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf_8_works_or_is_refused_by_name(postgres, encoding):
    server, name = postgres.split("?")[0], postgres.split("=")[-1]
    address = f"{server.rpartition('/')[0]}/{name}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        try:
            if encoding == "LATIN1":
                with pytest.raises(al.InputError, match="encoding LATIN1"):
                    al.Campaign(CAMPAIGN, address)
            else:
                al.Campaign(CAMPAIGN, address).decide(ANN, id="Zoë 李")
                assert al.Campaign.open(address).export()["case"].to_list() == ["Zoë 李"]
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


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
    monkeypatch.setattr(psycopg, "connect", lambda *_, **__: pytest.fail("it connected"))
    with pytest.raises(al.InputError) as error:
        al.Campaign(CAMPAIGN, address)
    assert "hunter2" not in str(error.value)


def test_a_database_that_holds_no_campaign_is_left_as_it_was(sqlite):
    sql(sqlite, "CREATE TABLE other (x)")
    with pytest.raises(al.InputError, match="holds no campaign"):
        al.Campaign(CAMPAIGN, sqlite, create=False)
    assert sql(sqlite, "PRAGMA journal_mode") == [("delete",)]
