"""Writes the samples of a new format version into a new folder: python make.py FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np

import almoner as al

CAMPAIGN = {
    "horizon": 100,
    "reward": {"kind": "binary"},
    "features": {"age": {"range": [18, 80]}},
    "budgets": {"cash": 300},
    "arms": {
        "nothing": {},
        "ride": {"cost": {"cash": 7.5}},
        "visit": {"cost": {"cash": {"max": 9}}},
    },
    "fairness": [{"budget": "cash", "by": "area", "shares": {"n": 0.5, "s": 0.5}}],
}


def write_policies(folder):
    rng, means = np.random.default_rng(0), {}
    policies = {
        "ucb": al.UCB(3, seed=0),
        "thompson": al.Thompson(3, seed=0),
        "linucb": al.LinUCB(3, 2, seed=0),
        "logistic": al.LogisticUCB(3, 2, seed=0),
        "budgeted": al.Budgeted(al.EffectThompson(3, 2, seed=0), [20], 100, max_costs=[0, 1, 2]),
    }
    adaptive = al.AdaptiveThompson(3, 2, arm_features=[[0], [-1], [1]], seed=0)
    policies["budgeted-adaptive"] = al.Budgeted(adaptive, [20], 100, max_costs=[0, 1, 2])
    for name, policy in policies.items():
        x = [1.0, 0.5] if policy.shape.n_features else None
        for luck in rng.random(30):
            arm = policy.choose(x)
            costs = {"costs": [arm * luck]} if name.startswith("budgeted") else {}
            policy.update(arm, float(luck < 0.2 + 0.2 * arm), x, **costs)
        policy.save(folder / f"{name}.npz")
        means[name] = policy.estimate(x).mean.tolist()
    return means


def write_store(folder):
    with al.Campaign(CAMPAIGN, store=folder / "store.db") as campaign:
        arms = []
        for case in range(20):
            decision = campaign.decide({"age": 20 + 3 * case, "area": "ns"[case % 2]}, id=case)
            arms.append(decision.arm)
            if case % 3:
                campaign.observe(case, case % 2, {"cash": 4} if decision.arm == "visit" else None)
        cash = campaign.status().budgets["cash"]
    return {"campaign": CAMPAIGN, "arms": arms, "spent": cash.spent, "held": cash.held}


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir()
    expected = {"means": write_policies(target), "store": write_store(target)}
    (target / "expected.json").write_text(json.dumps(expected) + "\n")
