"""What learning costs: a round beside an older release's, the longest call, and long horizons.

The last two have 10 arms and 50 features, and a truth that bends and moves.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from benchmarks import ROOT
from benchmarks.speed.environments import one_thread
from benchmarks.tables import duration, print_table

STRAIGHT = ["court", "fares", "money", "twenty_arms", "forty_features"]
Part = Literal["rounds", "waits", "horizons"]


@contextmanager
def timer(checkout=None):
    """Calls functions of timings.py in a new process, with a checkout's almoner or this one."""
    folders = [checkout and checkout.resolve() / "src", ROOT, os.environ.get("PYTHONPATH")]
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.learning.timings"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=one_thread() | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, folders)))},
    ) as process:

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline() or sys.exit(f"{request[0]} failed."))

        if checkout and not Path(ask("source")).is_relative_to(checkout.resolve()):
            sys.exit(f"{checkout} has no src/almoner.")
        yield ask


def rounds(release=None, names=STRAIGHT, horizon=10_000, repeats=5):
    """Microseconds of CPU where a line suffices: the best of some repeats, taken in turn."""
    rows = []
    with ExitStack() as stack:
        timers = {"now": stack.enter_context(timer())}
        if release:
            timers["release"] = stack.enter_context(timer(release))
        for name in names:
            row = {"Problem": name.replace("_", " ")}
            for task, heading in (("simulated", "Simulated"), ("called", "Decide and observe")):
                times = [
                    [ask(task, name, horizon) for ask in timers.values()] for _ in range(repeats)
                ]
                for label, column in zip(timers, zip(*times, strict=True), strict=True):
                    row[f"{heading}, {label}"] = duration(min(column) / 1e6)
            rows.append(row)
    return rows


def waits(outcomes=1_000_000):
    with timer() as ask:
        ask("waits", 1000)  # Compiles.
        decide, observe, tenths = ask("waits", outcomes)
    row = {"Outcomes": outcomes, "Longest decide": duration(decide)}
    row["Longest observe"] = duration(observe)
    return [row | {"Both, on average, by tenth": ", ".join(map(duration, tenths))}]


def horizons(lengths=(10_000, 100_000, 1_000_000)):
    rows = []
    for horizon in (100, *lengths):  # The first only compiles, which takes memory of its own.
        with timer() as ask:
            microseconds, peak = ask("scale", horizon)
        rows.append({"Horizon": horizon, "A round": duration(microseconds / 1e6), "Peak MB": peak})
    return rows[1:]


def main(*parts: Part, release: Path | None = None, outcomes: int = 1_000_000, repeats: int = 5):
    """All parts run unless some are named. `release` is a checkout to compare rounds with."""
    tables = {
        "rounds": lambda: rounds(release, horizon=min(outcomes, 10_000), repeats=repeats),
        "waits": lambda: waits(outcomes),
        "horizons": lambda: horizons([outcomes // 100, outcomes // 10, outcomes]),
    }
    for part in parts or tables:
        print_table(tables[part]())
