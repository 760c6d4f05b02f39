"""Teach a campaign from a log before it starts."""

from typing import Any

import numpy as np
from msgspec import Struct

from almoner.campaign.campaign import Campaign
from almoner.errors import InputError
from almoner.offline.logs.reader import Log, Reading, read_log


class WarmStart(Struct, frozen=True):
    """`learned` is how many rows were learned: none if the campaign had seen this log before."""

    learned: int
    log: Reading


def warm_start(campaign: Campaign, log: Any) -> WarmStart:
    """Learn the rewards and reported costs of past decisions. Nothing is charged or counted.

    No probabilities are needed. But unless the arms were given at random, or by the campaign's own
    features alone, the model mistakes who was chosen for what the arm did.
    """
    if not isinstance(campaign, Campaign):
        raise InputError(f"campaign must be a Campaign, not a {type(campaign).__name__}")
    return teach(campaign, read_log(campaign.state, log, weighted=False))


def teach(campaign: Campaign, past: Log) -> WarmStart:
    # The model is refitted as it goes, and a file sorted by arm or outcome would lead it astray.
    order = np.random.default_rng(0).permutation(np.flatnonzero(past.arms >= 0))
    columns = past.rows, past.arms, past.outcomes, past.reported
    fresh = campaign.learn(*(column[order] for column in columns))
    return WarmStart(len(order) if fresh else 0, past.reading)
