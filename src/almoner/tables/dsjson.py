"""The dsjson logs of Vowpal Wabbit and Azure Personalizer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TextIO

from almoner.errors import InputError
from almoner.tables.actions import Names, action_name, rank_sources
from almoner.tables.header import Wanted
from almoner.tables.json_lines import flatten, read_object
from almoner.tables.records import DROP_CHANCE, Record, decision, other_kind, table_of
from almoner.tables.table import Table

_SEARCHED_EVENTS = 1_000
_NO_LISTS = frozenset[str]()
_OPENING = re.compile(r"\ufeff?\s*\{")
_OWN_KEY = re.compile(r'"(_label_cost|_label_ca|_slots|_multi)"\s*:')

Event = dict[str, Any]


def looks_like_dsjson(lines: Sequence[str]) -> bool:
    return any(
        _OWN_KEY.search(line) or all(f'"{key}":' in line for key in ("a", "c", "p", "EventId"))
        for line in filter(_OPENING.match, lines)
    )


def read_dsjson(name: str, file: TextIO, wanted: Wanted, lists: Wanted) -> Table:
    examples = []
    for row, event in islice(_events(name, file), _SEARCHED_EVENTS):
        with _blaming(name, row):
            if not all(action.get("_tag") for action in event["c"].get("_multi", ())):
                examples.append(_actions(event))
    sources = rank_sources(examples, trusted=())
    file.seek(0)

    def records() -> Iterator[tuple[int, Record]]:
        for row, event in _events(name, file):
            with _blaming(name, row):
                record = _record(event, sources, lists)
            yield row, record

    return table_of(name, records(), wanted)


def _events(name: str, lines: Iterable[str]) -> Iterator[tuple[int, Event]]:
    """As in Vowpal Wabbit, checkpoints, late rewards and events with no action are skipped."""
    for row, line in enumerate(lines, 1):
        if not _OPENING.match(line):
            continue
        event = read_object(name, row, line)
        context = event.get("c", event)
        if "_label_ca" in event:
            raise other_kind(name, row, "ca")
        if "_outcomes" in event or (isinstance(context, dict) and "_slots" in context):
            raise other_kind(name, row, "slates" if '"_slot_id"' in line else "ccb")
        if event.get("a", "_label_cost" in event or "_multi" in event):
            yield row, event


@contextmanager
def _blaming(name: str, row: int) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{name}, row {row}: not a dsjson decision; it needs a context 'c', "
            "a numeric '_label_cost' and a '_label_Action' that counts actions from 1"
        ) from None


def _record(event: Event, sources: Sequence[str], lists: Wanted) -> Record:
    """The chosen action, named by its tag if it has one, and the shared context."""
    context = event["c"]
    if "_labelIndex" in event:
        chosen = int(event["_labelIndex"])
    else:
        chosen = int(event.get("_label_Action") or event["a"][0]) - 1
    if chosen < 0:
        raise ValueError(chosen)
    tag = context["_multi"][chosen].get("_tag") if context.get("_multi") else None
    arm = str(tag or action_name(_actions(event) if sources else (), chosen, sources))
    probability = event.get("_label_probability") or event.get("p", [None])[0]
    # A deferred action that was never taken has a default cost, not an outcome.
    cost = None if event.get("_skipLearn") else event.get("_label_cost")
    record = decision(arm, cost, probability and str(probability), _features(context, lists))
    return record | {DROP_CHANCE: str(event["pdrop"])} if event.get("pdrop") else record


def _actions(event: Event) -> list[Names]:
    features = (_features(action, _NO_LISTS) for action in event["c"].get("_multi", ()))
    return [{title: value or "" for title, value in action.items()} for action in features]


def _features(fields: dict[str, Any], lists: Wanted) -> Record:
    """A leading underscore marks what is not a feature."""
    features = flatten({key: value for key, value in fields.items() if key[:1] != "_"}, lists)
    return {title: value for title, value in features if "._" not in title}
