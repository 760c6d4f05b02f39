"""How long a new process takes to open a store with many features, or many arms, on Linux.

Imports are off the clock, and the steps are compiled already.
"""

import sys
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

import almoner as al
from benchmarks.live.stores import (
    Postgres,
    SQLite,
    entries,
    first_calls,
    on_each_database,
    snapshots,
    sql,
)
from benchmarks.processes import in_new_process, megabytes
from benchmarks.sizes.cases import campaign_spec
from benchmarks.tables import duration, from_columns, print_table

FILE = 10_000  # The most rows in one.


def people(spec, start, end):
    random = np.random.default_rng(start)
    values = random.random((end - start, len(spec["features"])))
    return pl.DataFrame(values, list(spec["features"]), orient="row").with_columns(
        id=pl.Series([f"p{index}" for index in range(start, end)]),
        reward=(random.random(end - start) < 0.2 + 0.5 * values[:, 0]).astype(int),
    )


def by_files(live, spec, decisions, stops):
    """Stops after each file of the last fifth, where files have random sizes."""
    first = decisions * 4 // 5
    cuts = np.random.default_rng(0).integers(first, decisions, max(stops // 2 - 1, 0)).tolist()
    ends = sorted({*range(0, first, FILE), first, *cuts, decisions})
    for start, end in pairwise(ends):
        batch = people(spec, start, end)
        for call, file in (
            (live.assign, batch.drop("reward")),
            (live.observe_many, batch["id", "reward"]),
        ):
            call(file)
            if end > first:
                yield


def by_calls(live, spec, start, count, stops):
    """Stops at even steps."""
    for done, record in enumerate(people(spec, start, start + count).to_dicts(), 1):
        live.observe(live.decide(record, record["id"]).id, record["reward"])
        if done % max(count // stops, 1) == 0:
            yield


def probe(store, record):
    """Any snapshot that it writes is removed, or it would spare the next probe its work."""
    before = snapshots(store)
    age = entries(store) - max(before.values(), default=0)
    seconds, _, peak = in_new_process(first_calls, store, record)
    for name in snapshots(store).keys() - before.keys():
        sql(store, f"DELETE FROM almoner_snapshots WHERE name = '{name}'")
    return seconds | {"all": sum(seconds.values()), "age": age, "peak": peak}


def many_features(store, folder, features, events, calls, stops):
    decisions = events // 2
    spec = campaign_spec(3, features, 1, 0, decisions + calls) | {"id": "id"}
    record, rows = people(spec, 0, 1).row(0, named=True), []
    with al.Campaign(spec, store) as live:
        live.status()
        ways = {
            "Files": by_files(live, spec, decisions, stops),
            "Then single calls": by_calls(live, spec, decisions, calls // 2, stops),
        }
        for way, stopping in ways.items():
            found = pl.DataFrame([probe(store, record) for _ in stopping])
            worst = found.max().row(0, named=True)
            rows.append(
                {"Built by": way, "Entries": entries(store), "Stops": len(found)}
                | {f"`{call}`": duration(worst[call]) for call in ("open", "status", "decide")}
                | {
                    "All three": duration(worst["all"]),
                    "Their median": duration(found["all"].median()),
                    "Entries since a snapshot": worst["age"],
                    "Peak MB": worst["peak"],
                }
            )
    return rows


def build(store, spec, decisions, record):
    with al.Campaign(spec, store) as live:
        for _ in by_calls(live, spec, 0, decisions, 1):
            pass
        return {"status": live.status(), "explain": live.explain(record)}, megabytes("VmHWM")


def many_arms(store, folder, arms, features, decisions):
    spec = campaign_spec(arms, features, 1, 0, 10 * decisions)
    record = people(spec, decisions, decisions + 1).row(0, named=True)
    expected, building_peak = in_new_process(build, store, spec, decisions, record)
    last, written = entries(store), snapshots(store)
    newest = max(written, key=written.get, default=None)
    query = f"SELECT sum(length(data)) FROM almoner_snapshots WHERE name = '{newest}'"
    size = f"{sql(store, query)[0][0] / 1e6:,.1f} MB" if written else "**none was written**"
    seconds, answers, peak = in_new_process(first_calls, store, record, True)
    return {
        "Entries": last,
        "Newest snapshot": size,
        "Entries since": last - written.get(newest, 0),
        **{f"`{call}`": duration(taken) for call, taken in seconds.items()},
        **{f"The same `{c}`": "yes" if answers[c] == expected[c] else "**no**" for c in expected},
        "Peak MB, building": building_peak,
        "Peak MB, reopened": peak,
    }


def main(
    *parts: Literal["features", "arms"],
    features: int = 384,
    events: int = 100_000,
    calls: int = 4000,
    stops: int = 40,
    arms: int = 1000,
    arm_features: int = 300,
    decisions: int = 400,
    sqlite: SQLite = True,
    postgres: Postgres = None,
):
    """By default, both `parts`.

    The first store has `features`, and gets `events` from files and then `calls` more, one by one.
    Each way has about `stops` openings. The second has `arms`, `arm_features` and `decisions`.
    """
    if not parts or "features" in parts:
        found = on_each_database(many_features, sqlite, postgres, features, events, calls, stops)
        print(f"{features} features: the worst of each column over the stops\n")
        print_table([{"Store": name} | row for name, rows in found.items() for row in rows])
    if not parts or "arms" in parts:
        found = on_each_database(many_arms, sqlite, postgres, arms, arm_features, decisions)
        print_table(from_columns(f"{arms:,} arms, {arm_features} features", found))
        if any("**no**" in column.values() for column in found.values()):
            sys.exit("A reopened campaign differs from the one that was closed.")
