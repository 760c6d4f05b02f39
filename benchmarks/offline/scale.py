"""Time and peak memory of `almoner replay` on CSV logs of 20 features, at their longest horizon.

It compares a log with one a tenth as long, and writes a file of 0.7 GB under TMPDIR.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import measure
from benchmarks.tables import print_table

BATCH = 50_000
FEATURES = [f"x{index}" for index in range(20)]
CAMPAIGN = """
horizon = {horizon}
reward = {{ kind = "binary" }}
budgets = {{ cash = {budget} }}
arms = {{ nothing = {{}}, call = {{ cost.cash = 1 }}, visit = {{ cost.cash = 2 }} }}
fairness = [{{ budget = "cash", by = "area", shares = {{ north = 0.5, south = 0.5 }} }}]
[features]
""" + "".join(f"{name} = {{{{ range = [0, 1] }}}}\n" for name in FEATURES)


def write_log(path, rows):
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BATCH):
            x, arms = random.random((BATCH, len(FEATURES))), random.integers(0, 3, BATCH)
            batch = pl.DataFrame(x, FEATURES).with_columns(
                area=random.choice(["north", "south"], BATCH),
                arm=np.array(["nothing", "call", "visit"])[arms],
                probability=1 / 3,
                reward=(random.random(BATCH) < 0.2 + 0.15 * arms * x[:, 0]).astype(int),
            )
            batch.head(rows - start).write_csv(file, include_header=not start, float_precision=4)


def replay(folder, rows, runs):
    campaign, log, horizon = Path(folder, "campaign.toml"), Path(folder, "log.csv"), rows * 3 // 10
    campaign.write_text(CAMPAIGN.format(horizon=horizon, budget=0.4 * horizon))
    write_log(log, rows)
    usage = measure("replay", campaign, log, f"--runs={runs}", "--json")
    assert json.loads(usage.output)["log"]["used"] == rows
    return usage


def main(*, runs: int = 2, rows: int = 5_000_000):
    with tempfile.TemporaryDirectory() as folder:
        replay(folder, min(BATCH, rows), 1)  # Compiles, if need be.
        found = {size: replay(folder, size, runs) for size in (rows // 10, rows)}
    small, large = found.values()
    lines = [
        (size, f"{usage.clock:.1f} s", f"{usage.cpu:.1f} s", f"{usage.peak / 1e9:.2f} GB")
        for size, usage in found.items()
    ]
    lines.append(("Ratio", f"{large.clock / small.clock:.1f}", f"{large.cpu / small.cpu:.1f}", ""))
    print_table(
        [dict(zip(("Rows", "Clock", "CPU", "Peak memory"), line, strict=True)) for line in lines]
    )
