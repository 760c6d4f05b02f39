"""Do the 95% intervals of replay, frontier and evaluate cover the truth, and are they biased?"""

from collections import defaultdict

import numpy as np
import polars as pl

import almoner as al
from almoner.campaign.assembly import assemble
from almoner.offline.estimate.crossfit import CrossFit
from benchmarks.tables import print_table

ROWS, HORIZON, RUNS = 6000, 1000, 10
ARMS, COSTS = np.array(["nothing", "call", "visit"]), np.array([0.0, 1.0, 2.0])
FEATURES = ["need", "age", "noise"]
CAMPAIGN = {
    "horizon": HORIZON,
    "reward": {"kind": "binary"},
    "features": {name: {"range": [0, 1]} for name in FEATURES},
    "budgets": {"cash": 0.4 * HORIZON},
    "arms": {"nothing": {}, "call": {"cost": {"cash": 1}}, "visit": {"cost": {"cash": 2}}},
    "fairness": [
        {"budget": "cash", "by": "area", "shares": {"north": 0.5, "south": 0.5}, "tolerance": 0.03}
    ],
}
# Each kind of log, and the size of its effects.
KINDS = {"no effect": 0.0, "equal": 1.0, "unequal": 1.0, "adaptive": 1.0}
METHODS = ("inverse_propensity", "self_normalised", "doubly_robust")


def people(random, rows):
    south, (need, age, noise) = random.random(rows) < 0.5, random.random((3, rows))
    need = need ** np.where(south, 0.6, 1.6)
    area = np.where(south, "south", "north")
    return pl.DataFrame({"need": need, "age": age, "noise": noise, "area": area})


def means(frame, effect):
    """Not logistic in the features, so the model is wrong, as it is in life."""
    need, age = frame["need"].to_numpy(), frame["age"].to_numpy()
    gains = np.column_stack([0 * need, 0.25 * need**2, 0.3 * need + 0.15 * (age > 0.6) - 0.05])
    return (0.2 + 0.2 * np.abs(2 * age - 1))[:, None] + effect * gains


def write_log(kind, seed):
    random = np.random.default_rng(seed)
    frame = people(random, ROWS)
    outcomes = (random.random((ROWS, 1)) < means(frame, KINDS[kind])).astype(int)
    if kind == "adaptive":
        terms = {"horizon": ROWS, "budgets": {"cash": 0.4 * ROWS}, "holdout": 0.1, "seed": seed}
        live = al.Campaign(CAMPAIGN | terms)
        for record, outcome in zip(frame.iter_rows(named=True), outcomes.tolist(), strict=True):
            decision = live.decide(record)
            live.observe(decision.id, outcome[list(ARMS).index(decision.arm)])
        return live.export()
    helped = 0.4 + 0.35 * frame["need"].to_numpy() if kind == "unequal" else np.full(ROWS, 2 / 3)
    arms = (random.random(ROWS) < helped) * random.integers(1, 3, ROWS)
    return frame.with_columns(
        arm=ARMS[arms],
        probability=np.where(arms, helped / 2, 1 - helped),
        reward=outcomes[np.arange(ROWS), arms],
    )


def live_truth(population, effect):
    """What live runs earn on average, found by simulation."""
    truth = dict.fromkeys(["campaign", "random", "fallback"], means(population, 0)[:, 0].mean())
    if effect:
        campaign = al.Campaign(CAMPAIGN)
        blind = assemble(campaign.spec, campaign.state.shape, blind=True)
        problem = al.problems.from_campaign(CAMPAIGN, population, means(population, effect))
        result = al.simulate(problem, {"campaign": campaign, "random": blind}, HORIZON, runs=1000)
        truth |= {name: figures["reward"] for name, figures in result.figures().items()}
    return truth


def check_replay(log, seed, effect, truth):
    result = al.replay(CAMPAIGN, log, RUNS, seed=seed, workers=1)
    for name, outcome in result.policies.items():
        yield f"replay: {name}", outcome.reward, outcome.interval, truth[name]
    for name, lift in result.lift.items():
        true = truth["campaign"] - truth[name]
        yield f"replay: lift over {name}", lift.value, lift.interval, true


