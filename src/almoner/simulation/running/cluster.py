"""Runs shared among the workers of a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from almoner.errors import InputError
from almoner.simulation.results.result import Runs
from almoner.simulation.running.plan import Plan
from almoner.simulation.running.players import Player
from almoner.simulation.running.threads import run_on_threads

_SECONDS_TO_CONNECT = 5
# More tasks than threads, so that fast workers can take over from slow ones.
_TASKS_PER_THREAD = 4


def run_on_cluster(
    cluster: Any, plan: Plan, players: Mapping[str, Player], progress: Callable[[], object] | None
) -> dict[str, Runs]:
    """`cluster` is a scheduler's address, or a `distributed.Client`."""
    with _connect(cluster) as client:
        threads = sum(client.nthreads().values())
        if threads == 0:
            raise InputError("the cluster has no workers; start one with `dask worker ADDRESS`")
        size = -(-plan.runs // (_TASKS_PER_THREAD * threads))
        blocks = [range(plan.runs)[start : start + size] for start in range(0, plan.runs, size)]
        job = _send(client, _Job(plan, players))
        tasks = {
            name: [client.submit(_Job.run, job, number, block, pure=False) for block in blocks]
            for number, name in enumerate(players)
        }
        return {name: Runs.join([_wait(t, progress) for t in each]) for name, each in tasks.items()}


class _Job:
    """Sent to each worker once, however many tasks use it."""

    def __init__(self, plan: Plan, players: Mapping[str, Player]) -> None:
        self.plan, self.players = plan, list(players.items())

    def run(self, number: int, block: range) -> Runs:
        return run_on_threads(self.plan, *self.players[number], block)


def _send(client: Any, job: _Job) -> Any:
    """As a task, which the scheduler can run again. Scattered data dies with its workers."""
    from distributed.protocol.pickle import dumps

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, dumps(job), pure=False)


def _wait(task: Any, progress: Callable[[], object] | None) -> Runs:
    from distributed import KilledWorker

    try:
        runs: Runs = task.result()
    except KilledWorker:
        raise InputError(
            "the cluster's workers keep dying during these runs; see their logs, and their memory"
        ) from None
    except CancelledError:
        raise InputError("the cluster stopped or restarted during the runs; run again") from None
    for _ in runs.broke:
        if progress:
            progress()
    return runs


@contextmanager
def _connect(cluster: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask; install almoner[cluster]") from None
    if isinstance(cluster, Client):
        yield cluster
        return
    if not isinstance(cluster, str) or not cluster.strip():
        raise InputError(f"cluster must be a Dask client or a scheduler's address, not {cluster!r}")
    try:
        client = Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise InputError(
            f"no Dask scheduler answers at {cluster!r}; give the address that it printed"
        ) from None
    with client:
        yield client
