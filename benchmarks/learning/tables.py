"""Mistakes of the default campaign on labelled tables, with an arm for each class.

FOLDER holds Parquet files with the class in `label`. Each run meets other rows, each row once, and
has another class for its first arm.
"""

from pathlib import Path

import numpy as np
import polars as pl

import almoner as al
from almoner.offline.draft.columns import usual_range
from benchmarks.learning.runs import SEED, play
from benchmarks.tables import print_table


def declared(column, whole_ranges):
    if not column.dtype.is_numeric():
        return {"levels": column.unique().sort().to_list()}
    values = column.drop_nulls().to_numpy().astype(float)
    return {"range": [values.min(), values.max()] if whole_ranges else list(usual_range(values))}


def bandit(table, seed, rows=10_000, whole_ranges=False):
    """The campaign file and the problem of one run."""
    varied = [column for column in table.drop("label") if column.n_unique() > 1]
    classes = np.roll(table["label"].unique().sort().to_list(), -seed)
    met = table[np.random.default_rng(seed).permutation(len(table))[:rows]]
    spec = {
        "horizon": len(met),
        "reward": {"kind": "binary"},
        "features": {column.name: declared(column, whole_ranges) for column in varied},
        "arms": {f"class {name}": {} for name in classes},
    }
    right = met["label"].to_numpy()[:, None] == classes
    return spec, al.problems.from_campaign(spec, met, right.astype(float), in_order=True)


def measure(path, runs=2, seed=0, rows=10_000, whole_ranges=False):
    table, mistakes, times = pl.read_parquet(path), [], []
    for each in range(seed, seed + runs):
        done, microseconds = play(*bandit(table, each, rows, whole_ranges), 1, each)
        mistakes.append(round(done["regret"][0]))
        times.append(microseconds)
    return {
        "Table": Path(path).stem,
        "Mistakes": round(np.mean(mistakes)),
        "Worst run": max(mistakes),
        "µs a round": f"{np.mean(times):.1f}",
    }


def main(
    folder: Path,
    *,
    rows: int = 10_000,
    runs: int = 12,
    only: str = "*",
    whole_ranges: bool = False,
    tuning: bool = False,
):
    """`only` names one table. `tuning` uses the seeds meant for that.

    Numbers have the ranges that `almoner init` drafts, or with `whole_ranges` run from their least
    to their largest value.
    """
    paths, seed = sorted(folder.glob(f"{only}.parquet")), 0 if tuning else SEED
    print_table([measure(path, runs, seed, rows, whole_ranges) for path in paths])
