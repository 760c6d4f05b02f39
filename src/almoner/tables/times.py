"""A column of moments."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from almoner.errors import InputError
from almoner.tables.table import Table


def read_times(table: Table, column: str, zone: str | None) -> NDArray[np.float64]:
    """Seconds since 1970, from ISO 8601. A time with no offset is in `zone`, or else in UTC."""
    texts, seconds, usual = table.texts(column), dict[str | None, float](), ZoneInfo(zone or "UTC")
    for index, text in enumerate(texts):
        if text not in seconds:
            try:
                moment = datetime.fromisoformat(text or "")
            except ValueError:
                raise InputError(
                    f"{table.where(index)}, {column}: {(text or '')[:60]!r} is not a time; "
                    "write it as 2030-06-30 or 2030-06-30 18:00"
                ) from None
            seconds[text] = moment.replace(tzinfo=moment.tzinfo or usual).timestamp()
    return np.array([seconds[text] for text in texts], np.float64)