def check_frontier(log, seed, effect, truth):
    result = al.frontier(CAMPAIGN, log, scales=[1, 1.5], seed=seed)
    fit, true_means = CrossFit(CAMPAIGN, log, seed), means(log, effect)

    def gain(policy):
        return (policy * (true_means - true_means[:, :1])).sum(axis=1).mean()

    own = gain(fit.best(fit.own)[0])
    richer = gain(fit.best(fit.own._replace(budgets=1.5 * fit.own.budgets))[0])
    unruled = gain(fit.best(fit.own._replace(tolerances=[np.inf]))[0])
    cost = next(step.cost for step in result.fairness[0] if step.tolerance == 0.03)
    for name, estimate, true in [
        ("reward", result.campaign.reward, truth["fallback"] + own),
        (
            "lift over random",
            result.campaign.lift["random"],
            own - gain(fit.blind(fit.own.budgets)),
        ),
        ("lift over fallback", result.campaign.lift["fallback"], own),
        ("worth of money", result.budgets["cash"][0].worth, (richer - own) / 0.2),
        ("price of fairness", cost, unruled - own),
    ]:
        yield f"frontier: {name}", estimate.value, estimate.interval, true


def targeted(frame):
    return np.eye(3)[2 * (frame["need"].to_numpy() > 0.75)]


def check_targeted(log, seed, effect, truth):
    result = al.evaluate(CAMPAIGN, log, targeted(log), seed=seed)
    for quantity, estimates in {"reward": result.reward, "spend": result.spend["cash"]}.items():
        for method in METHODS:
            found, name = getattr(estimates, method), f"a rule's {quantity}: {method}"
            yield name, found.value, found.interval, truth[f"targeted {quantity}"]


def check_fallback(log, seed, effect, truth):
    result = al.evaluate(CAMPAIGN, log, "nothing", seed=seed)
    for method in METHODS:
        found = getattr(result.reward, method)
        yield f"the fallback's reward: {method}", found.value, found.interval, truth["fallback"]


def summary(rows):
    errors, covered, margins = np.transpose(rows)
    bias = f"{errors.mean():+.4f} ± {errors.std() / len(rows) ** 0.5:.4f}"
    return {
        "Covered": f"{covered.mean():.1%}",
        "Bias": bias,
        "Half-width": f"{np.median(margins):.4f}",
    }


def main(*, logs: int = 200, first_seed: int = 1000):
    population, truths = people(np.random.default_rng(0), 1_000_000), {}
    for effect in set(KINDS.values()):
        truths[effect] = live_truth(population, effect) | {
            "targeted reward": (targeted(population) * means(population, effect)).sum(1).mean(),
            "targeted spend": (targeted(population) @ COSTS).mean(),
        }
    found, refused = defaultdict(lambda: defaultdict(list)), defaultdict(int)
    for index in range(logs):
        kind, seed = list(KINDS)[index % len(KINDS)], first_seed + index
        log, effect = write_log(kind, seed), KINDS[kind]
        for check in (check_replay, check_frontier, check_targeted, check_fallback):
            try:
                for name, value, (low, high), true in check(log, seed, effect, truths[effect]):
                    covered = low - 1e-9 <= true <= high + 1e-9
                    found[name][kind].append((value - true, covered, (high - low) / 2))
            except al.InputError:
                refused[f"{check.__name__.removeprefix('check_')} on {kind} logs"] += 1
    table = []
    for name, by_kind in found.items():
        rows = [row for of_kind in by_kind.values() for row in of_kind]
        each = {k: summary(by_kind[k])["Covered"] if k in by_kind else "refused" for k in KINDS}
        table.append({"Estimate": name.replace("_", " "), "Logs": len(rows)} | summary(rows) | each)
    print_table(table)
    print(f"Refused, of {logs // len(KINDS)} logs of each kind: {dict(refused)}")
