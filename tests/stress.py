"""Races, kills and a full disk, each in processes of its own. Prints its findings as JSON.

python tests/stress.py race|kill|fill STORE SIZE
"""

import json
import multiprocessing
import random
import resource
import sys
import time
from collections import Counter
from fractions import Fraction
from itertools import count

import numpy as np
from live import audit, campaign, outcome, sql

import almoner as al

FORK = multiprocessing.get_context("fork")
SHARES = {"north": Fraction(7, 10), "south": Fraction(3, 10)}
HOLDS = {"refund": 20, "caseworker": 60}
ROOMY = campaign(horizon=200_000, budgets={"cash": 800_000})


def person(id):
    dice = random.Random(id)
    district = "north" if dice.random() < 0.7 else "south"
    return {"age": dice.randint(18, 80), "district": district, "fare": dice.randint(50, 3000) / 100}


def race(store, processes):
    """All ask for one paid arm at a time, for about twice what the budget can buy."""
    budget, band, requests = 600 * processes, 200, 80
    spec = campaign(budgets={"cash": budget})
    spec["fairness"][0]["tolerance"] = band / spec["horizon"]
    start, results = FORK.Barrier(processes), FORK.SimpleQueue()

    def ask(worker):
        start.wait()
        live, refused, waiting = al.Campaign(spec, store), [], []
        start.wait()
        for index in range(requests):
            id = f"{worker}-{index}"
            arm = random.Random(id + "arm").choice(["voucher", "ride", *HOLDS])
            with live.one_commit():
                try:
                    waiting.append((live.decide(person(id), id, [arm]), person(id)))
                except al.BudgetExhausted:
                    status = live.status()
                    refused.append((status.decisions + status.observed, person(id), arm))
            time.sleep(0.002)
            while len(waiting) > (index < requests - 1) * (index % 2):
                decision, record = waiting.pop(0)
                live.observe(decision.id, *outcome(record, decision.arm))
        results.put(refused)

    workers = [FORK.Process(target=ask, args=(worker,)) for worker in range(processes)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
        assert worker.exitcode == 0
    refused = [refusal for _ in workers for refusal in results.get()]
    states, turns = exact_states(store)
    causes = Counter(passed(with_request(states[n], *ask), budget, band) for n, *ask in refused)
    status = al.Campaign(spec, store).status()
    return {
        "decisions": status.decisions,
        "changes of process": turns,
        "refused for the budget": causes["budget"],
        "refused for parity": causes["parity"],
        "refused though affordable": causes[None],
        "states past a cap": sum(passed(state, budget, band) is not None for state in states),
        "budget": budget,
        "spent": status.budgets["cash"].spent,
        "ledger's sum": float(sum(spent for spent, _ in states[-1].values())),
        "held": status.budgets["cash"].held,
    }


def exact_states(store):
    """After each event, what each district has spent and holds, in exact fractions."""
    query = 'SELECT id, "row", spent, held FROM almoner_events WHERE kind < 100 ORDER BY seq'
    states, standing, turns, last = [dict.fromkeys(SHARES, (0, 0))], {}, 0, None
    for id, row, *amounts in sql(store, query):
        district = list(SHARES)[int(np.frombuffer(row)[-1])]
        now = [Fraction(amount.strip("[]")) for amount in amounts]
        totals = zip(states[-1][district], now, standing.get(id, (0, 0)), strict=True)
        states.append(states[-1] | {district: tuple(a + new - old for a, new, old in totals)})
        turns += id.split("-")[0] != last
        standing[id], last = now, id.split("-")[0]
    return states, turns


def with_request(state, record, arm):
    spent, held = state[record["district"]]
    cost = {"voucher": Fraction("7.5"), "ride": Fraction(str(record["fare"]))}.get(arm, 0)
    return state | {record["district"]: (spent + cost, held + HOLDS.get(arm, 0))}


def passed(state, budget, band):
    """The kind of cap that some way of settling the holds would pass, if any."""
    if sum(spent + held for spent, held in state.values()) > budget:
        return "budget"
    for paid in SHARES:
        spends = {name: spent + held * (name == paid) for name, (spent, held) in state.items()}
        if any(abs(spends[g] / SHARES[g] - sum(spends.values())) > band for g in SHARES):
            return "parity"
    return None


def kill(store, kills):
    """A process that opens the store and decides is killed at a random moment, over and over."""

    def work(life, pipe):
        live = al.Campaign(ROOMY, store)
        for turn in count():
            ids = [f"{life}-{turn}-{i}" for i in range(20 if turn % 5 == 4 else 1)]
            with live.one_commit():
                decisions = [live.decide(person(id), id) for id in ids]
            pipe.send([(d.id, d.arm, d.probability, False) for d in decisions])
            for d in decisions[:3]:
                live.observe(d.id, *outcome(person(d.id), d.arm))
                pipe.send([(d.id, d.arm, d.probability, True)])

    dice, answers, silent, lifetime = random.Random(0), {}, 0, 0.25
    for life in range(kills):
        ours, theirs = FORK.Pipe(duplex=False)
        worker = FORK.Process(target=work, args=(life, theirs))
        worker.start()
        theirs.close()
        if life % 4:  # The others may be killed while they open the store, or make it.
            ours.poll(60)
        time.sleep(dice.uniform(0, lifetime))
        assert worker.is_alive()
        worker.kill()
        worker.join()
        before = len(answers)
        try:
            while True:
                answers.update({id: rest for id, *rest in ours.recv()})
        except EOFError:
            silent += len(answers) == before
        al.Campaign(ROOMY, store).close()
    return {"kills": kills, "before any answer": silent} | compare(store, answers)


def fill(store, limit):
    """Decide until no file may grow, try again, and go on once there is room."""
    live, answers, errors = al.Campaign(ROOMY, store), {}, []
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    for id in map(str, range(200)):
        try:
            decision = live.decide(person(id), id)
            answers[id] = (decision.arm, decision.probability, False)
        except al.StoreError as error:
            errors.append(str(error))
            if len(errors) == 3:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    found = {"errors": errors, "decisions": live.status().decisions}
    return found | compare(store, answers, live)


def compare(store, answers, live=None):
    """`answers` holds each id's arm and probability, and whether its outcome was accepted."""
    live = live or al.Campaign(ROOMY, store)
    columns = live.export().select("case", "arm", "probability", "status")
    stored = {id: rest for id, *rest in columns.iter_rows()}
    lost = [
        id
        for id, (arm, probability, observed) in answers.items()
        if stored.get(id, [])[:2] != [arm, probability]
        or (observed and stored[id][2] != "observed")
    ]
    cash, ledger = live.status().budgets["cash"], audit(store)
    return {
        "answered": len(answers),
        "lost or changed": len(lost),
        "spent": cash.spent,
        "ledger's sum": round(ledger["spent"], 6),
        "held": cash.held,
        "ledger's holds": ledger["held"],
    }


if __name__ == "__main__":
    # Loaded once here, so that every fork starts at once.
    import almoner.campaign.ledger.sql.ledger
    import almoner.campaign.ledger.sql.postgres

    ready = al.Campaign(ROOMY)
    ready.state.compile()
    ready.status()
    check = {"race": race, "kill": kill, "fill": fill}[sys.argv[1]]
    print(json.dumps(check(sys.argv[2], int(sys.argv[3]))))
