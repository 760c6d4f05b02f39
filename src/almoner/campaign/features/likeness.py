"""Whether two rows are one person's record, perhaps read under other settings or saved again."""

import math
from array import array
from decimal import Decimal

import msgspec

from almoner.campaign.features.records import FLAGS, NO_LEVEL, Records
from almoner.campaign.ledger.ids import id_key


def same_record(stored: bytes, then: Records, row: bytes, now: Records) -> bool:
    """Only what both settings read is compared, to the ten digits that a spreadsheet keeps."""
    if then is now and stored == row:
        return True
    return all(
        math.isclose(old, new, rel_tol=1e-9) or (math.isnan(old) and math.isnan(new))
        for old, new, _ in _pairs(stored, then, row, now)
    )


def same_keys(stored: str | None, keys: str | None) -> bool:
    """Only the fields that both have a value in are compared."""
    old, new = (msgspec.json.decode(text or "{}") for text in (stored, keys))
    shared = (field for field in new if new[field] and old.get(field))
    return all(_plain(old[field]) == _plain(new[field]) for field in shared)


def could_be_copy(stored: bytes, then: Records, row: bytes, now: Records) -> bool:
    """Whether the rows differ only as saving can make them: by rounding, or by a value lost."""
    return all(
        old == new or (NO_LEVEL in (old, new) if coded else _rounded(old, new))
        for old, new, coded in _pairs(stored, then, row, now)
    )


def _plain(key: str) -> int | str:
    return code if (code := FLAGS.read(key)) >= 0 else id_key(key)


def _pairs(
    stored: bytes, then: Records, row: bytes, now: Records
) -> list[tuple[float, float, bool]]:
    """Each shared column's old and new value, and whether those are codes."""
    values, pairs = dict(zip(now.columns, array("d", row), strict=True)), []
    known = {name: len(labels.names) for name, labels in then.levels}
    codes = then.columns[then.first_code :]
    for (role, name), old in zip(then.columns, array("d", stored), strict=True):
        if (new := values.get((role, name))) is not None:
            if role == "level":  # To those settings, a level that was added since was none.
                old, new = (code if 0 <= code < known[name] else NO_LEVEL for code in (old, new))
            pairs.append((old, new, (role, name) in codes))
    return pairs


def _rounded(one: float, other: float) -> bool:
    if math.isnan(one) or math.isnan(other):
        return True
    exponents = (Decimal(repr(value)).normalize().as_tuple().exponent for value in (one, other))
    last_digit = 10.0 ** min(max(map(int, exponents)), 0)
    return abs(one - other) <= 0.500001 * last_digit and last_digit > 1e-300
