"""Where a request's `terms` tell of the time and the traffic ahead, and of the room under limits.

A campaign works these out as it decides, and the ledger keeps them. So a replay sets the same
prices with no clock and no look-up.
"""

from almoner.compiled import kernel

# The local time in hours since a Monday, or NaN if time plays no part; and the round at which the
# file that is being assigned ends, or 0.
HOUR, QUEUE_END = range(2)
# Per budget: the round that it must last until, and the hours left until then; and by what share
# to spend faster than evenly, since a shorter cap will hold it back at times.
UNTIL, HOURS, HASTE = range(3)
# Per limit: whether it counts this request; what is left under its cap, and short of its floor;
# the most and the least to use per request; the requests that the floor can count on, and those
# that the cap must last for; whether the key has come before; and the hours left.
COUNTED, ROOM, SHORT, MOST, LEAST, COMING, DEMANDING, KNOWN, LIMIT_HOURS = range(9)
_HEAD, _PER_BUDGET, _PER_LIMIT = QUEUE_END + 1, HASTE + 1, LIMIT_HOURS + 1


@kernel(inline=True)
def budget_terms(budget: int) -> int:
    return _HEAD + _PER_BUDGET * budget


def limit_terms(n_budgets: int, n_limits: int) -> range:
    """Where each limit's terms start. Its `stop` is the length of an outlook."""
    first = _HEAD + _PER_BUDGET * n_budgets
    return range(first, first + _PER_LIMIT * n_limits, _PER_LIMIT)
