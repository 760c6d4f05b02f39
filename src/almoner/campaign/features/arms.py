"""From what the file says of each arm to a row of numbers, so that like arms can share evidence."""

from collections.abc import Iterator, Mapping

import numpy as np

from almoner.campaign.file.spec import Spec
from almoner.compiled import Floats
from almoner.tables.labels import label_key


def arm_features(spec: Spec) -> Floats | None:
    """A row per arm, or None if nothing tells the arms apart. The fallback's row is all 0.

    Numbers and booleans are scaled to [−1, 1] over the arms that have them, and text becomes a
    centred indicator per level. An arm that lacks a feature has 0.
    """
    given: dict[str, dict[int, bool | float | str]] = {}
    for index, arm in list(enumerate(spec.arms.values()))[1:]:
        for name, value in arm.features.items():
            given.setdefault(name, {})[index] = value
    columns = [column for values in given.values() for column in _columns(values, len(spec.arms))]
    return np.column_stack(columns) if columns else None


def _columns(values: Mapping[int, bool | float | str], n_arms: int) -> Iterator[Floats]:
    keys = np.array([label_key(v) if isinstance(v, str) else float(v) for v in values.values()])
    levels = list(dict.fromkeys(keys.tolist()))
    if len(levels) == 1:  # Then only having it can tell arms apart.
        parts = [np.ones(len(keys))] if len(keys) < n_arms - 1 else []
    elif keys.dtype.kind == "f":
        parts = [2 * (keys - keys.min()) / np.ptp(keys) - 1]
    else:
        parts = [(keys == level) - np.mean(keys == level) for level in levels]
    for part in parts:
        column = np.zeros(n_arms)
        column[list(values)] = part
        yield column
