"""Many runs of many policies, on the same random draws."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from almoner import checks
from almoner.errors import InputError
from almoner.simulation.results.result import Result
from almoner.simulation.running.cluster import run_on_cluster
from almoner.simulation.running.plan import Plan
from almoner.simulation.running.players import prepare
from almoner.simulation.running.threads import run_on_threads

MAX_WORKERS = 1024


def simulate(
    problem: Any,
    policies: Mapping[str, Any],
    horizon: int,
    runs: int = 100,
    seed: int | None = 0,
    workers: int | None = None,
    *,
    delay: int = 0,
    batch: int = 1,
    cluster: Any = None,
    progress: Callable[[], object] | None = None,
) -> Result:
    """Run a fresh copy of each policy `runs` times for `horizon` rounds.

    A policy is one of ours, a campaign, or any object with `choose` and `update`. A problem is one
    of `almoner.problems`, or an object as `problems.from_python` describes. In run r every policy
    meets the same requests and the same luck. The numbers do not depend on `workers` (by default,
    a thread per core) or on `cluster` (a Dask scheduler's address, or a client). Outcomes reach a
    policy `delay` rounds late, in lots of `batch`. `progress` is called after each run.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise InputError('policies must be a dict such as {"ucb": UCB(n_arms=3)}')
    threads = checks.whole("workers", _cores() if workers is None else workers, 1, MAX_WORKERS)
    plan = Plan(problem, horizon, runs, seed, delay, batch)
    checks.fits_in_memory("policies × runs × readings", len(policies), plan.runs, plan.readings())
    players = {name: prepare(name, policy, plan.problem) for name, policy in policies.items()}
    if cluster is not None:
        return Result(plan, run_on_cluster(cluster, plan, players, progress), policies)
    done = {
        name: run_on_threads(plan, name, player, range(plan.runs), threads, progress)
        for name, player in players.items()
    }
    return Result(plan, done, policies)


def _cores() -> int:
    """Those that this process may use, where the system tells."""
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(len(usable) or os.cpu_count() or 1, MAX_WORKERS)
