"""A file that is refused, an `assign` that is killed, and a worker that is killed."""

import json
import math
import os
import signal
import subprocess
import time

import polars as pl

from benchmarks.live.servers import answering_workers, serve, wait_for
from benchmarks.live.stores import decisions, entries
from benchmarks.processes import ALMONER, measure


def bad_last_row(store, spec, people):
    """A row of the table of checks: what was seen, and whether that is right."""
    batch, bad, before = pl.read_csv(people), people.with_name("bad.csv"), entries(store)
    batch[-1, "fare"] = -1.0
    batch.write_csv(bad)
    start, command = time.perf_counter(), [*ALMONER, "assign", spec, bad, "--store", store]
    done = subprocess.run(command, capture_output=True, text=True)
    seconds, added = time.perf_counter() - start, entries(store) - before
    seen = f"{added:,} entries added; after {seconds:.1f} s, {done.stderr.strip()}"
    return seen, done.returncode == 2 and "fare" in done.stderr and not added


def killed_assign(store, spec, people):
    """On a store with no decisions yet, which this fills."""
    start = entries(store)
    ids, before, out = pl.read_csv(people)["case"], decisions(store), people.with_name("out.csv")
    assign = "assign", spec, people, "--store", store, "--out", out
    with subprocess.Popen([*ALMONER, *assign]) as process:

        def halfway():
            return process.poll() is not None or entries(store) - start >= len(ids) // 2

        try:
            wait_for(halfway, "half of an assign")
        finally:
            process.kill()
    stored, again = decisions(store) - before, measure(*assign, "--json")
    measure("export", "--store", store, "--out", out)
    log, told = pl.read_csv(out, infer_schema_length=None), json.loads(again.output)
    total, summed = told["status"]["budgets"]["cash"]["spent"], math.fsum(log["cash_spent"])
    return {
        "`assign` is killed partway": (
            f"after {stored:,} of {len(ids):,} rows",
            0 < stored < len(ids),
        ),
        "Running it again finishes it, and shows every row as new": (
            f"{told['new']:,} rows in {again.clock:.1f} s",
            told["new"] == len(ids),
        ),
        "Everyone is decided exactly once": (
            f"{len(log):,} decisions for {log['case'].n_unique():,} people",
            log["case"].sort().equals(ids.sort()) and decisions(store) - before == len(ids),
        ),
        "The budget's total is the export's sum": (
            f"{total:,.2f} and {summed:,.2f}",
            total > 0 and abs(total - summed) < 0.005,
        ),
    }


def killed_worker(store):
    """Seconds from the kill of one of two workers until a new one has answered a call."""
    with serve(store, workers=2) as server:
        seen = set()

        def have_answered(count):
            seen.update(answering_workers(server))
            return len(seen) >= count

        wait_for(lambda: have_answered(2), "both workers to answer")
        os.kill(min(seen), signal.SIGKILL)
        start = time.perf_counter()
        wait_for(lambda: have_answered(3), "a new worker to answer")
        return time.perf_counter() - start
