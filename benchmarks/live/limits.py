"""Processes race against caps by day, by person and in a rolling window.

Each asks for one paid arm at a time, on a shared clock that crosses a change of the clocks and a
month's end. The ledger is then read row by row, and added up again in exact fractions.
"""

import json
import multiprocessing
import random
import time
from collections import Counter
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple
from zoneinfo import ZoneInfo

import almoner as al
from almoner.campaign.ledger.events import CANCELLED
from benchmarks.live.stores import Postgres, SQLite, on_each_database, sql
from benchmarks.tables import from_columns, print_table

FORK = multiprocessing.get_context("fork")
ZONE, DAYS, PEOPLE = ZoneInfo("Europe/London"), 6, 25
START = datetime(2030, 3, 28, 12, tzinfo=ZONE).timestamp()
WORST = {"letter": Fraction("0.7"), "prize": Fraction("1.3"), "visit": Fraction("2.9")}
MONTHLY = {"budget": "cash", "at_most": 130, "every": "month"}
CAPS = {
    "a day": {"budget": "cash", "at_most": 40, "every": "day"},
    "a person a day": {"budget": "cash", "at_most": 3.5, "every": "day", "per": "who"},
    "a person in 2 days": {"arms": [*WORST], "at_most": 3, "within": {"hours": 48}, "per": "who"},
    "everyone in 3 hours": {"budget": "cash", "at_most": 9, "within": {"hours": 3}},
}
CAMPAIGN = {
    "timezone": ZONE.key,
    "reward": {"kind": "binary"},
    "budgets": {"cash": {"total": MONTHLY["at_most"], "every": "month"}},
    "arms": {
        "nothing": {},
        "letter": {"cost": {"cash": 0.7}},
        "prize": {"cost": {"cash": {"amount": 1.3, "paid": "on_success"}}},
        "visit": {"cost": {"cash": {"max": 2.9}}},
    },
    "limits": list(CAPS.values()),
}


class Given(NamedTuple):
    at: float
    who: str
    money: Fraction  # Spent and held.


def ask(store, worker, requests, now, tick, start, results):
    """Outcomes come a few requests late, and one decision in ten is cancelled."""
    dice, waiting, refused = random.Random(worker), [], 0
    live = al.Campaign.open(store, clock=lambda: now.value)
    start.wait()
    for index in range(requests):
        who, arm = f"p{dice.randrange(PEOPLE)}", dice.choice(list(WORST))
        with now.get_lock():
            now.value += tick
        try:
            waiting.append(live.decide({"who": who}, f"{worker}-{index}", [arm]))
        except al.BudgetExhausted:
            refused += 1
        time.sleep(0.002)
        if len(waiting) > 2:
            decision = waiting.pop(0)
            bill = {"cash": dice.randint(1, 29) / 10} if decision.arm == "visit" else None
            if dice.random() < 0.1:
                live.cancel(decision.id)
            else:
                live.observe(decision.id, dice.random() < 0.5, bill)
    results.put(refused)


def used(cap, givens, last):
    """In the period of a decision, or in the window that ends with it."""
    own = [given for given in givens if "per" not in cap or given.who == last.who]
    if "within" in cap:
        own = [given for given in own if 0 <= last.at - given.at < 3600 * cap["within"]["hours"]]
    else:
        stamp = {"day": "%F", "month": "%Y-%m"}[cap["every"]]
        labels = [datetime.fromtimestamp(g.at, ZONE).strftime(stamp) for g in (*own, last)]
        own = [given for given, label in zip(own, labels, strict=False) if label == labels[-1]]
    return sum(given.money for given in own) if "budget" in cap else len(own)


def audit(store):
    """Only a decision can add to a total here, so each cap is checked after each of those."""
    query = "SELECT id, decided_at, keys, kind, was, spent, held FROM almoner_events"
    standing, fullest, passed, turns, last = {}, Counter(), 0, 0, None
    for id, at, keys, kind, was, *money in sql(store, f"{query} WHERE kind < 100 ORDER BY seq"):
        turns, last = turns + (id.split("-")[0] != last), id.split("-")[0]
        amount = sum(Fraction(part.strip("[]")) for part in money)
        standing[id] = given = Given(at, json.loads(keys)["who"], amount)
        if kind == CANCELLED:
            del standing[id]
        for name, cap in ({"a month": MONTHLY} | CAPS).items() if was is None else ():
            share = used(cap, standing.values(), given) / Fraction(str(cap["at_most"]))
            fullest[name], passed = max(fullest[name], share), passed + (share > 1)
    shares = {f"Most used of the cap on {name}": float(most) for name, most in fullest.items()}
    return {"Changes of process": turns, "Caps passed": passed} | shares


def race(store, folder, processes, requests):
    with al.Campaign(CAMPAIGN, store) as live:
        live.state.compile()
    now, tick = FORK.Value("d", START), DAYS * 86_400 / (processes * requests)
    start, results = FORK.Barrier(processes), FORK.SimpleQueue()
    workers = [
        FORK.Process(target=ask, args=(store, worker, requests, now, tick, start, results))
        for worker in range(processes)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("A process failed.")
    refused = sum(results.get() for _ in workers)
    return {"Requests": processes * requests, "Refused": refused} | audit(store)


def main(
    *, processes: int = 8, requests: int = 200, sqlite: SQLite = True, postgres: Postgres = None
):
    """Each process makes so many `requests`."""
    found = on_each_database(race, sqlite, postgres, processes, requests)
    print_table(from_columns(f"{processes} processes", found))
