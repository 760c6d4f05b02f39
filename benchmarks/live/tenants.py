"""A model router shared by 1,000 tenants, each with a monthly cap of its own.

FILE is that of `learning.routing`; its prompts are drawn with replacement, over one month. The
tenant of rank r makes a share of the calls that goes as 1/r. Every model is billed, and the
monthly budget is the sum of the caps. Each tenant's bills are added up apart, in exact fractions.
"""

from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import numpy as np

import almoner as al
from benchmarks.learning.routing import campaign
from benchmarks.learning.runs import SEED
from benchmarks.tables import from_columns, print_table

START, MONTH = datetime(2030, 6, 1, tzinfo=UTC).timestamp(), 30 * 86_400


def exact(amount):
    return Fraction(repr(float(amount)))


def run(data, tenants, calls, cap, seed):
    random, models, now = np.random.default_rng(seed), data["models"].tolist(), START
    spec = campaign(data, 0, calls, seed) | {
        "horizon": None,
        "timezone": "UTC",
        "budgets": {"cash": {"total": cap * tenants, "every": "month"}},
        "limits": [{"budget": "cash", "at_most": cap, "every": "month", "per": "tenant"}],
    }
    router, shares = al.Campaign(spec, clock=lambda: now), 1 / np.arange(1, tenants + 1)
    callers = random.choice(tenants, calls, p=shares / shares.sum()).tolist()
    least = exact(data["cost"].max(axis=0).min())  # The smallest hold of any model.
    spent, refused, wronged, quality = Counter(), Counter(), 0, []
    frugal, unavoidable, cheapest = Counter(), 0, data["cost"].mean(axis=0).argmin()
    for call, tenant in enumerate(callers):
        now, row = START + MONTH * call / calls, random.integers(len(data["cost"]))
        frugal[tenant] += data["cost"][row, cheapest]
        unavoidable += bool(frugal[tenant] + float(least) > cap)
        try:
            decision = router.decide({"prompt": data["embedding"][row], "tenant": tenant})
        except al.BudgetExhausted:
            refused[tenant] += 1
            wronged += spent[tenant] + least <= exact(cap)
            continue
        model = models.index(decision.arm)
        quality.append(float(data["quality"][row, model]))
        router.observe(decision.id, quality[-1], {"cash": float(data["cost"][row, model])})
        spent[tenant] += exact(data["cost"][row, model])
    return {
        "Tenants who called": len(set(callers)),
        "Tenants who ran dry": len(refused),
        "Calls refused": refused.total(),
        "Refused, had all got the cheapest model": unavoidable,
        "Refused though the tenant's own cap had room": wronged,
        "Most used of any tenant's cap": float(max(spent.values()) / exact(cap)),
        "Tenants past their cap": sum(own > exact(cap) for own in spent.values()),
        "Share of the budget spent": float(spent.total() / exact(cap)) / tenants,
        "Quality of the answers": float(np.mean(quality)),
    }


def main(file: Path, *, tenants: int = 1000, calls: int = 20_000, cap: float = 0.05, runs: int = 3):
    """`cap` is in dollars a month."""
    data, seeds = dict(np.load(file)), range(SEED, SEED + runs)
    found = {f"Seed {seed}": run(data, tenants, calls, cap, seed) for seed in seeds}
    print_table(from_columns(f"{calls:,} calls", found))
