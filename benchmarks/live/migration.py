"""How long a large store of format 1 takes to open the first time, on Linux."""

import json
import math
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import almoner as al
from benchmarks.live import aid
from benchmarks.live.stores import Postgres, SQLite, entries, first_calls, on_each_database, sql
from benchmarks.processes import ALMONER, in_new_process
from benchmarks.tables import duration, from_columns, print_table


def migrate(store, folder, release, rows, observed):
    spec = aid.campaign(rows)
    live = aid.campaign_file(folder, spec), "--store", store
    aid.write_files(folder, rows, observed)
    old = partial(subprocess.check_output, env=os.environ | {"PYTHONPATH": str(release / "src")})
    old([*ALMONER, "assign", *live, folder / "people.csv", "--out", folder / "out.csv"])
    old([*ALMONER, "observe", *live, folder / "outcomes.csv"])
    before, count = json.loads(old([*ALMONER, "status", *live, "--json"])), entries(store)
    if sql(store, "SELECT version FROM almoner_format") != [(1,)]:
        sys.exit(f"{release} does not write format 1; give a checkout of commit 36e73f9.")
    al.Campaign(spec).decide(aid.people(1).row(0, named=True))  # Compiles, if need be.
    seconds, answers, peak = in_new_process(first_calls, store)
    after = answers["status"]
    counts = all(getattr(after, key) == before[key] for key in ("decisions", "observed", "arms"))
    money = math.isclose(after.budgets["cash"].spent, before["budgets"]["cash"]["spent"])
    return {
        "Entries": count,
        "The first opening, imports aside": duration(seconds["open"]),
        "Its peak MB": peak,
        "The second": duration(in_new_process(first_calls, store)[0]["open"]),
        "The same counts and spending": "yes" if counts and money else "**no**",
    }


def main(
    *,
    release: Path,
    rows: int = 1_000_000,
    observed: float = 0.5,
    sqlite: SQLite = True,
    postgres: Postgres = None,
):
    """`release` is a checkout of commit 36e73f9. The share `observed` of `rows` get an outcome."""
    sizes = rows, round(rows * observed)
    found = on_each_database(migrate, sqlite, postgres, release.resolve(), *sizes)
    print_table(from_columns(f"{rows:,} decisions", found))
    if any("**no**" in column.values() for column in found.values()):
        sys.exit("The migrated store differs from what the release reported.")
