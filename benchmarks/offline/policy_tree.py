"""The rules of `segments` beside EconML's DRPolicyTree, on the suite's problems with no budget.

Both learn from 15,000 randomised rows, and are scored by the true means of 5,000 other people, as
a share of what the best arm for each person adds to the fallback. The tree has a depth of 3, so at
most eight leaves. It runs at its defaults, and again told the probabilities and with a linear
model of outcomes, which is about as quick as it can be made. Times are CPU seconds, once warm.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import ROOT
from benchmarks.tables import print_table

TAUGHT = 15_000


def theirs(data):
    from econml.policy import DRPolicyTree
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LinearRegression

    quick = {"model_regression": LinearRegression(), "model_propensity": DummyClassifier()}
    x, arms, rewards, found = data["x"], data["arms"], data["rewards"], {}
    for name, options in ("warm", quick), ("default", {}), ("quick", quick):
        start = time.process_time()
        tree = DRPolicyTree(max_depth=3, random_state=0, **options)
        tree.fit(rewards[:TAUGHT], arms[:TAUGHT], X=x[:TAUGHT])
        found[f"{name} seconds"] = time.process_time() - start
        found[name] = tree.predict(x[TAUGHT:])
    return found


def run_peer(peer, case, log):
    levelled = [name for name, feature in case.spec["features"].items() if "levels" in feature]
    people = log.select(list(case.spec["features"]))
    x = (people.to_dummies(levelled) if levelled else people).to_numpy()
    arms = [list(case.spec["arms"]).index(arm) for arm in log["arm"]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.npz")
        np.savez(path, x=x, arms=arms, rewards=log["reward"].to_numpy())
        subprocess.run([peer, "-W", "ignore", "-m", __name__, path], check=True, cwd=ROOT)
        return dict(np.load(path))


def measure(peer, make, seed):
    import almoner as al
    from benchmarks.offline.segments import chances, trial

    case, log = trial(make, seed)
    arms = {name: arm | {"cost": {}} for name, arm in case.spec["arms"].items()}
    spec = case.spec | {"budgets": {}, "fairness": [], "arms": arms}
    for _ in range(2):
        start = time.process_time()
        result = al.segments(spec, log[:TAUGHT])
        seconds = time.process_time() - start
    gains, other = (case.means - case.means[:, :1])[TAUGHT:], run_peer(peer, case, log)
    best, everyone = gains.max(axis=1).sum(), np.arange(len(gains))
    return {
        "Problem": make.__name__.replace("_", " "),
        "Rules": (chances(result, log[TAUGHT:]) * gains).sum() / best,
        "Tree": gains[everyone, other["default"]].sum() / best,
        "Quick tree": gains[everyone, other["quick"]].sum() / best,
        "Rules, s": seconds,
        "Tree, s": float(other["default seconds"]),
        "Quick tree, s": float(other["quick seconds"]),
    }


def main(peer: str, *, seed: int = 100, start: int = 0, stop: int | None = None):
    """`peer` is a Python that has EconML installed. `start` and `stop` slice the problems."""
    from benchmarks.offline.segments import TABLES, suited

    makers = suited([make for table in TABLES.values() for make in table])[start:stop]
    print_table(rows := [measure(peer, make, seed) for make in makers])
    for rival in "Tree", "Quick tree":
        leads = [row["Rules"] - row[rival] for row in rows]
        speeds = [row[f"{rival}, s"] / row["Rules, s"] for row in rows]
        print(
            f"Over the {rival.lower()}: a mean lead of {np.mean(leads):+.3f}, and at worst "
            f"{min(leads):+.3f}; {np.median(speeds):.1f} times as fast, "
            f"and at worst {min(speeds):.1f}"
        )


if __name__ == "__main__":  # The peer's side, in its own environment.
    np.savez(sys.argv[1], **theirs(dict(np.load(sys.argv[1]))))
