"""Runs shared among this machine's cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from almoner.simulation.results.result import Runs
from almoner.simulation.running.plan import Plan
from almoner.simulation.running.players import Player
from almoner.simulation.running.runner import Runner, is_compiled


def run_on_threads(
    plan: Plan,
    name: str,
    player: Player,
    indices: range,
    workers: int = 1,
    progress: Callable[[], object] | None = None,
) -> Runs:
    """Python code gains nothing from threads and may not be safe in them, so it gets one."""
    runs, waiting, stop = Runs.blank(plan.recorder(), len(indices)), iter(indices), Event()

    def work() -> None:
        try:
            runner = Runner(plan, name, player)
            for index in waiting:
                if stop.is_set():
                    return
                runner.run(index, runs, index - indices.start, stop)
                if progress:
                    progress()
        except BaseException:
            stop.set()
            raise

    helpers = min(workers, len(indices)) - 1 if is_compiled(plan, player) else 0
    with ThreadPoolExecutor(max(helpers, 1)) as pool:
        try:
            others = [pool.submit(work) for _ in range(helpers)]
            work()
            for other in others:
                other.result()
        finally:
            stop.set()
    return runs
