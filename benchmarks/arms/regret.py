"""Regret of the policies without a context: which is best, and what each assumption is worth."""

from collections.abc import Mapping

import numpy as np

import almoner as al
from benchmarks.tables import from_columns, print_table

# Variants were compared on seed 1000, without the two problems marked as held out.
SEED = 0
# Means, horizon and runs.
COINS = {
    "10 arms from 0.1 to 0.9": (np.linspace(0.1, 0.9, 10), 10_000, 2000),
    "Small gaps: 0.5, nine at 0.48": ([0.5] + [0.48] * 9, 10_000, 500),
    "Rare: 10 arms from 0.01 to 0.1": ([0.1] + [0.05] * 3 + [0.02] * 3 + [0.01] * 3, 20_000, 300),
    "100 arms from 0.1 to 0.9": (np.linspace(0.1, 0.9, 100), 10_000, 100),
    "2 arms: 0.9, 0.8": ([0.9, 0.8], 10_000, 2000),
    "2 arms: 0.5, 0.45": ([0.5, 0.45], 10_000, 2000),
    "Long: 0.3, 0.4, 0.45, 0.5": ([0.3, 0.4, 0.45, 0.5], 300_000, 200),
    "Held out: 0.7, 29 at 0.5": ([0.7] + [0.5] * 29, 20_000, 200),
    "Held out: 5 arms from 0.9 to 0.98": (np.linspace(0.9, 0.98, 5), 2_000, 2000),
}
MEANS, HORIZON, RUNS = [0.2, 0.4, 0.5, 0.6, 0.8], 20_000, 100
CONCENTRATION = 24
# The beta arms are subgaussian at this scale; the unbounded arms have it as their deviation.
NOISE = 0.1


def regrets(problem, policies: Mapping[str, al.Policy], horizon: int, runs: int) -> dict[str, str]:
    summary = al.simulate(problem, policies, horizon, runs, SEED).summary()
    return {
        row["policy"]: (
            f"{row['regret']:.1f} ± {row['regret_high'] - row['regret']:.1f} "
            f"({row['regret_worst']:.0f})"
        )
        for row in summary.iter_rows(named=True)
    }


def scaled(runs: int, scale: float) -> int:
    return max(round(runs * scale), 2)


def compare_on_coins(scale: float) -> None:
    rows = []
    for name, (means, horizon, runs) in COINS.items():
        size, runs = len(means), scaled(runs, scale)
        policies = {
            "`Thompson`": al.Thompson(size),
            "`KLMOSS`": al.KLMOSS(size, horizon),
            "`IMED`": al.IMED(size),
            "`KLUCB`": al.KLUCB(size),
        }
        found = regrets(al.problems.bernoulli(means), policies, horizon, runs)
        rows.append({"Bernoulli arms": name, "T": horizon, "Runs": runs} | found)
    print_table(rows)


def compare_assumptions(scale: float) -> None:
    """Each policy runs only where what it assumes is true."""
    size = len(MEANS)
    problems = {
        "Bernoulli": al.problems.bernoulli(MEANS),
        "Beta": al.problems.bounded(MEANS, concentration=CONCENTRATION),
        "Gaussian": al.problems.gaussian(MEANS, noise=NOISE),
        "Student's t": al.problems.heavy_tailed(MEANS, noise=NOISE, freedom=6),
    }
    coins, normal = {"Bernoulli": 0.5}, {"Gaussian": NOISE}
    bounded = coins | {"Beta": NOISE}
    # Per policy, how to make it from a bound, and that bound on each problem that it suits.
    makers = {
        "`Thompson`": (lambda _: al.Thompson(size), coins),
        "`Thompson`, Gaussian with `noise`": (
            lambda noise: al.Thompson(size, rewards="gaussian", noise=noise),
            normal,
        ),
        "`Thompson`, Gaussian": (lambda _: al.Thompson(size, rewards="gaussian"), normal),
        "`UCBNormal`": (lambda _: al.UCBNormal(size), normal),
        "`KLUCB`": (lambda _: al.KLUCB(size), bounded),
        "`EmpiricalIMED`": (lambda _: al.EmpiricalIMED(size), bounded),
        "`UCBV`": (lambda _: al.UCBV(size), bounded),
        "`MOSS`": (lambda noise: al.MOSS(size, HORIZON, noise=noise), bounded | normal),
        "`AnytimeUCB`": (lambda noise: al.AnytimeUCB(size, noise=noise), bounded | normal),
        "`RobustUCB` with `noise`": (
            lambda noise: al.RobustUCB(size, noise=noise),
            dict.fromkeys(problems, NOISE) | coins,
        ),
        "`RobustUCB` with `kurtosis`": (
            lambda kurtosis: al.RobustUCB(size, kurtosis=kurtosis),
            {"Bernoulli": 3.25, "Beta": 3.4, "Gaussian": 3, "Student's t": 6},
        ),
    }
    columns = {}
    for name, problem in problems.items():
        suited = {key: make(bound[name]) for key, (make, bound) in makers.items() if name in bound}
        columns[name] = regrets(problem, suited, HORIZON, scaled(RUNS, scale))
    order = list(makers)
    print_table(sorted(from_columns("Policy", columns), key=lambda row: order.index(row["Policy"])))


def main(*, scale: float = 1.0) -> None:
    """`scale` multiplies the number of runs."""
    print("Pseudo-regret: mean ± its 95% interval (worst run).\n")
    compare_on_coins(scale)
    compare_assumptions(scale)
