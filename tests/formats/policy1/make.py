"""Wrote these samples, under the last version of policy format 1: python make.py FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np

import almoner as al

ARMS, FEATURES, HORIZON = 3, 2, 1000


def budgeted(inner, pacer, **options):
    rule = al.Parity(0, [0.4, 0.6], 0.05)
    return al.Budgeted(inner, [HORIZON / 3], HORIZON, pacer=pacer, parity=[rule], **options)


def samples():
    later = {"max_costs": [0, 1, 0], "success_costs": [0, 0, 2]}
    return {
        "klmoss": al.KLMOSS(ARMS, 100, seed=0),
        "imed": al.IMED(ARMS, seed=0),
        "robust": al.RobustUCB(ARMS, kurtosis=1.0, seed=0),
        "bonus": al.LogisticBonus(ARMS, FEATURES, seed=0),
        "effects-resolved": budgeted(
            al.EffectThompson(ARMS, FEATURES, seed=0), al.Resolved(50), **later
        ),
        "shared-explore-first": budgeted(
            al.LinThompson(None, FEATURES, seed=0), al.ExploreFirst(rounds=50)
        ),
        "klucb-gradient": budgeted(al.KLUCB(ARMS, seed=0), al.DualGradient(0.05), **later),
        "ucb-doubling": budgeted(al.UCB(ARMS, seed=0), al.DoublingDualGradient()),
    }


def play(policy, rounds, seed):
    """The arms chosen, as a string of digits, and the estimates at the end."""
    rng, chosen = np.random.default_rng(seed), ""
    for _ in range(rounds):
        x, luck = None, rng.random()
        if policy.shape.n_features:
            x = rng.uniform(-1, 1, (ARMS, FEATURES) if policy.shape.shared else FEATURES)
            x[..., 0] = 1.0
        asked, told = {}, {}
        if isinstance(policy, al.Budgeted):
            asked = {"groups": [int(rng.random() < 0.6)]}
            if policy.settings["max_costs"]:
                told = dict(asked)
            else:
                asked["costs"] = [0, 1, 2]
        arm = policy.choose(x, **asked)
        if told and arm == 1:
            told["costs"] = [rng.random()]
        policy.update(arm, float(luck < 0.4 + 0.05 * arm), x, **told)
        chosen += str(arm)
    return {"arms": chosen, "means": policy.estimate(x).mean.tolist()}


def write(folder, policies, before, after):
    sequels = {}
    for name, policy in policies.items():
        play(policy, before, seed=0)
        policy.save(folder / f"{name}.npz")
        sequels[name] = play(policy, after, seed=1)
    (folder / "sequels.json").write_text(json.dumps(sequels, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]), samples(), before=150, after=100)
