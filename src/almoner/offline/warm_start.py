"""Teach a campaign from a log before it starts."""

from typing import Any

import numpy as np
from msgspec import Struct

from almoner.campaign.campaign import Campaign
from almoner.errors import InputError
from almoner.offline.logs.log import Log, Reading
from almoner.offline.logs.reader import read_log


class WarmStart(Struct, frozen=True):
    """`learned` counts the rows that the campaign had not seen before."""

    learned: int
    log: Reading
    repeated: int = 0
    randomised: bool = True


def warm_start(campaign: Campaign, log: Any, *, randomised: bool = False) -> WarmStart:
    """Learn the rewards and reported costs of past decisions. Nothing is charged or counted.

    Unless the log has probabilities, or you state that its arms were `randomised`, who was chosen
    may pass for what the arm did. The default model then holds the log's effects lightly.
    """
    if not isinstance(campaign, Campaign):
        raise InputError(f"campaign must be a Campaign, not a {type(campaign).__name__}")
    return teach(campaign, read_log(campaign.state, log, weighted=False), randomised)


def teach(campaign: Campaign, past: Log, randomised: bool = False) -> WarmStart:
    known, randomised = np.flatnonzero(past.arms >= 0), randomised or past.randomised
    columns = past.rows, past.arms, past.outcomes, past.reported
    learned = campaign.learn(*(column[known] for column in columns), randomised=randomised)
    return WarmStart(learned, past.reading, len(known) - learned, randomised)
