"""Fields that are no features: who a request is about, and whether an arm may be given."""

import hashlib
from contextlib import suppress
from datetime import date

import numpy as np

from almoner.campaign.ledger.ids import id_key, read_id
from almoner.errors import InputError
from almoner.tables.labels import NOT_AVAILABLE, is_missing

# In the order of their codes.
NO_OR_YES = ("no", "yes")


def read_key(field: str, value: object, needed: bool) -> str | None:
    """A value as text. Only one that is not `needed` may be blank."""
    if is_missing(value):
        if needed:
            raise InputError(f"{field} is blank; give it, since the campaign counts by this field")
        return None
    if needed and isinstance(value, str) and value.strip().lower() in NOT_AVAILABLE:
        raise InputError(
            f"{field} is {value.strip()!r}, which stands for a blank; give each its own value, "
            "or they would all count as one"
        )
    if isinstance(value, bool | np.bool_ | date):
        return str(value).lower()
    with suppress(InputError):
        return read_id(value if needed or not isinstance(value, float) else str(value))
    raise InputError(
        f"{field} must be a whole number, or text of up to 200 printable characters, "
        f"not {str(value)[:60]!r}"
    )


def unit_hash(key: str) -> float:
    """A number in (0, 1) that all spellings of a unit share. It is stored, so it cannot change."""
    digest = hashlib.blake2b(id_key(key).encode(), digest_size=8).digest()
    return ((int.from_bytes(digest) >> 12) + 0.5) / 2**52


def bad_flag(field: str, value: object) -> str:
    return f"{field}: {str(value)[:60]!r} is neither yes nor no; use yes, no, true, false, 1 or 0"
