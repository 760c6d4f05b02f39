"""Writes the samples of store format 1 beside this file. It must be run with commit 36e73f9:

    PYTHONPATH=CHECKOUT/src python make.py postgresql://user@host/database

It needs pg_dump, and makes and drops a schema of its own. Every file is compressed with xz.

- NAME.db.xz: an SQLite store, closed, in WAL mode.
- eventful.sql.xz: the same campaign on PostgreSQL, to execute in an empty schema.
- NAME.json.xz: what that commit reads from the store; for `eventful`, the same from both.

Each store has a snapshot with events after it, and nothing overdue at the final clock.
"""

import copy
import json
import lzma
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import psycopg

import almoner as al
from almoner.offline.warm_start import warm_start

HERE = Path(__file__).parent
MINUTE, DAY = 60, 86_400
SHARES = {"north": 0.5, "south": 0.3, "east": 0.2}
AWKWARD_IDS = ["00017", "AB-9", "007", "7", "Zoë"]

DRAFT = {
    "horizon": 1500,
    "id": "case",
    "reward": {"field": "appeared", "kind": "binary"},
    "features": {"income": {"range": [0, 90_000]}},
    "budgets": {"cash": 1000},
    "arms": {"nothing": {}, "letter": {"cost": {"cash": 1}}},
}
EVENTFUL = {
    "horizon": 1500,
    "id": "case",
    "holdout": 0.1,
    "wait": {"days": 3},
    "reward": {"field": "appeared", "kind": "binary"},
    "features": {"age": {"range": [18, 80]}, "language": {"levels": ["en", "es", "vi"]}},
    "budgets": {"cash": 12_000, "hours": 400},
    "arms": {
        "nothing": {},
        "voucher": {"cost": {"cash": 7.5}},
        "ride": {"cost": {"cash": {"field": "fare"}}},
        "refund": {"cost": {"cash": {"amount": 20, "paid": "on_success"}}},
        "caseworker": {"cost": {"cash": {"max": 60, "reported": "billed"}, "hours": 1.5}},
    },
    "fairness": [{"budget": "cash", "by": "district", "shares": SHARES, "tolerance": 1.0}],
    "log": {"arm": "treatment"},
}
CALL = {"cost": {"cash": 2.1, "hours": {"max": 1, "reported": "logged"}}}
PLAIN = {
    "horizon": 2000,
    "seed": None,
    "reward": {"field": "spend", "kind": "number", "range": [0, 100]},
    "features": {"visits": {"range": [0, 20]}, "channel": {"levels": ["web", "shop"]}},
    "budgets": {"cash": 1500},
    "arms": {"nothing": {}, "mail": {"cost": {"cash": 0.7}}, "coupon": {"cost": {"cash": 3}}},
}


class Clock:
    def __init__(self):
        self.now = 1.9e9

    def __call__(self):
        return self.now


class Court:
    """The people of `eventful`, and what happens to them."""

    def __init__(self):
        self.random, self.clock, self.cases = np.random.default_rng(1), Clock(), 1000

    def person(self):
        return {
            "age": int(self.random.integers(18, 81)),
            "language": str(self.random.choice(["en", "es", "vi"])),
            "district": str(self.random.choice(list(SHARES), p=list(SHARES.values()))),
            "fare": round(self.random.uniform(5, 30), 2),
        }

    def case(self):
        self.cases += 1
        return f"C{self.cases}"

    def outcome(self, person, arm):
        chance = 0.25 + (arm != "nothing") * 0.6 * ((person["age"] or 49) - 18) / 62
        return {
            "appeared": int(self.random.random() < chance),
            "billed": round(self.random.uniform(10, 55), 2) if arm == "caseworker" else None,
            "logged": round(self.random.uniform(0.1, 0.9), 1) if arm == "call" else None,
        }

    def decide(self, live, id, allowed=None, **fields):
        self.clock.now += 7 * MINUTE + 0.25
        person = self.person() | fields
        return live.decide(person, id=id, allowed=allowed), person

    def observe(self, live, decision, person, **fields):
        self.clock.now += MINUTE
        outcome = self.outcome(person, decision.arm) | fields
        costs = {"cash": outcome["billed"], "hours": outcome["logged"]}
        reported = {budget: cost for budget, cost in costs.items() if cost is not None}
        live.observe(decision.id, outcome["appeared"], reported or None)

    def serve(self, live, count):
        """Single decisions: some have no id, some few arms, and some never get an outcome."""
        for index in range(count):
            allowed = ["nothing", "voucher", "refund"] if index % 7 == 0 else None
            decided = self.decide(live, self.case() if index % 4 else None, allowed)
            if index % 6:
                self.observe(live, *decided)

    def assign(self, live, people):
        """A file of people, and then one with the outcomes of four in five."""
        self.clock.now += 30 * MINUTE
        arms = live.assign(pl.DataFrame(people))["arm"]
        rows = [{"case": p["case"]} | self.outcome(p, a) for p, a in zip(people, arms, strict=True)]
        self.clock.now += DAY
        known = [row for index, row in enumerate(rows) if index % 5]
        live.observe_many(pl.DataFrame(known, infer_schema_length=None))

    def end_every_way(self, live):
        """For each arm, a decision that ends in each way that one can."""
        decided = [
            [self.decide(live, self.case(), [arm]) for _ in range(7)] for arm in live.spec.arms
        ]
        for success, failure, cancelled, *_ in decided:
            self.observe(live, *success, appeared=1)
            self.observe(live, *failure, appeared=0)
            live.cancel(cancelled[0].id)
        self.clock.now += 4 * DAY
        live.status()
        for *_, success, failure, cancelled, _ in decided:
            self.observe(live, *success, appeared=1)
            self.observe(live, *failure, appeared=0)
            live.cancel(cancelled[0].id)


