"""The default campaign on budgeted problems with steps, humps, skew and interactions."""

from functools import partial

from benchmarks.learning import problems, unseen
from benchmarks.learning.runs import people_for, play, report, title


def measure(make, runs=4, seed=0, horizon=20_000):
    case = make(people_for(seed), horizon)
    done, microseconds = play(case.spec, case.problem(), runs, seed)
    return {
        "Problem": title(make),
        "Gain": done["gain"].mean(),
        "Worst run": done["gain"].min(),
        "Caps passed": done["broke_cap"].sum(),
        "µs a round": f"{microseconds:.1f}",
    }


def main(*, horizon: int = 20_000, runs: int = 20, only: str | None = None, tuning: bool = False):
    """`only` names one problem. `tuning` keeps to the problems and seeds meant for that."""
    each = partial(measure, runs=runs, horizon=horizon)
    report(problems.BENT, unseen.BENT, each, only=only, tuning=tuning)
