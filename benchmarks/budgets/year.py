"""A year of a programme that never ends, against a linear program that knows each month's requests.

Traffic swings by hour, weekday and holiday, and evenings bring people who gain more. The budget is
monthly, with a daily cap, two contacts a person in 30 days and a floor of letters for the south.
The letter's price rises in July. Gain is the share won of what the program adds to the fallback.
"""

import datetime as dt
import time
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import almoner as al
from benchmarks.tables import print_table

ZONE, YEAR, DAY = "America/Chicago", 2031, 86_400
ARMS = ("nothing", "letter", "call")
BY_HOUR = np.array([2, 1, 1, 1, 1, 2, 4, 7, 9, 9, 8, 8, 9, 8, 8, 8, 9, 12, 17, 20, 17, 11, 6, 3])
BY_WEEKDAY = np.array([1.25, 1.15, 1.1, 1.1, 1.2, 0.65, 0.55])
HOLIDAYS = {(1, 1): 0.3, (5, 26): 0.4, (7, 4): 0.3, (11, 27): 0.3, (11, 28): 2.5, (11, 29): 1.8}
HOLIDAYS |= {(12, day): 1.4 for day in range(15, 24)} | {(12, 25): 0.2, (12, 31): 0.5}


def prices(month):
    return np.array([0.0, 1.0 if month < 7 else 1.4, 3.0])


def settings(daily, month, seed):
    budget = 0.35 * 30 * daily
    return {
        "seed": seed,
        "timezone": ZONE,
        "reward": {"kind": "binary"},
        "features": {"need": {"range": [0, 1]}, "region": {"levels": ["north", "south"]}},
        "budgets": {"cash": {"total": budget, "every": "month"}},
        "arms": {"nothing": {}}
        | {arm: {"cost": {"cash": prices(month)[i]}} for i, arm in enumerate(ARMS) if i},
        "limits": [
            {"budget": "cash", "at_most": round(budget / 25), "every": "day"},
            {"arms": list(ARMS[1:]), "at_most": 2, "within": {"days": 30}, "per": "person"},
            {"arms": ["letter"], "at_least": daily, "every": "month", "where": {"region": "south"}},
        ],
    }


class Public:
    """Some people come far more often than others. Half of a need is the person's own."""

    def __init__(self, daily, seed):
        self.daily, self.random = daily, np.random.default_rng([seed, 12])
        count = 20 * daily
        self.habits = self.random.lognormal(0, 0.8, count)
        self.needs, self.south = self.random.random(count), self.random.random(count) < 0.25

    def month(self, month):
        """Each request's time, day, person, need and chances."""
        random, times = self.random, []
        day = dt.datetime(YEAR, month, 1, tzinfo=ZoneInfo(ZONE))
        while day.month == month:
            level = BY_WEEKDAY[day.weekday()] * HOLIDAYS.get((month, day.day), 1.0)
            rates = self.daily * level * random.lognormal(0, 0.08) * BY_HOUR / BY_HOUR.sum()
            for hour in np.repeat(range(24), random.poisson(rates)).tolist():
                at = day.replace(hour=hour).timestamp() + 3600 * random.random()
                times.append((at, day.day, hour))
            day += dt.timedelta(1)
        at, days, hours = np.array(sorted(times)).T
        people = random.choice(len(self.habits), len(at), p=self.habits / self.habits.sum())
        passing = random.random(len(at)) ** np.where(hours >= 18, 0.4, 1.6)
        need = (self.needs[people] + passing) / 2
        letter = np.where(self.south[people], 0.06, 0.25) * need
        effects = np.column_stack([0 * need, letter, np.maximum(0.9 * need - 0.25, 0)])
        return at, days.astype(int), people, need, (0.1 + 0.15 * need)[:, None] + effects


def best_gain(spec, at, days, people, south, chances, costs, earlier):
    """The program starts with the contacts that the campaign made in the month before."""
    count, (daily, contacts, floor) = len(at), spec["limits"]
    each, windows, room = sparse.eye_array(count), [], []
    order = np.argsort(people, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(people[order])) + 1):
        for row in own:
            inside = own[(at[own] > at[row] - 30 * DAY) & (own <= row)]
            left = contacts["at_most"] - sum(t > at[row] - 30 * DAY for t in earlier[people[row]])
            if len(inside) > left:
                windows.append(inside)
                room.append(left)
    starts = np.cumsum([0, *map(len, windows)])
    within = sparse.csr_array(
        (np.ones(starts[-1]), np.concatenate(windows), starts), (len(windows), count)
    )
    by_day = sparse.csr_array((np.ones(count), (days - 1, np.arange(count))))
    everyone, southern = sparse.csr_array(np.ones((1, count))), sparse.csr_array(1.0 * south[None])
    blocks = [[each, each], [within, within], [costs[1] * by_day, costs[2] * by_day]]
    blocks += [[costs[1] * everyone, costs[2] * everyone], [-southern, None]]
    bounds = [np.ones(count), room, np.full(days.max(), daily["at_most"])]
    bounds += [[spec["budgets"]["cash"]["total"], -floor["at_least"]]]
    gains = (chances[:, 1:] - chances[:, :1]).T.ravel()
    return -linprog(-gains, sparse.block_array(blocks), np.concatenate(bounds)).fun


def run(daily, seed, months):
    """A row for each month."""
    public, now = Public(daily, seed), [0.0]
    campaign = al.Campaign(settings(daily, 1, seed), clock=lambda: now[0])
    contacts = [[] for _ in public.habits]
    for month in range(1, months + 1):
        campaign.apply(spec := settings(daily, month, seed))
        at, days, people, need, chances = public.month(month)
        south, costs = public.south[people], prices(month)
        best = best_gain(spec, at, days, people, south, chances, costs, contacts)
        arms, luck, began = (
            np.zeros(len(at), int),
            public.random.random(len(at)),
            time.process_time(),
        )
        for row, person in enumerate(people.tolist()):
            now[0], region = float(at[row]), "south" if south[row] else "north"
            decision = campaign.decide({"need": need[row], "region": region, "person": person})
            arms[row] = ARMS.index(decision.arm)
            campaign.observe(decision.id, int(luck[row] < chances[row, arms[row]]))
            if arms[row]:
                contacts[person].append(now[0])
        seconds = time.process_time() - began
        too_often = any(np.any(np.subtract(own[2:], own[:-2]) < 30 * DAY) for own in contacts)
        spent = np.bincount(days, costs[arms]) / (1 + 1e-12)
        yield {
            "gain": (chances[np.arange(len(at)), arms] - chances[:, 0]).sum() / best,
            "spent": spent.sum() / spec["budgets"]["cash"]["total"],
            "floor": (south & (arms == 1)).sum() / daily,
            "passed": too_often or spent.max() > spec["limits"][0]["at_most"],
            "seconds": seconds / len(at),
        }


def main(*, daily: int = 600, runs: int = 3, seed: int = 100, months: int = 12):
    """`daily` is the mean number of requests a day. Seeds below 100 were tuned on."""
    done = [list(run(daily, each, months)) for each in range(seed, seed + runs)]
    rows = []
    for month, results in enumerate(zip(*done, strict=True), 1):
        of = {name: np.array([result[name] for result in results]) for name in results[0]}
        rows.append(
            {
                "Month": month,
                "Gain": of["gain"].mean(),
                "Worst run": of["gain"].min(),
                "Least spent": of["spent"].min(),
                "Least of floor": of["floor"].min(),
                "Caps passed": int((of["passed"] | (of["spent"] > 1)).sum()),
                "µs a round": round(1e6 * of["seconds"].mean()),
            }
        )
    print_table(rows)
