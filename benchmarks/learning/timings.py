"""The timings of speed.py. They use only what every release has, so that an older one can run them.

`python -m benchmarks.learning.timings` answers each line of JSON, a function's name and its
arguments, with a line of JSON.
"""

import json
import sys
import time

import numpy as np
import polars as pl
from scipy.special import expit

import almoner as al
from benchmarks.budgets import problems
from benchmarks.learning.problems import hump
from benchmarks.learning.runs import SEED, people_for, play
from benchmarks.processes import megabytes

ARMS, FEATURES, LOT = 10, 50, 1000


def source():
    return al.__file__


def simulated(name, horizon):
    """Microseconds a round."""
    case = getattr(problems, name)(people_for(SEED), horizon)
    return play(case.spec, case.problem(), 5, SEED)[1]


def called(name, horizon):
    """Microseconds for a `decide` and its `observe`."""
    rng = people_for(SEED)
    case = getattr(problems, name)(rng, horizon)
    rows = rng.integers(problems.PEOPLE, size=horizon)
    records, means = pl.DataFrame(case.people)[rows].to_dicts(), case.means[rows]
    rewards = rng.normal(means, case.noise) if case.noise else rng.random((horizon, 1)) < means
    rewards = pl.DataFrame(rewards.astype(float), list(case.spec["arms"]), orient="row").to_dicts()
    campaign, start = al.Campaign(case.spec), time.process_time()
    for record, reward in zip(records, rewards, strict=True):
        decision = campaign.decide(record)
        campaign.observe(decision.id, reward[decision.arm])
    return 1e6 * (time.process_time() - start) / horizon


def wide_campaign(horizon):
    features = {f"x{i}": problems.UNIT for i in range(FEATURES)}
    arms = {f"arm {arm}": 1 + arm / 4 for arm in range(1, ARMS)}
    return problems.campaign(horizon, features, arms, cash=0.8)


def wide_truth(x, late):
    """Each arm's chance for rows of `x`: humps, steps and products, which move where `late`."""
    x = x.T
    effects = [
        hump(x[arm], np.where(late, 0.7, 0.3), 0.2) + (x[10 + arm] > 0.6) * x[20 + arm] - 0.3
        for arm in range(1, ARMS)
    ]
    return expit(problems.with_effects(x[0] ** 2 - 1.2 + 0.4 * late, *effects))


def waits(horizon):
    """The longest `decide` and `observe` by the clock, and their mean sum in each tenth."""
    rng, spec = people_for(SEED), wide_campaign(horizon)
    places = {name: index for index, name in enumerate(spec["arms"])}
    campaign, seconds = al.Campaign(spec), np.zeros((horizon, 2))
    for first in range(0, horizon, LOT):
        x = rng.random((min(LOT, horizon - first), FEATURES))
        won = rng.random((len(x), 1)) < wide_truth(x, first >= horizon / 2)
        for row, values in enumerate(x.tolist()):
            record, start = dict(zip(spec["features"], values, strict=True)), time.perf_counter()
            decision = campaign.decide(record)
            middle = time.perf_counter()
            campaign.observe(decision.id, int(won[row, places[decision.arm]]))
            seconds[first + row] = middle - start, time.perf_counter() - middle
    tenths = [tenth.mean() for tenth in np.array_split(seconds.sum(axis=1), 10)]
    return [*seconds.max(axis=0), tenths]


def scale(horizon):
    """Microseconds a simulated round, and the process's peak megabytes.

    The same 20,000 people come round in order, so the truth moves every 10,000 rounds.
    """
    x, _, people, _ = problems.population(people_for(SEED), FEATURES)
    means = wide_truth(x.T, np.arange(problems.PEOPLE) >= problems.PEOPLE / 2)
    case = problems.Case(wide_campaign(horizon), people, means)
    return play(case.spec, case.problem(in_order=True), 1, SEED)[1], megabytes("VmHWM")


if __name__ == "__main__":
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)
