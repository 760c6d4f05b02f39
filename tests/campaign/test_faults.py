"""Small runs of what benchmarks/live_faults.py runs at full size."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from live import ANN, CAMPAIGN, audit, people, sql

import almoner as al
from almoner.campaign.ledger.sql.journal import Journal


def stress(check, store, size):
    script = Path(__file__).parent.parent / "stress.py"
    command = [sys.executable, script, check, store, str(size)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def test_racing_processes_keep_every_cap_and_refuse_nothing_affordable(store):
    found = stress("race", store, 3)
    assert found["states past a cap"] == found["refused though affordable"] == found["held"] == 0
    assert found["refused for the budget"] + found["refused for parity"] > 20
    assert found["spent"] == found["ledger's sum"] > found["budget"] / 2


def test_kills_lose_no_answer(store):
    found = stress("kill", store, 8)
    assert found["answered"] >= 6
    assert found["lost or changed"] == 0
    assert (found["spent"], found["held"]) == (found["ledger's sum"], found["ledger's holds"])


def test_a_full_disk_is_an_error_and_loses_nothing(sqlite):
    found = stress("fill", sqlite, 300_000)
    assert len(found["errors"]) == 3
    assert all("disk" in error for error in found["errors"])
    assert found["answered"] == found["decisions"] == 197
    assert found["lost or changed"] == 0
    assert (found["spent"], found["held"]) == (found["ledger's sum"], found["ledger's holds"])


@pytest.mark.parametrize("midway", [False, True])
def test_a_lost_connection_is_an_error_and_loses_nothing(postgres, midway):
    server, name = postgres.split("?")[0], postgres.split("=")[-1]
    live = al.Campaign(CAMPAIGN, postgres)
    first = live.decide(ANN, id=1, allowed=["voucher"])

    def cut():
        query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        assert sql(server, f"{query} WHERE application_name = :name", name=name) == [(True,)]

    def decide_and_cut():
        with live.one_commit():
            live.decide(ANN, id=2, allowed=["voucher"])
            cut()

    if not midway:
        cut()
    with pytest.raises(al.StoreError):
        decide_and_cut()
    assert live.status().budgets["cash"].spent == audit(postgres)["spent"] == 7.5
    assert live.decide(ANN, id=1) == first
    assert live.decide(ANN, id=2, allowed=["ride"]).arm == "ride"


def test_a_file_that_fails_halfway_leaves_nothing(store, monkeypatch):
    live, batch, flush = al.Campaign(CAMPAIGN, store), people(300), Journal.flush

    def flush_and_fail(journal):
        flush(journal)
        if journal.head > 100:
            raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):  # noqa: PT012
        patch.setattr("almoner.campaign.ledger.sql.journal.PAGE", 70)
        patch.setattr(Journal, "flush", flush_and_fail)
        live.assign(batch)
    assert live.status().decisions == audit(store)["spent"] == 0
    assert live.assign(batch).equals(al.Campaign(CAMPAIGN).assign(batch))


def test_a_connection_is_not_used_across_a_fork(sqlite, monkeypatch):
    live, child = al.Campaign(CAMPAIGN, sqlite), os.getpid() + 1
    monkeypatch.setattr(os, "getpid", lambda: child)
    with pytest.raises(al.StoreError, match="open it in each process"):
        live.decide(ANN)
