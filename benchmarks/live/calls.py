"""One decide and observe from Python; and whether the order of a file's rows matters."""

import time

import numpy as np
import polars as pl

import almoner as al
from benchmarks.live.aid import campaign, people
from benchmarks.live.stores import Postgres, SQLite, on_each_database
from benchmarks.tables import from_columns, print_table


def pair(live, records, clock):
    live.observe(live.decide(records[0]).id, 1)
    start = clock()
    for index, record in enumerate(records):
        live.observe(live.decide(record).id, index % 3 == 0)
    return (clock() - start) / len(records) * 1e6


def stored_pair(store, folder, spec, records):
    with al.Campaign(spec, store) as live:
        return pair(live, records, time.perf_counter)


def weekly(spec, order, seed):
    """The gain in appearances over ten files, and the final gap in spend per head.

    Ids follow the rows' order, as they do when a sorted file is numbered.
    """
    live, random, gain = al.Campaign(spec), np.random.default_rng(seed), 0.0
    for week in range(10):
        batch = people(1000, 10 * seed + week)
        batch = batch.sort(order).with_columns(batch["case"]) if order else batch
        decisions = live.assign(batch)
        strength = decisions["arm"].replace_strict({"nothing": 0.0, "voucher": 0.3, "ride": 0.6})
        effects = (strength * batch["need"]).to_numpy()
        appeared = random.random(len(batch)) < 0.3 + effects
        live.observe_many(decisions.with_columns(appeared=pl.Series(appeared)))
        gain += effects.sum()
    return gain, live.status().fairness[0].gap


def main(*, calls: int = 100_000, runs: int = 30, sqlite: SQLite = True, postgres: Postgres = None):
    """A store gets at most 1,000 of the `calls`."""
    spec, records = campaign(calls), people(calls).to_dicts()
    times = {
        "In memory": min(pair(al.Campaign(spec), records, time.process_time) for _ in range(3))
    }
    stored = on_each_database(stored_pair, sqlite, postgres, spec, records[:1000])
    times |= {f"{database}, two commits": taken for database, taken in stored.items()}
    print_table([{"`decide` and `observe`": k, "µs": f"{v:,.1f}"} for k, v in times.items()])

    spec, columns = campaign(10_000), {}
    for order in (None, "district", "need"):
        gains, gaps = np.array([weekly(spec, order, seed) for seed in range(runs)]).T
        columns[f"Sorted by {order}" if order else "Shuffled"] = {
            "Mean gain": f"{gains.mean():.0f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.0f}",
            "Worst gain": f"{gains.min():.0f}",
            "Mean gap": f"{gaps.mean():.3f}",
            "Worst gap, of 0.25 allowed": f"{gaps.max():.3f}",
        }
    print_table(from_columns(f"{runs} runs", columns))
