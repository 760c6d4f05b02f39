"""Sixty offers whose own features explain most of their effects, with and without them."""

from functools import partial

from benchmarks.learning import problems, unseen
from benchmarks.learning.runs import people_for, play, report, title


def undescribed(spec):
    arms = {n: {k: v for k, v in arm.items() if k != "features"} for n, arm in spec["arms"].items()}
    return spec | {"arms": arms}


def measure(make, runs=4, seed=0, horizon=20_000):
    case = make(people_for(seed), horizon)
    bare = case._replace(spec=undescribed(case.spec))
    done, microseconds = play(case.spec, case.problem(), runs, seed)
    without, _ = play(bare.spec, bare.problem(), runs, seed)
    return {
        "Problem": title(make),
        "Gain": done["gain"].mean(),
        "Worst run": done["gain"].min(),
        "Without features": without["gain"].mean(),
        "Its worst": without["gain"].min(),
        "Caps passed": done["broke_cap"].sum() + without["broke_cap"].sum(),
        "µs a round": f"{microseconds:.1f}",
    }


def main(*, horizon: int = 20_000, runs: int = 20, only: str | None = None, tuning: bool = False):
    """`only` names one problem. `tuning` keeps to the problems and seeds meant for that."""
    each = partial(measure, runs=runs, horizon=horizon)
    report(problems.OFFERS, unseen.OFFERS, each, only=only, tuning=tuning)
