"""Time and peak memory of `almoner replay` on CSV logs of 20 features, at their longest horizon.

Usage: python benchmarks/offline_scale.py [RUNS]. It writes a file of 0.7 GB under TMPDIR.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

SIZES, BATCH = (500_000, 5_000_000), 50_000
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
            batch.write_csv(file, include_header=not start, float_precision=4)


def replay(folder, rows, runs):
    """Seconds on the clock and of CPU, and peak bytes, of the whole command."""
    campaign, log, horizon = Path(folder, "campaign.toml"), Path(folder, "log.csv"), rows * 3 // 10
    campaign.write_text(CAMPAIGN.format(horizon=horizon, budget=0.4 * horizon))
    write_log(log, rows)
    command = [sys.executable, "-m", "almoner", "replay", campaign, log, f"--runs={runs}", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert json.load(process.stdout)["log"]["used"] == rows
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def main(runs=2):
    print("| Rows | Clock | CPU | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        replay(folder, BATCH, 1)  # Compiles, if need be.
        small, large = (replay(folder, rows, runs) for rows in SIZES)
    for rows, (clock, cpu, peak) in zip(SIZES, (small, large), strict=True):
        print(f"| {rows:,} | {clock:.1f} s | {cpu:.1f} s | {peak / 1e9:.2f} GB |")
    print(f"| Ratio | {large[0] / small[0]:.1f} | {large[1] / small[1]:.1f} | |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
