"""`almoner serve` as a process on loopback: its workers, their deaths, and its own end."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from live import ANN, CAMPAIGN_FILE, Clock, campaign, people

import almoner as al
from almoner.campaign.state import State
from almoner.service import server

TOKEN = "correct-horse-battery"
VOUCHER = {"record": ANN, "allowed": ["voucher"]}

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers are found in /proc")


def eventually(probe):
    for _ in range(1200):
        with suppress(httpx.TransportError):
            if found := probe():
                return found
        time.sleep(0.05)
    pytest.fail("it never happened")


def workers(server):
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    with suppress(OSError):
        return {
            int(c) for c in children if b"spawn_main" in Path(f"/proc/{c}/cmdline").read_bytes()
        }
    return set()


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "aid.toml"
    path.write_text(CAMPAIGN_FILE.replace("cash = 8000", "cash = 300"))
    return path


@contextmanager
def serving(file, store, *options):
    al.Campaign(file, store).close()
    command = [sys.executable, "-m", "almoner", "serve", file, "--port", "0", *options]
    settings = os.environ | {"ALMONER_STORE": store, "ALMONER_TOKEN": TOKEN}
    headers = {"authorization": f"Bearer {TOKEN}", "connection": "close"}
    with subprocess.Popen(
        command, env=settings, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            url = next(line for line in server.stderr if "http://127.0.0.1:" in line).split()[-1]
            with httpx.Client(base_url=url, headers=headers, timeout=50, trust_env=False) as client:
                eventually(lambda: client.get("/health").is_success)
                yield server, client
        finally:
            server.terminate()


def test_several_workers_keep_one_budget(file, store):
    with serving(file, store, "--workers", "2") as (_, client), ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: client.post("/decide", json=VOUCHER), range(60)))
    assert sorted(a.status_code for a in answers) == [200] * 40 + [409] * 20
    assert len({a.json()["id"] for a in answers if a.is_success}) == 40
    with al.Campaign.open(store) as campaign:
        assert campaign.status().budgets["cash"].spent == 300


@on_linux
def test_a_killed_or_frozen_worker_is_replaced_by_one_with_the_stored_settings(file, sqlite):
    with serving(file, sqlite) as (server, client):
        file.write_text(CAMPAIGN_FILE)
        seen = workers(server)
        (pid,) = seen
        for blows in [signal.SIGKILL] * 2, [signal.SIGSTOP] * 2:
            for blow in blows:  # The second falls on a worker that is still starting.
                os.kill(pid, blow)
                (pid,) = eventually(lambda: workers(server) - seen)
                seen.add(pid)
            assert client.get("/status").json()["budgets"]["cash"]["total"] == 300


@on_linux
def test_it_ends_when_no_worker_can_start(file, sqlite):
    with serving(file, sqlite) as (server, _):
        Path(sqlite).unlink()
        os.kill(*workers(server), signal.SIGKILL)
        assert "no such store" in server.stderr.read()
        assert server.wait() == 1
    assert not Path(sqlite).exists()


@on_linux
@pytest.mark.parametrize(
    ("blow", "code", "words"),
    [
        (signal.SIGINT, 130, "almoner: interrupted\n"),
        (signal.SIGTERM, 0, ""),
        (signal.SIGKILL, -signal.SIGKILL, ""),
    ],
)
def test_a_wait_for_the_lock_kills_no_worker_and_holds_up_no_end(file, sqlite, blow, code, words):
    with serving(file, sqlite) as (server, client), closing(sqlite3.connect(sqlite)) as other:
        other.execute("BEGIN IMMEDIATE")
        before = workers(server)
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(client.post, "/decide", json=VOUCHER)
            time.sleep(1.5)
            assert client.get("/health").is_success
            assert (workers(server), waiting.done()) == (before, False)
            # A terminal sends Ctrl-C to every process.
            (os.killpg if blow == signal.SIGINT else os.kill)(server.pid, blow)
            assert (server.stderr.read(), server.wait()) == (words, code)
            assert isinstance(waiting.exception(), httpx.RemoteProtocolError | httpx.ReadError)


def test_a_worker_starts_without_counting_what_is_overdue(monkeypatch):
    clock = Clock()
    live = al.Campaign(campaign(wait={"seconds": 1}), clock=clock)
    live.assign(people(50))
    clock.now += 60
    taken = []
    monkeypatch.setattr(State, "take", lambda state, events: taken.extend(events))
    server._warm_up(live)
    assert taken == []
    live.status()
    assert len(taken) == 50
