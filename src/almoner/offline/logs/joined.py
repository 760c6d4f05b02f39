"""Several logs as one, such as a trial and the export of the campaign that followed it."""

from collections import Counter
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict

from almoner.errors import InputError
from almoner.offline.logs.log import Log, Reading
from almoner.offline.logs.reader import read_log
from almoner.offline.logs.units import unit_codes

if TYPE_CHECKING:
    from almoner.campaign.state import State


def sources_of(log: Any) -> list[Any]:
    sources = list(log) if isinstance(log, list | tuple) else [log]
    if not sources:
        raise InputError("log is an empty list; give at least one file or frame")
    return sources


def read_logs(state: "State", log: Any) -> Log:
    """One log, or a list of them end to end. A unit or an id is the same in all."""
    parts = [read_log(state, source) for source in sources_of(log)]
    if len(parts) == 1:
        return parts[0]
    joined: dict[str, Any] = {
        "reading": _reading([part.reading for part in parts]),
        "randomised": True,
        "tables": [table for part in parts for table in part.tables],
        "chances": None,
    }
    joined["units"] = unit_codes(joined["tables"], state.spec)
    if any(part.chances is not None for part in parts):
        unsaid = [np.full((len(part), state.shape.n_arms), np.nan) for part in parts]
        joined["chances"] = np.concatenate(
            [n if p.chances is None else p.chances for p, n in zip(parts, unsaid, strict=True)]
        )
    for name in {field.name for field in fields(Log)} - joined.keys():
        joined[name] = np.concatenate([getattr(part, name) for part in parts])
    return Log(**joined)


def _reading(parts: list[Reading]) -> Reading:
    """Counts add up, and lists follow one another."""
    joined: dict[str, Any] = {
        "name": " and ".join(part.name for part in parts),
        "adaptive": any(part.adaptive for part in parts),
    }
    for name in asdict(parts[0]).keys() - joined.keys():
        first, *rest = (getattr(part, name) for part in parts)
        counted = isinstance(first, dict)
        joined[name] = (
            dict(sum(map(Counter, rest), Counter(first))) if counted else sum(rest, first)
        )
    return Reading(**joined)
