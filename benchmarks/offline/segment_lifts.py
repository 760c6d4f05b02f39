"""Do the 95% intervals of `segments` cover the true lift of the rules that it chose?"""

import numpy as np
import polars as pl

import almoner as al
from benchmarks.budgets.problems import campaign, parity, population
from benchmarks.offline.segments import chances
from benchmarks.tables import print_table

ROWS, ROOM, POPULATION = 6000, 20, 60_000
# Each kind of log, and the size of its effects.
KINDS = {
    "no effect": 0.0,
    "equal": 1.0,
    "unequal": 1.0,
    "classrooms": 1.0,
    "rare sales": 1.0,
    "live": 1.0,
    "live, no effect": 0.0,
}
# One success in so many is a sale, of a log-normal size that has this mean.
SALES, SALE = 10, 10.0
ARMS, SHARES = np.array(["nothing", "call", "visit"]), [0.5, 0.5]


def people(random, rows):
    """A frame of them, and their campaign."""
    _, _, columns, features = population(random, 3, SHARES, rows)
    spec = campaign(ROWS, features, {"call": 1, "visit": 2}, [parity(SHARES, 0.03)], cash=0.4)
    return pl.DataFrame(columns), spec


def means(frame, effect):
    """Not logistic in the features, so the model is wrong, as it is in life."""
    need, age = frame["x0"].to_numpy(), frame["x1"].to_numpy()
    gains = np.column_stack([0 * need, 0.3 * need**2, 0.1 * need + 0.3 * (age > 0.7)])
    return (0.2 + 0.3 * age**2)[:, None] + effect * gains


def found(kind, seed):
    random = np.random.default_rng(seed)
    frame, spec = people(random, ROWS)
    spec, luck, draws = spec | {"seed": seed}, random.random((ROWS, 1)), random.random((2, ROWS))
    if kind == "classrooms":  # A room shares its arm, its luck and one feature.
        room = np.arange(ROWS) // ROOM
        frame = frame.with_columns(room=room, x2=frame["x2"].gather(room))
        spec, luck, draws = spec | {"unit": "room"}, luck[room], draws[:, room]
    outcomes = (luck < means(frame, KINDS[kind])).astype(float)
    if kind == "rare sales":
        spec |= {"reward": {"kind": "number", "range": [0, 5 * SALE]}}
        outcomes *= (random.random((ROWS, 1)) < 1 / SALES) * SALE
        outcomes *= random.lognormal(-0.5, 1, (ROWS, 1))
    if kind.startswith("live"):
        live = al.Campaign(spec | {"holdout": 0.1})
        for record, outcome in zip(frame.iter_rows(named=True), outcomes.tolist(), strict=True):
            decision = live.decide(record)
            live.observe(decision.id, outcome[list(ARMS).index(decision.arm)])
        return live.segments()
    helped = 0.4 + 0.35 * frame["x0"].to_numpy() if kind == "unequal" else np.full(ROWS, 2 / 3)
    arms = (draws[0] < helped) * (1 + (draws[1] < 0.5))
    log = frame.with_columns(
        arm=ARMS[arms],
        probability=np.where(arms, helped / 2, 1 - helped),
        reward=outcomes[np.arange(ROWS), arms],
    )
    return al.segments(spec, log)


def judged(result, everyone, truth):
    """What each interval is of, the interval, and the truth."""
    gains, members = truth - truth[:, :1], result.rules_for(everyone)
    gained = (chances(result, everyone) * gains).sum(axis=1)
    for index, rule in enumerate(result.rules):
        if list(rule.arms) != ["nothing"]:
            yield "rule", rule.lift, gained[members == index].mean()
        elif other := rule.passed_over:
            yield (
                "passed over",
                other.lift,
                gains[members == index, result.arms.index(other.arm)].mean(),
            )
    lottery = gains.mean(axis=0) @ [result.lottery.get(arm, 0.0) for arm in result.arms]
    for name, rival in ("fallback", 0.0), ("lottery", lottery):
        lift = result.lift.get(name)
        if lift is None or any(lift.interval):
            yield f"over the {name}", lift, gained.mean() - rival


def main(*, logs: int = 400, first_seed: int = 1000, kinds: list[str] | None = None):
    """`logs` are written of each kind."""
    everyone, rows = people(np.random.default_rng(0), POPULATION)[0], []
    for kind in kinds or KINDS:
        truth = means(everyone, KINDS[kind]) * (SALE / SALES if kind == "rare sales" else 1)
        lifts = pl.DataFrame(
            [
                (what, *(lift.interval if lift else (None, None)), true)
                for seed in range(first_seed, first_seed + logs)
                for what, lift, true in judged(found(kind, seed), everyone, truth)
            ],
            {"what": str, "low": float, "high": float, "true": float},
            orient="row",
        )
        for (what,), some in lifts.sort("what", descending=True).group_by(
            "what", maintain_order=True
        ):
            shown = some.drop_nulls()
            low, high, true = (shown[name].to_numpy() for name in ("low", "high", "true"))
            row = {"Log": kind, "Lift": what, "Shown": f"{len(shown):,} of {len(some):,}"}
            row["Covered"] = f"{np.mean((low <= true) & (true <= high)):.1%}"
            row["Claimed too high"] = f"{np.mean(low > true):.1%}"
            rows.append(row | {"Half-width": float(np.median(high - low) / 2)})
    print_table(rows)
