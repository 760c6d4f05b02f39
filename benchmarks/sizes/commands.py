"""Every command that reads a campaign, each in a process of its own."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import ALMONER, toml
from benchmarks.sizes.cases import campaign_spec
from benchmarks.sizes.limited import run_command

_LINES = [
    "init log.csv --arm arm --reward reward --randomised",
    "replay campaign.toml log.csv --runs 2 --workers 1",
    "evaluate campaign.toml log.csv",
    "frontier campaign.toml log.csv",
    "apply campaign.toml --store campaign.db",
    "warm-start campaign.toml log.csv --store campaign.db",
    "assign campaign.toml log.csv --store campaign.db --out decisions.csv",
    "observe campaign.toml log.csv --store campaign.db",
    "status campaign.toml --store campaign.db",
    "export campaign.toml --store campaign.db --out export.csv",
]


def run_all(rows, n_arms, n_features, n_budgets, n_groups):
    """Per command, its CPU time and peak memory, or why it ended."""
    random = np.random.default_rng(0)
    spec = campaign_spec(n_arms, n_features, n_budgets, n_groups, rows // (2 * n_arms))
    spec |= {"id": "id", "log": {"arm": "arm", "probability": "chance"}}
    arms = random.integers(n_arms, size=rows)
    log = {name: random.random(rows).round(3) for name in spec["features"]} | {
        "id": np.arange(rows),
        "arm": [f"a{arm}" for arm in arms],
        "chance": np.full(rows, 1 / n_arms),
        "group": [f"g{group}" for group in random.integers(n_groups, size=rows)],
        "reward": (random.random(rows) < 0.2 + 0.6 * arms / n_arms).astype(int),
    }
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(log).write_csv(Path(folder, "log.csv"))
        Path(folder, "campaign.toml").write_text(toml(spec))
        subprocess.run([*ALMONER, "compile", Path(folder, "campaign.toml")], check=True)
        for line in _LINES:
            yield line.split()[0], run_command([*ALMONER, *line.split()], folder)
