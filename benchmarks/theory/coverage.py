"""How often the confidence sets hold the truth."""

import numpy as np
from scipy.special import expit

import almoner as al
from almoner.compiled import bind
from benchmarks.tables import print_table

ROUNDS, SIZE = 1000, 3


def distances(policy, outcome, norm, rng):
    """After each round of the policy's own play: ‖θ̂ − θ‖ in its own metric, and its radius."""
    theta, actions = rng.normal(size=SIZE), rng.normal(size=(ROUNDS, 10, SIZE))
    theta *= norm / np.linalg.norm(theta)
    actions /= np.linalg.norm(actions, axis=2, keepdims=True)
    outcomes, model = outcome(actions @ theta, rng), policy.learner.model
    radius, radii = bind(model.radius, 0), np.zeros(ROUNDS)
    fits, roots = np.zeros((ROUNDS, SIZE)), np.zeros((ROUNDS, SIZE, SIZE))
    for t, x in enumerate(actions):
        arm = policy.choose(x)
        policy.update(arm, outcomes[t, arm], x)
        fits[t], roots[t], radii[t] = model.beliefs.means[0], model.beliefs.root(0), radius(0)
    # The inverse of the metric is WᵀW.
    whitened = np.linalg.solve(roots.transpose(0, 2, 1), (fits - theta)[..., None])
    return np.linalg.norm(whitened, axis=(1, 2)), radii


def sequential(runs):
    def normal(means, rng):
        return rng.normal(means)

    def binary(logits, rng):
        return (rng.random(logits.shape) < expit(logits)).astype(float)

    rows = []
    for kind, outcome, norm in [(al.LinUCB, normal, 0.5), (al.LogisticUCB, binary, 2.0)]:
        for delta in (0.5, 0.05):
            rng, reach, naive = np.random.default_rng(0), [], []
            for seed in range(runs):
                policy = kind(n_features=SIZE, delta=delta, norm=norm, seed=seed)
                distance, radii = distances(policy, outcome, norm, rng)
                reach.append((distance / radii).max())
                naive.append(distance.max() <= np.sqrt(2 * np.log(1 / delta)))
            rows.append(
                {
                    "Set": f"`{kind.__name__}`",
                    "Stated level": f"{1 - delta:.0%}",
                    "Runs covered at every round": f"{np.mean(np.less_equal(reach, 1)):.1%}",
                    "Largest distance/radius": f"{max(reach):.2f}",
                    "Covered by the fixed-design radius": f"{np.mean(naive):.1%}",
                }
            )
    print_table(rows)


def adaptive(runs):
    """θ = 0. Measure each coordinate once, then again if it came out negative; estimate Σθ."""
    rows, headings = (
        [],
        [
            "Fixed-design interval, repeats by coin",
            "The same, repeats by outcome",
            "Sequential set, repeats by outcome",
        ],
    )
    for size in (10, 50, 200):
        rng, covered, total = np.random.default_rng(size), [], np.ones((1, size))
        for _ in range(runs):
            first, intervals = rng.normal(size=size), []
            for again in (rng.random(size) < 0.5, first < 0):
                design = np.vstack([np.eye(size), np.eye(size)[again]])
                rewards = np.concatenate([first, rng.normal(size=again.sum())])
                intervals.append(al.fixed_design_interval(design, rewards, total, noise=1.0))
            policy = al.LinUCB(n_features=size, delta=0.05, norm=1.0)
            policy.update_many(np.zeros(len(design), int), rewards, design[:, None])
            intervals.append(policy.estimate(total))
            covered.append([each.lower[0] <= 0 <= each.upper[0] for each in intervals])
        shares = (f"{share:.1%}" for share in np.mean(covered, axis=0))
        rows.append({"d": size} | dict(zip(headings, shares, strict=True)))
    print_table(rows)


def main(*, runs: int = 500):
    sequential(runs)
    adaptive(min(runs, 200))
