"""How many decisions a budget must last, when that is not the horizon in the file."""

from almoner.campaign.state import State

# The planned traffic counts for as much as this share of the campaign's duration, observed.
_TRUST = 0.02


def expected_horizon(state: State, now: float, queued: int) -> float | None:
    """The decisions expected in all, given those so far and `queued` being asked for now.

    With an end date, traffic is taken to go on at (rounds + w·T) / (elapsed + w·duration): the
    posterior mean of a Poisson rate whose prior, of weight w, is the plan of T decisions. Those
    queued are left out of the rate, or a weekly file would look like a flood. Returns None where
    the horizon stands.
    """
    spec, rounds, started = state.spec, state.rounds, _started(state, now)
    if spec.end is None:
        return float(rounds + queued) if queued > 1 and rounds + queued > spec.horizon else None
    end, coming = spec.end.timestamp(), 0.0
    if max(now, started) < end:
        elapsed = max(now - started, 0.0)
        rate = (rounds + _TRUST * spec.horizon) / (elapsed + _TRUST * (end - started))
        coming = rate * (end - now)
    return rounds + max(coming, float(queued))


def progress(state: State, now: float) -> float:
    """The share gone of the horizon or, with an end date, of the time since the first decision."""
    if state.spec.end is None:
        return state.rounds / state.spec.horizon
    end, started = state.spec.end.timestamp(), _started(state, now)
    return max(now - started, 0.0) / (end - started) if max(now, started) < end else 1.0


def _started(state: State, now: float) -> float:
    return now if state.started is None else state.started
