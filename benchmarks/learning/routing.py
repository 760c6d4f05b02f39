"""Routing prompts among language models from their raw embeddings, on a budget.

FILE has each prompt's `embedding`, and every model's `quality` and `cost` for it. A run meets each
prompt once, through `decide` and `observe`. In "falls", the second model's quality drops by a
quarter after a third of the calls.
"""

import time
from pathlib import Path

import numpy as np

import almoner as al
from benchmarks.learning.runs import SEED
from benchmarks.tables import print_table


def campaign(data, dollars, calls, seed):
    """Each model may bill up to its largest bill on record. The cheapest is the fallback."""
    models, bills = data["models"].tolist(), data["cost"]
    return {
        "horizon": calls,
        "seed": seed,
        "reward": {"kind": "number", "range": [0, 1]},
        "features": {"prompt": {"size": data["embedding"].shape[1]}},
        "budgets": {"cash": dollars * calls},
        "arms": {
            models[index]: {"cost": {"cash": {"max": float(bills[:, index].max())}}}
            for index in np.argsort(bills.mean(axis=0))
        },
    }


def run(data, falls, dollars, calls, seed):
    """Per call, the quality and the bill; then the calls refused, and the seconds taken."""
    order = np.random.default_rng(seed).permutation(len(data["cost"]))[:calls]
    prompts, quality = data["embedding"][order].astype(float), data["quality"][order]
    if falls:
        quality[len(order) // 3 :, 1] *= 0.75
    router, models = al.Campaign(campaign(data, dollars, len(order), seed)), data["models"].tolist()
    got, paid = np.zeros((2, len(order)))
    refused, start = 0, time.process_time()
    for call, row in enumerate(order):
        try:
            decision = router.decide({"prompt": prompts[call]})
        except al.BudgetExhausted:
            refused += 1
            continue
        model = models.index(decision.arm)
        got[call], paid[call] = quality[call, model], data["cost"][row, model]
        router.observe(decision.id, got[call], {"cash": paid[call]})
    return got, paid, refused, time.process_time() - start


def measure(path, falls=False, runs=3, seed=0, dollars=0.00025, calls=None):
    """A refused call counts as an answer of quality 0."""
    data = dict(np.load(path))
    run(data, falls, dollars, 200, seed)  # Compiles.
    done = [run(data, falls, dollars, calls, each) for each in range(seed, seed + runs)]
    got, paid, refused, seconds = map(np.array, zip(*done, strict=True))
    pace = np.array([fifth.mean(axis=1) for fifth in np.array_split(paid / dollars, 5, axis=1)])
    return {
        "Case": "falls" if falls else "plain",
        "Quality": got.mean(),
        "Worst run": got.mean(axis=1).min(),
        "Spending over pace, by fifth": " ".join(f"{share:.2f}" for share in pace.mean(axis=1)),
        "Least and most in any run": f"{pace.min():.2f} to {pace.max():.2f}",
        "Refused calls": int(refused.sum()),
        "Caps passed": int((paid.mean(axis=1) > dollars * (1 + 1e-9)).sum()),
        "µs a call": round(1e6 * seconds.sum() / got.size),
    }


def main(
    file: Path,
    *,
    dollars: float = 0.00025,
    runs: int = 12,
    calls: int | None = None,
    tuning: bool = False,
):
    """`dollars` is the budget per call. `tuning` uses the seeds meant for that."""
    seed = 0 if tuning else SEED
    print_table([measure(file, falls, runs, seed, dollars, calls) for falls in (False, True)])
