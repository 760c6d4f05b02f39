"""How long `/decide` and `/health` wait while other work runs on a large store, on Linux.

The store is filled by an `assign` that is killed and run again. Then one worker serves it, and two
clients each call every 50 ms, or as soon as they have their answer, throughout each phase.
"""

import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl

from benchmarks.live import aid, interruptions
from benchmarks.live.servers import call, serve
from benchmarks.live.stores import Postgres, SQLite, entries, on_each_database, sql
from benchmarks.processes import measure
from benchmarks.tables import duration, print_table

INTERVAL = 0.05
# The clients go on for this many calls after a phase, since a worker meets a change only then.
AFTERMATH = 20
# The horizon has room for this many of the clients' calls.
CALLS = 20_000


class Clients:
    """Gathers a row per phase, and every failed call."""

    def __init__(self, server, store):
        self.rows, self.failures, self._server, self._store = [], [], server, store
        records = itertools.cycle(with_income(aid.people(1000, 2)).drop("case").to_dicts())
        self._bodies = ({"id": f"call-{n}", "record": r} for n, r in enumerate(records))

    def during(self, phase, work, *arguments):
        over, before, failed = Event(), entries(self._store), len(self.failures)
        with ThreadPoolExecutor(2) as pool:
            deciding = pool.submit(self._waits, over, "/decide", self._bodies)
            checking = pool.submit(self._waits, over, "/health", itertools.repeat(None))
            start = time.perf_counter()
            try:
                work(*arguments)
            finally:
                seconds = time.perf_counter() - start
                over.set()
        row = {
            "Phase": phase,
            "Entries before": before,
            "Took": duration(seconds),
            "Longest `/decide`": duration(max(deciding.result())),
            "Longest `/health`": duration(max(checking.result())),
            "Calls": len(deciding.result()) + len(checking.result()),
            "Failed": len(self.failures) - failed,
        }
        print(*row.values(), sep="; ", file=sys.stderr)
        self.rows.append(row)

    def ask(self, path, body=None):
        if failure := call(self._server, path, body):
            self.failures.append(failure)

    def _waits(self, over, path, bodies):
        waits, left = [], AFTERMATH
        while left:
            left -= over.is_set()
            body, start = next(bodies), time.perf_counter()
            self.ask(path, body)
            waits.append(time.perf_counter() - start)
            time.sleep(max(INTERVAL - waits[-1], 0))
        return waits


def with_income(batch):
    """The feature that is added along the way."""
    return batch.with_columns(income=1000 * (1 - pl.col("need")))


def grow(spec):
    spec["arms"]["voucher"]["cost"]["cash"] = 9
    spec["arms"]["visit"] = {"cost": {"cash": 4, "hours": 1}}
    spec["budgets"]["hours"] = spec["horizon"] // 10
    spec["features"]["income"] = {"range": [0, 1000]}


def rebuild_snapshot(store, starting_worker):
    sql(store, "DELETE FROM almoner_snapshots")
    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(measure, "status", "--store", store)
        if starting_worker:
            with serve(store):
                pass
        status.result()


def run(store, folder, rows, seconds):
    """The rows of the phases, and of the checks."""
    spec, people = aid.campaign(2 * rows + CALLS), folder / "people.csv"
    file, out = aid.campaign_file(folder, spec), ("--out", folder / "out.csv")
    live = file, "--store", store

    def apply():
        measure("apply", aid.campaign_file(folder, spec), "--store", store)

    def replace_worker(when):
        taken = interruptions.killed_worker(store)
        checks[f"A killed worker is replaced within 10 s{when}"] = duration(taken), taken < 10

    aid.write_files(folder, rows, rows)
    with_income(aid.people(rows, 1)).write_csv(folder / "more.csv")
    apply()
    checks = {"A bad last row refuses the file": interruptions.bad_last_row(store, file, people)}
    checks |= interruptions.killed_assign(store, file, people)
    replace_worker("")
    with serve(store) as server:
        clients = Clients(server, store)
        clients.during("Nothing", time.sleep, seconds)
        clients.during("`observe`", measure, "observe", *live, folder / "outcomes.csv")
        spec["budgets"]["cash"] = 2.5 * spec["horizon"]
        clients.during("`apply`: a budget cut", apply)
        grow(spec)
        clients.during("`apply`: a new price, arm, budget and feature", apply)
        spec["features"]["age"]["range"] = [16, 90]
        clients.during("`apply`: a feature's range, so the model relearns", apply)
        clients.during("`status` rebuilds the snapshot", rebuild_snapshot, store, False)
        clients.during("The same, as another service starts", rebuild_snapshot, store, True)
        clients.during("`export`", measure, "export", *live, *out)
        clients.during("`assign`", measure, "assign", *live, folder / "more.csv", *out)
        # The clients rest, so that all of that `assign` is still overdue when they come back.
        spec["wait"] = {"seconds": 1, "reward": 0}
        apply()
        replace_worker(", with a whole file overdue")
        clients.during("The first calls with that file overdue", time.sleep, seconds)
        clients.during("`/status`, with what is still overdue", clients.ask, "/status")
    failures = clients.failures
    checks["No call failed"] = "; ".join([f"{len(failures):,} failed", *failures[:1]]), not failures
    return clients.rows, checks


def main(
    *, rows: int = 1_000_000, seconds: float = 10, sqlite: SQLite = True, postgres: Postgres = None
):
    """A phase with no work of its own lasts `seconds`. Under 70,000 `rows` may outrun the kill."""
    found = on_each_database(run, sqlite, postgres, rows, seconds)
    for database, (phases, checks) in found.items():
        print(f"{database}, files of {rows:,} rows\n")
        print_table(phases)
        print_table(
            [
                {"Check": check, "Seen": seen, "Holds": "yes" if holds else "**no**"}
                for check, (seen, holds) in checks.items()
            ]
        )
    if not all(holds for _, checks in found.values() for _, holds in checks.values()):
        sys.exit("A check does not hold.")
