import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from polars.testing import assert_frame_equal

import almoner as al
from almoner.cli import main
from almoner.simulation.running import cluster

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
ARMS = al.problems.bernoulli([0.3, 0.5, 0.6])


def local_cluster(n_workers, **options):
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        n_workers=n_workers, threads_per_worker=1, **addresses, **options
    )


def policy_that(act):
    class Acting:
        def choose(self):
            act()
            return 1

        def update(self, arm, reward):
            pass

    return {"acting": Acting()}


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as local, distributed.Client(local) as connected:
        assert len({os.getpid(), *connected.run(os.getpid).values()}) == 3
        yield connected


def test_a_cluster_gives_the_numbers_of_one_machine(client):
    arguments, steps = (ARMS, {"ucb": al.UCB(3), **policy_that(lambda: None)}, 200, 21), []
    here = al.simulate(*arguments)
    there = al.simulate(*arguments, cluster=client, progress=lambda: steps.append(1))
    assert_frame_equal(there.runs(), here.runs(), check_exact=True)
    assert_frame_equal(there.history(), here.history(), check_exact=True)
    assert len(steps) == 42


def test_the_command_runs_a_sweep_on_a_cluster(client, capsys):
    command = ["simulate", "court", "--policy", "LogisticUCB", "--runs", "5", "--json"]
    command += ["--horizon", "500", "--tolerance", "{ sweep = [0.05, 0.1] }"]
    main(command)
    here = json.loads(capsys.readouterr().out)
    main([*command, "--cluster", client.scheduler.address])
    assert json.loads(capsys.readouterr().out) == here
    assert "LogisticUCB, tolerance=0.1" in here["policies"]


def test_a_workers_refusal_reaches_the_caller(client):
    with pytest.raises(al.InputError, match="cannot take"):
        al.simulate(al.problems.gaussian([0, 1]), {"p": al.Thompson(2)}, 10, 2, cluster=client)


def test_the_runs_finish_though_the_only_worker_restarts(tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)

    arguments = ARMS, policy_that(die_once), 50, 8
    with local_cluster(1) as local:
        there = al.simulate(*arguments, cluster=local.scheduler_address)
    assert (tmp_path / "died").exists()
    assert_frame_equal(there.runs(), al.simulate(*arguments).runs(), check_exact=True)


def test_runs_that_keep_killing_workers_are_given_up():
    policies = policy_that(lambda: os._exit(1))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_cluster(1) as local,
        pytest.raises(al.InputError, match="workers keep dying"),
    ):
        al.simulate(ARMS, policies, 50, 1, cluster=local.scheduler_address)


def test_a_scheduler_that_stops_is_named(tmp_path):
    def wait_once_started():
        (tmp_path / "started").touch()
        time.sleep(60)

    policies = policy_that(wait_once_started)
    with ThreadPoolExecutor() as pool:
        with local_cluster(1) as local:
            call = pool.submit(al.simulate, ARMS, policies, 50, 1, cluster=local.scheduler_address)
            while not ((tmp_path / "started").exists() or call.done()):
                time.sleep(0.05)
        with pytest.raises(al.InputError, match="cluster stopped"):
            call.result()


def test_an_address_where_nothing_listens(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(al.InputError, match="no Dask scheduler"):
            al.simulate(ARMS, {"ucb": al.UCB(3)}, 10, cluster=address)
