"""A decision under a limit per person, among a million in the store, beside one without.

The people's tallies are copied from a real one with SQL, and not decided one by one. Every store
gets as many rows of events as its calls make, and the campaigns take turns in short blocks.
"""

import time
from contextlib import ExitStack, contextmanager

import numpy as np

import almoner as al
from benchmarks.live.stores import Postgres, SQLite, is_postgres, on_each_database, schema, sql
from benchmarks.tables import from_columns, print_table

PLAIN = {
    "timezone": "America/Chicago",
    "reward": {"kind": "binary"},
    "features": {"need": {"range": [0, 1]}},
    "budgets": {"cash": {"total": 1e6, "every": "month"}},
    "arms": {"nothing": {}, "letter": {"cost": {"cash": 0.7}}, "visit": {"cost": {"cash": 2.9}}},
}
LIMIT = {"arms": ["letter", "visit"], "at_most": 2, "within": {"days": 30}, "per": "who"}
CAMPAIGNS = {
    "No limit, a budget that lasts": PLAIN | {"horizon": 10**6, "budgets": {"cash": 1e6}},
    "No limit, a monthly budget": PLAIN,
    "2 a person in 30 days": PLAIN | {"limits": [LIMIT]},
}
BLOCK = 25


@contextmanager
def beside(store, index):
    if is_postgres(store):
        with schema(store.partition("?")[0]) as other:
            yield other
    else:
        yield f"{store}.{index}"


def fill(store, people):
    """Everyone has had what the person "seed" has."""
    sql(
        store,
        "WITH RECURSIVE people (n) AS "
        f"(SELECT 0 UNION ALL SELECT n + 1 FROM people WHERE n + 1 < {people}) "
        "INSERT INTO almoner_tallies SELECT replace(name, 'seed', 'p' || n), tally "
        "FROM people, almoner_tallies WHERE name LIKE '%:seed'",
    )


def measure(store, folder, people, calls):
    random, times = np.random.default_rng(0), {name: [] for name in CAMPAIGNS}
    with ExitStack() as stack:
        lives, outcomes = {}, []
        for index, (name, spec) in enumerate(CAMPAIGNS.items()):
            own = stack.enter_context(beside(store, index))
            lives[name] = stack.enter_context(al.Campaign(spec, own))
            lives[name].decide({"need": 0.5, "who": "seed"}, allowed=["letter"])
            fill(own, people)
        for first in range(0, calls, BLOCK):
            whos, needs = random.integers(people, size=BLOCK), random.random(BLOCK).tolist()
            for name, live in lives.items():
                for id, (who, need) in enumerate(zip(whos, needs, strict=True), first):
                    start = time.perf_counter(), time.process_time()
                    arm = live.decide({"need": need, "who": f"p{who}"}, id).arm
                    times[name].append(
                        np.subtract((time.perf_counter(), time.process_time()), start)
                    )
                    outcomes.append((id, random.random() < 0.2 + 0.6 * need * (arm != "nothing")))
                with live.one_commit():
                    while outcomes:
                        live.observe(*outcomes.pop())
    figures = {
        name: {
            "Quickest tenth": np.quantile(wall, 0.1),
            "Median": np.median(wall),
            "Mean": wall.mean(),
            "Mean CPU": cpu.mean(),
        }
        for name, (wall, cpu) in ((name, np.array(taken).T) for name, taken in times.items())
    }
    limited = figures[list(CAMPAIGNS)[-1]]
    return {
        name: {k: f"{1e6 * v:,.0f} µs ({limited[k] / v:.2f})" for k, v in own.items()}
        for name, own in figures.items()
    }


def main(
    *, people: int = 1_000_000, calls: int = 2000, sqlite: SQLite = True, postgres: Postgres = None
):
    """In brackets is how many times as long a decision takes with the limit."""
    for database, columns in on_each_database(measure, sqlite, postgres, people, calls).items():
        print_table(from_columns(database, columns))
