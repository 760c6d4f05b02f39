"""JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from almoner.errors import InputError
from almoner.tables.header import Wanted, is_wanted
from almoner.tables.records import table_of
from almoner.tables.table import Table

# Numbers stay as written, so that long identifiers keep their digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(name: str, lines: Iterable[str], wanted: Wanted, lists: Wanted) -> Table:
    """A list stays one cell if its name is among `lists`."""
    records = (
        (row, dict(flatten(read_object(name, row, line), lists)))
        for row, line in enumerate(lines, 1)
        if line.strip()
    )
    return table_of(name, records, wanted)


def read_object(name: str, row: int, line: str) -> dict[str, Any]:
    try:
        fields = _DECODER.decode(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError(
            f"{name}, row {row}: not a complete JSON object; write one object on each line"
        )
    return fields


def flatten(
    fields: dict[str, Any], lists: Wanted, prefix: str = ""
) -> Iterator[tuple[str, str | None]]:
    """Nested objects give dotted names; a list's items are numbered, unless it is one object."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from flatten(value, lists, f"{prefix}{key}.")
        elif isinstance(value, list) and is_wanted(prefix + key, lists):
            yield prefix + key, f"[{','.join(map(str, value))}]"
        elif isinstance(value, list):
            for position, item in enumerate(value):
                inner = key if isinstance(item, dict) and len(value) == 1 else f"{key}.{position}"
                yield from flatten({inner: item}, lists, prefix)
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, bool) else value
