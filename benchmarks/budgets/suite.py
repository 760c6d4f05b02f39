"""The default campaign on the suite: against published strategies, in batches, and told more."""

import numpy as np

import almoner as al
from benchmarks.budgets import problems
from benchmarks.tables import print_table

POPULATION_SEED, SEED = 1, 1000


def simulate(problem, policy, horizon, runs, seed=SEED, **options):
    return al.simulate(problem, {"policy": policy}, horizon, runs, seed, **options).runs()


def published(case, problem):
    """Each published strategy over a grid of its settings, all behind the guard."""
    n_arms, size = problem.shape.n_arms, problem.shape.n_features
    learner = (al.LogisticUCB if case.noise is None else al.LinUCB)(n_arms, size)
    rewards, costs, _ = problem.population()
    # Steps are published for rewards and costs of size 1; give each strategy these units too.
    unit = np.ptp(rewards) / np.mean(costs.max(axis=(1, 2)) ** 2)
    for step in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3):
        yield f"fixed step {step}", learner, al.DualGradient(step * unit)
    yield "doubling", learner, al.DoublingDualGradient()
    square = al.SquareCB(n_arms, size, rate=8 / np.ptp(rewards))
    for step in (0.3, 1, 3, 10):
        yield f"explore first, LinUCB, {step}", al.LinUCB(n_arms, size), al.ExploreFirst(step)
        yield f"explore first, SquareCB, {step}", square, al.ExploreFirst(step)


def best_published(case, problem, horizon, count):
    """The setting is picked on other seeds than those that it is scored on."""
    policies = {
        name: problem.budgeted(learner, horizon, pacer=pacer)
        for name, learner, pacer in published(case, problem)
    }
    trial = al.simulate(problem, policies, horizon, runs=min(count, 12), seed=0).summary()
    name = trial.sort("regret")["policy"][0]
    return name, simulate(problem, policies[name], horizon, count)["gain"]


def after_free_trial(case, problem, rows):
    """A campaign that first learns from a uniformly randomised trial, which it does not pay for."""
    rng, world, campaign = np.random.default_rng(SEED), problem.world, al.Campaign(case.spec)
    people, arms = (
        rng.integers(problems.PEOPLE, size=rows),
        rng.integers(problem.shape.n_arms, size=rows),
    )
    means = world.truth[people, arms]
    outcomes = rng.random(rows) < means if case.noise is None else rng.normal(means, case.noise)
    campaign.state.policy.inner.update_many(arms, outcomes, world.requests.x[people, 0])
    return campaign


def measure(make, horizon, count):
    case = make(np.random.default_rng(POPULATION_SEED), horizon)
    problem, campaign = case.problem(), al.Campaign(case.spec)
    runs = simulate(problem, campaign, horizon, count)
    gain, (rival, rival_gain) = runs["gain"], best_published(case, problem, horizon, count)
    lead = gain - rival_gain
    held = problem.world.max_costs.any() or problem.world.success_costs.any()
    batched = simulate(problem, campaign, horizon, count, batch=200 if held else 1000)
    longer = make(np.random.default_rng(POPULATION_SEED), 10 * horizon)
    long_runs = simulate(longer.problem(), al.Campaign(longer.spec), 10 * horizon, min(count, 10))
    told = simulate(problem, after_free_trial(case, problem, 30 * horizon), horizon, min(count, 10))
    return {
        "Problem": make.__name__.replace("_", " "),
        "Gain": gain.mean(),
        "Worst run": gain.min(),
        "Best published": rival,
        "Its gain": rival_gain.mean(),
        "Lead": f"{lead.mean():+.3f} ± {1.96 * lead.std() / count**0.5:.3f}",
        "Lost to batches": f"{gain.mean() - batched['gain'].mean():.3f}{' (200)' if held else ''}",
        "Told the rewards": told["gain"].mean(),
        "Gain at 10 T": long_runs["gain"].mean(),
        "Caps passed": sum(each["broke_cap"].sum() for each in (runs, batched, long_runs, told)),
    }


def main(*, horizon: int = 10_000, runs: int = 100, first: int | None = None):
    """`first` keeps only that many problems of each table."""
    everything = []
    for title, makers in (("Tuned on", problems.TUNED), ("Not tuned on", problems.UNSEEN)):
        rows = [measure(make, horizon, runs) for make in makers[:first]]
        print(f"{title}: median gain {np.median([row['Gain'] for row in rows]):.3f}\n")
        print_table(rows)
        everything += rows
    for column in ("Gain", "Its gain", "Told the rewards", "Gain at 10 T"):
        print(f"Median of all, {column}: {np.median([row[column] for row in everything]):.3f}")