def eventful(store):
    court, campaign = Court(), copy.deepcopy(EVENTFUL)
    clock, log = court.clock, []
    for arm in 24 * list(campaign["arms"]):
        person = court.person()
        log.append(person | {"treatment": arm} | court.outcome(person, arm))
        del log[-1]["logged"]
    people = [{"case": court.case()} | court.person() for _ in range(200)]
    people[3]["age"], people[4]["language"] = None, "fr"

    al.Campaign(DRAFT, store, clock=clock).close()
    clock.now += DAY
    with al.Campaign(campaign, store, clock=clock) as live:
        warm_start(live, pl.DataFrame(log))
        for index, id in enumerate(AWKWARD_IDS):
            decided = court.decide(live, id, age=20 + 9 * index)
            if index % 2:
                court.observe(live, *decided)
        court.serve(live, 60)
        court.assign(live, people)
        court.observe(live, *court.decide(live, "overrun", ["caseworker"]), billed=85.5)
        court.end_every_way(live)
        court.serve(live, 30)

    clock.now += DAY
    campaign["budgets"]["cash"], campaign["holdout"] = 15_000, 0.2
    with al.Campaign(campaign, store, clock=clock) as live:
        court.serve(live, 60)

    clock.now += DAY
    campaign["features"]["age"]["range"], campaign["arms"]["call"] = [16, 90], CALL
    with al.Campaign(campaign, store, clock=clock) as live:
        court.assign(live, [{"case": court.case()} | court.person() for _ in range(160)])
        court.serve(live, 190)
        court.end_every_way(live)
        court.serve(live, 20)
        for arm in 2 * list(campaign["arms"]):
            court.decide(live, court.case(), [arm])
        clock.now += 60 * MINUTE
        live.status()

    requests = [{"id": f"next-{index}", "record": court.person()} for index in range(20)]
    return {"campaign": campaign, "clock": clock.now, "people": people, "log": log}, requests


def plain(store):
    random, clock = np.random.default_rng(2), Clock()

    def customer():
        return {"visits": int(random.integers(21)), "channel": str(random.choice(["web", "shop"]))}

    def spend(person, arm):
        lift = {"nothing": 0, "mail": 4, "coupon": person["visits"]}[arm]
        return round(random.gamma(4, (20 + lift) / 4), 2)

    files = [[{"name": f"{name}{i}"} | customer() for i in range(300)] for name in "ab"]
    with al.Campaign(PLAIN, store, clock=clock) as live:
        for people in files:
            clock.now += DAY
            given = live.assign(pl.DataFrame(people))
            spends = [spend(*pair) for pair in zip(people, given["arm"], strict=True)]
            clock.now += DAY
            live.observe_many(given.select("id", spend=pl.Series(spends)).head(260))
        for index in range(12):
            clock.now += MINUTE
            person = customer()
            decision = live.decide(person)
            if index % 3:
                live.observe(decision.id, spend(person, decision.arm))

    requests = [{"id": None, "record": customer()} for _ in range(20)]
    inputs = {"people": files[0], "more_people": files[1]}
    return {"campaign": PLAIN, "clock": clock.now} | inputs, requests


def read(store, inputs, requests):
    """What a new process finds in a store. The last step changes it, so give a copy."""
    with al.Campaign(inputs["campaign"], store, clock=lambda: inputs["clock"]) as live:
        found = {"status": live.status(), "export": live.export().to_dict(as_series=False)}
        records = [request["record"] for request in requests[:5]]
        found["explain"] = [{"record": r, "arms": live.explain(r)} for r in records]
        found["next"] = [asked | {"decision": live.decide(**asked)} for asked in requests]
    return msgspec.to_builtins(inputs | found)


def write(name, content):
    (HERE / f"{name}.xz").write_bytes(lzma.compress(content))


def write_sqlite(scenario, folder):
    path = folder / f"{scenario.__name__}.db"
    made = scenario(path)
    assert list(folder.glob(f"{path.name}*")) == [path]
    write(path.name, path.read_bytes())
    with closing(sqlite3.connect(path)) as connection:
        ((saved,),) = connection.execute("SELECT seq FROM almoner_snapshots")
        assert saved < connection.execute("SELECT max(seq) FROM almoner_events").fetchone()[0]
    expected = read(shutil.copy(path, folder / "copy.db"), *made)
    write(f"{scenario.__name__}.json", json.dumps(expected).encode())
    return expected


@contextmanager
def new_schema(server):
    name = f"sample_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
        try:
            yield name, f"{server}?options=-csearch_path%3D{name}"
        finally:
            connection.execute(f"DROP SCHEMA {name} CASCADE")


def write_postgres(scenario, server):
    with new_schema(server) as (name, store):
        made = scenario(store)
        options = ["--inserts", "--rows-per-insert=500", "--no-owner", "--encoding=UTF8"]
        dump = subprocess.check_output(["pg_dump", *options, f"--schema={name}", server]).decode()
    session = ("--", "\\", "SET ", "SELECT pg_catalog.set_config", "CREATE SCHEMA")
    lines = [line for line in dump.splitlines() if line and not line.startswith(session)]
    script = "\n".join([*lines, ""]).replace(f"{name}.", "")
    write(f"{scenario.__name__}.sql", script.encode())
    with new_schema(server) as (_, store):
        with psycopg.connect(store) as connection:
            connection.execute(script)
        return read(store, *made)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sqlite(plain, Path(scratch))
        assert write_sqlite(eventful, Path(scratch)) == write_postgres(eventful, sys.argv[1])
