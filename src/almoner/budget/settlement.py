"""The rules of money: what one cost has spent and holds, given what is known of its outcome."""

import math

from almoner.compiled import kernel

# When a cost falls due: at the decision, with a success, or with a bill of at most its amount.
AT_ONCE, ON_SUCCESS, WHEN_BILLED = range(3)


@kernel(inline=True)
def settle(due: int, amount: float, reward: float, bill: float, ended: bool) -> tuple[float, float]:
    """Spent and held. A `reward` or `bill` that has not come is NaN.

    Once the wait for a bill has `ended`, the whole amount is taken to have been paid.
    """
    if not math.isnan(bill):
        return bill, 0.0
    if due == ON_SUCCESS and not math.isnan(reward):
        return (amount if reward == 1.0 else 0.0), 0.0
    if due == AT_ONCE or (due == WHEN_BILLED and ended):
        return amount, 0.0
    return 0.0, amount
