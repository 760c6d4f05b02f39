"""What does the export of a default campaign say about the next quarter of its budget?

The truth is that of the policies that `frontier` learns. The average return is what the present
budget adds to the fallback, per unit.
"""

import numpy as np
import polars as pl

import almoner as al
from almoner.offline.estimate.crossfit import CrossFit
from almoner.offline.estimate.frontier import SCALES, trace
from benchmarks.offline.tally import Tally
from benchmarks.tables import print_table

FEATURES, SHARE, TRIAL = ("need", "age", "noise"), 0.25, 0.25
# Each paid arm's effect. In "half", the next quarter is worth about half the average return.
EFFECTS = {
    "half": lambda need, age: [0.45 * need**3.3],
    "two offers": lambda need, age: [0.3 * need * age, 0.5 * need**2],
    "moving": lambda need, age: [0.3 * np.exp(-(((need - 0.6) / 0.2) ** 2))],
    "small": lambda need, age: [0.11 * need**3.3],
    "no effect": lambda need, age: [0 * need],
}
WORLDS = (*EFFECTS, "half, with a trial", "half, in fair batches")


def means(frame, world):
    """In "moving", the baseline rises by 0.2 over the campaign."""
    need, age = frame["need"].to_numpy(), frame["age"].to_numpy()
    baseline = 0.15 + 0.2 * np.sin(3 * age) + 0.1 * (need > 0.5)
    baseline += np.linspace(-0.1, 0.1, len(frame)) * (world == "moving")
    return baseline[:, None] + np.column_stack([0 * need, *EFFECTS[world](need, age)])


def write_logs(world, decisions, seed):
    random, (world, _, variant) = (
        np.random.default_rng(list(f"{world}{seed}".encode())),
        world.partition(", "),
    )

    def people(count):
        frame = pl.DataFrame({name: random.random(count) for name in FEATURES})
        return frame, 1 * (random.random((count, 1)) < means(frame, world))

    frame, outcomes = people(decisions)
    arms = ["nothing", "call", "visit"][: outcomes.shape[1]]
    settings = {
        "horizon": decisions,
        "seed": seed,
        "reward": {"kind": "binary"},
        "features": {name: {"range": [0, 1]} for name in FEATURES},
        "budgets": {"cash": SHARE * decisions},
        "arms": {arm: {"cost": {"cash": cost}} for cost, arm in enumerate(arms)},
    }
    if variant == "in fair batches":
        frame = frame.with_columns(needy=pl.col("need") + 2 * pl.col("noise") > 1.5)
        rule = {"budget": "cash", "by": "needy", "shares": {"true": 0.5, "false": 0.5}}
        settings["fairness"] = [rule]
        live = al.Campaign(settings)
        for batch in frame.with_row_index("id").iter_slices(decisions // 20):
            given = live.assign(batch)
            live.observe_many(
                given.with_columns(
                    reward=outcomes[batch["id"], 1 * (given["arm"] == "call").to_numpy()]
                )
            )
    else:
        live = al.Campaign(settings)
        for record, outcome in zip(frame.iter_rows(named=True), outcomes.tolist(), strict=True):
            decision = live.decide(record)
            live.observe(decision.id, outcome[arms.index(decision.arm)])
    logs = [live.export()]
    if variant == "with a trial":
        frame, outcomes = people(int(TRIAL * decisions))
        given = random.integers(0, len(arms), len(frame))
        reward = outcomes[range(len(frame)), given]
        logs += [frame.with_columns(arm=np.take(arms, given), probability=0.5, reward=reward)]
    return settings, logs, np.concatenate([means(log, world) for log in logs])


def measure(world, decisions, seeds):
    tally, returns, worths = Tally(), [], []
    for seed in seeds:
        settings, logs, true = write_logs(world, decisions, seed)
        fit = CrossFit(settings, logs, None)
        try:
            result = trace(fit, list(SCALES), ())
        except al.InputError:
            continue
        curve = result.budgets["cash"]
        budgets = np.array([step.total / decisions for step in curve])
        policies = [fit.best(fit.own._replace(budgets=np.array([at])))[0] for at in budgets]
        policies += [fit.lottery(fit.own.budgets), fit.always(0)]
        *rewards, lottery, fallback = ((policy * true).sum(axis=1).mean() for policy in policies)
        slopes = [*np.diff(rewards) / np.diff(budgets), np.nan]
        for step, budget, reward, slope in zip(curve, budgets, rewards, slopes, strict=True):
            where = "" if budget == SHARE else " at other budgets"
            tally.add(f"reward{where}", step.point.reward, reward)
            tally.add(f"worth{where}", step.worth, slope)
            if budget == SHARE:
                own = reward
                returns.append((own - fallback) / SHARE)
                worths.append(slope)
        tally.add("lift over the lottery", result.campaign.lift.get("lottery"), own - lottery)
        tally.add("lift over the fallback", result.campaign.lift.get("fallback"), own - fallback)
    return tally, np.mean(returns), np.nanmean(worths)


def main(
    *,
    runs: int = 100,
    decisions: int = 20_000,
    first_seed: int = 3000,
    worlds: tuple[str, ...] = WORLDS,
):
    for world in worlds:
        tally, average, worth = measure(world, decisions, range(first_seed, first_seed + runs))
        print(f"{world}: the average return is {average:.3f}, and the worth {worth:.3f}\n")
        print_table(
            [
                {
                    "Estimate": name,
                    "Shown": tally.count(name),
                    "Covered": f"{tally.covered(name):.1%}",
                    "Half-width": tally.half_width(name),
                    "Above 0": f"{tally.claimed(name):.1%}",
                    "Bias": tally.bias(name),
                }
                for name in sorted(tally.found)
            ]
        )
