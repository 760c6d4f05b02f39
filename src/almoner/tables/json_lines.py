"""JSON Lines, and the dsjson logs of Vowpal Wabbit and Azure Personalizer."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from almoner.errors import InputError
from almoner.tables.header import Wanted, is_wanted
from almoner.tables.records import Record, decision, table_of
from almoner.tables.table import Table

# Numbers stay as written, so that long identifiers keep their digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(name: str, lines: Iterable[str], wanted: Wanted, lists: Wanted) -> Table:
    """A list stays one cell if its name is among `lists`."""
    return table_of(name, _records(name, lines, lists), wanted)


def _records(name: str, lines: Iterable[str], lists: Wanted) -> Iterator[tuple[int, Record]]:
    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = _DECODER.decode(line.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise InputError(
                f"{name}, row {row}: not a complete JSON object; write one object on each line"
            )
        is_event = "_label_cost" in fields or {"a", "c", "p", "EventId"} <= fields.keys()
        try:
            yield row, _event(fields, lists) if is_event else dict(_flatten(fields, lists))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"{name}, row {row}: not a dsjson decision; it needs a context 'c', "
                "a numeric '_label_cost' and a '_label_Action' that counts actions from 1"
            ) from None


def _flatten(
    fields: dict[str, Any], lists: Wanted, prefix: str = ""
) -> Iterator[tuple[str, str | None]]:
    """Nested objects give dotted names; a list's items are numbered, unless it is one object."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, lists, f"{prefix}{key}.")
        elif isinstance(value, list) and is_wanted(prefix + key, lists):
            yield prefix + key, f"[{','.join(map(str, value))}]"
        elif isinstance(value, list):
            for position, item in enumerate(value):
                inner = key if isinstance(item, dict) and len(value) == 1 else f"{key}.{position}"
                yield from _flatten({inner: item}, lists, prefix)
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, bool) else value


def _event(event: dict[str, Any], lists: Wanted) -> Record:
    """The chosen action, named by its tag if it has one, and the shared context."""
    context = event["c"]
    action = int(event.get("_label_Action") or event["a"][0])
    if action < 1:
        raise ValueError(action)
    tag = context["_multi"][action - 1].get("_tag") if context.get("_multi") else None
    probability = event.get("_label_probability") or event.get("p", [None])[0]
    # A deferred action that was never taken has a default cost, not an outcome.
    cost = None if event.get("_skipLearn") else event.get("_label_cost")
    # A leading underscore marks what is not a feature.
    features = _flatten({key: value for key, value in context.items() if key[:1] != "_"}, lists)
    shared = {title: value for title, value in features if "._" not in title}
    return decision(str(tag or action), cost, probability and str(probability), shared)
