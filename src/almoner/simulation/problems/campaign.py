"""A problem in a campaign's own terms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from almoner import checks
from almoner.campaign.file import read_spec
from almoner.campaign.file.spec import direction
from almoner.campaign.state import State
from almoner.errors import InputError
from almoner.simulation.problem import Problem
from almoner.simulation.problems.table import from_arrays


def from_campaign(
    campaign: Any,
    records: Any,
    means: ArrayLike,
    *,
    noise: float | None = None,
    reported_costs: ArrayLike | None = None,
    in_order: bool = False,
) -> Problem:
    """Each round draws one of `records`, a file or frame, under a campaign's budgets and rules.

    `means` holds each record's true mean outcome under each arm; the other arguments are those of
    `from_arrays`. A `Campaign` made from the same file is a policy for this problem.
    """
    from almoner.tables.read import read_table

    state = State(read_spec(getattr(campaign, "spec", campaign)))
    spec, policy = state.spec, state.policy
    if (noise is None) != (spec.reward.kind == "binary"):
        raise InputError("noise must be given for a numeric reward, and left out for a binary one")
    rows = state.records.read_table(read_table(records, state.records.fields or None)).values
    table = state.encode(rows)
    problem = from_arrays(
        checks.array("means", means, (len(rows), state.shape.n_arms)),
        table.x[:, 0],
        noise=noise,
        costs=table.costs,
        budget=np.array(list(spec.totals.values())) / spec.horizon,
        parity=policy.parity,
        groups=table.groups if policy.parity else None,
        values=table.values if spec.valued else None,
        success_costs=np.array(policy.settings["success_costs"]),
        max_costs=np.array(policy.settings["max_costs"]),
        reported_costs=reported_costs,
        in_order=in_order,
    )
    problem.world.sign = direction(spec.reward.better)
    if state.encoder.restricts:
        problem.world.requests.allowed = table.allowed
    problem.budget_names, problem.terms["dearest"] = state.budgets, policy.settings["dearest"]
    return problem
