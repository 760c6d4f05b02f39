"""One decide and observe from Python; and whether the order of a file without ids matters.

python benchmarks/live_calls.py [postgresql://user@127.0.0.1/name]
"""

import tempfile
import time

import numpy as np
import polars as pl
from live_support import campaign_file, people, print_table, stores

import almoner as al


def pair(live, records, clock):
    live.observe(live.decide(records[0]).id, 1)
    start = clock()
    for index, record in enumerate(records):
        live.observe(live.decide(record).id, index % 3 == 0)
    return (clock() - start) / len(records) * 1e6


def python_share(spec, records):
    """The same calls, with the two compiled steps replaced by functions that do nothing."""
    live = al.Campaign(spec)
    live.state._decide = iter([(0, 1.0, 0, round) for round in range(len(records) + 1)]).__next__
    live.state._observe = slice
    return pair(live, records, time.process_time)


def weekly(spec, order, seed):
    """The gain in appearances over ten files, and the final gap in spend per head."""
    live, random, gain = al.Campaign(spec), np.random.default_rng(seed), 0.0
    for week in range(10):
        batch = people(1000, 10 * seed + week)
        batch = batch.sort(order) if order else batch
        decisions = live.assign(batch)
        strength = decisions["arm"].replace_strict({"nothing": 0.0, "voucher": 0.3, "ride": 0.6})
        effects = (strength * batch["need"]).to_numpy()
        appeared = random.random(len(batch)) < 0.3 + effects
        live.observe_many(decisions.with_columns(appeared=pl.Series(appeared)))
        gain += effects.sum()
    return gain, live.status().fairness[0].gap


with tempfile.TemporaryDirectory() as folder:
    spec, records = campaign_file(folder, 100_000), people(100_000).to_dicts()
    times = {
        "In memory": min(pair(al.Campaign(spec), records, time.process_time) for _ in range(3)),
        "In memory, Python's share": min(python_share(spec, records) for _ in range(3)),
    }
    for database, store in stores():
        with al.Campaign(spec, store) as live:
            times[f"{database}, two commits"] = pair(live, records[:1000], time.perf_counter)
    print_table("`decide` and `observe`", {"µs": {k: round(v, 1) for k, v in times.items()}})

    spec, columns = campaign_file(folder, 10_000, ids=False), {}
    for order in (None, "district", "need"):
        gains, gaps = np.array([weekly(spec, order, seed) for seed in range(30)]).T
        columns[f"Sorted by {order}" if order else "Shuffled"] = {
            "Mean gain": f"{gains.mean():.0f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.0f}",
            "Worst gain": f"{gains.min():.0f}",
            "Mean gap": f"{gaps.mean():.3f}",
            "Worst gap, of 0.25 allowed": f"{gaps.max():.3f}",
        }
    print_table("30 runs", columns)
