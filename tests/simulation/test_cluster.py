import json
import os
import socket

import pytest
from polars.testing import assert_frame_equal

import almoner as al
from almoner.cli import main
from almoner.simulation.running import cluster

distributed = pytest.importorskip("distributed")
ARMS = al.problems.bernoulli([0.3, 0.5, 0.6])


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as local,
        distributed.Client(local) as connected,
    ):
        assert len({os.getpid(), *connected.run(os.getpid).values()}) == 3
        yield connected


def test_a_cluster_gives_the_numbers_of_one_machine(client):
    class Mine:
        def choose(self):
            return 1

        def update(self, arm, reward):
            pass

    arguments, steps = (ARMS, {"ucb": al.UCB(3), "mine": Mine()}, 200, 21), []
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


def test_an_address_where_nothing_listens(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(al.InputError, match="no Dask scheduler"):
            al.simulate(ARMS, {"ucb": al.UCB(3)}, 10, cluster=address)
