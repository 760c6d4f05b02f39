"""Our defaults against the best tuned peer, paired on the same draws."""

import itertools

import numpy as np

from benchmarks.speed import workloads
from benchmarks.speed.environments import OURS
from benchmarks.speed.rows import row
from benchmarks.speed.workloads import HORIZON
from benchmarks.tables import print_table

# By workload: our policy, the features, and the runs.
WORKLOADS = {
    "arms": ("Thompson", 0, 200),
    "linear": ("LinUCB", 20, 60),
    "logistic": ("LogisticUCB", 20, 60),
}
# pymab's policy, its options, and what is taken off each reward: the best that `tune` finds.
TUNED = {
    "arms": ("BernoulliThompsonSamplingPolicy", {}, 0.0),
    "linear": ("LinUCBPolicy", {"alpha": 0.5, "l2": 1}, 0.0),
    "logistic": ("LinUCBPolicy", {"alpha": 0.5, "l2": 6}, 0.5),
}
TUNING_SEEDS, FIRST_SEED = range(500, 512), 1000


def _regrets(bench, folder, kind, seeds, entrants):
    """A row per seed and a column per entrant, or None if one is missing."""
    table = []
    for seed in seeds:
        path = workloads.draw(folder / "regret.npz", kind, 10, WORKLOADS[kind][1], seed=seed)
        given = "rounds", path, seed, HORIZON
        found = [bench.measure(library, *given, library, *rest) for library, *rest in entrants]
        if not all(found):
            return None
        table.append([one["regret"] for one in found])
    return np.array(table)


def _margin(values):
    return 1.96 * values.std(ddof=1) / len(values) ** 0.5


def regret(bench, folder):
    for kind, (policy, _, runs) in WORKLOADS.items():
        work, seeds = f"Regret, {kind}, `{policy}`", range(FIRST_SEED, FIRST_SEED + runs)
        table = _regrets(bench, folder, kind, seeds, [(OURS, policy), ("pymab", *TUNED[kind])])
        if table is None:
            yield row(work, "", "pymab is **missing**")
            continue
        ours, theirs = (f"{c.mean():.0f} (worst {c.max():.0f})" for c in table.T)
        gaps = table[:, 0] - table[:, 1]
        against = f"pymab: {'Thompson' if kind == 'arms' else 'tuned LinUCB'}"
        result = f"{gaps.mean():+.1f} ± {_margin(gaps):.1f}, {runs} runs"
        yield row(work, ours, against, theirs, result, "≤ 0", gaps.mean() <= _margin(gaps))


def tune(bench, folder):
    """pymab's LinUCB over a grid, on seeds that `regret` does not use. Adds no row."""
    widths, ridges = (0.5, 0.8, 1.2), (1, 2.5, 6)
    for kind in "linear", "logistic":
        policy, _, centre = TUNED[kind]
        grid = [{"alpha": alpha, "l2": l2} for l2, alpha in itertools.product(ridges, widths)]
        table = _regrets(
            bench, folder, kind, TUNING_SEEDS, [("pymab", policy, g, centre) for g in grid]
        )
        if table is not None:
            means = table.mean(axis=0)
            print_table([g | {kind: f"{mean:.0f}"} for g, mean in zip(grid, means, strict=True)])
    return []
