"""The campaign that the live benchmarks run, and its people."""

import numpy as np
import polars as pl

from benchmarks.processes import toml


def campaign(horizon):
    return {
        "horizon": horizon,
        "id": "case",
        "reward": {"field": "appeared", "kind": "binary"},
        "budgets": {"cash": 3 * horizon},
        "features": {
            "age": {"range": [18, 80]},
            "need": {"range": [0, 1]},
            "district": {"levels": ["north", "south"]},
        },
        "arms": {
            "nothing": {},
            "voucher": {"cost": {"cash": 7.5}},
            "ride": {"cost": {"cash": {"field": "fare"}}},
        },
        "fairness": [
            {
                "budget": "cash",
                "by": "district",
                "shares": {"north": 0.7, "south": 0.3},
                "tolerance": 0.25,
            }
        ],
    }


def campaign_file(folder, spec):
    path = folder / "aid.toml"
    path.write_text(toml(spec))
    return path


def people(count, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "case": [f"case-{seed}-{index}" for index in range(count)],
            "age": random.integers(18, 81, count),
            "need": random.random(count).round(3),
            "district": np.where(random.random(count) < 0.7, "north", "south"),
            "fare": random.uniform(5, 30, count).round(2),
        }
    )


def outcomes(batch):
    return batch.select("case", appeared=np.random.default_rng(1).integers(2, size=len(batch)))


def write_files(folder, rows, observed):
    """people.csv, and outcomes.csv for the first `observed` of them."""
    batch = people(rows)
    batch.write_csv(folder / "people.csv")
    outcomes(batch.head(observed)).write_csv(folder / "outcomes.csv")
