"""Decisions' ids."""

from numbers import Integral
from uuid import UUID

from almoner.errors import InputError

# Every id that almoner makes up starts with this, and no other may.
AUTOMATIC = "auto:"
MAX_LENGTH = 200


def read_id(id: object) -> str:
    """An id as text. As in files, 17, 17.0 and " 17" are all "17"."""
    if isinstance(id, str):
        key = id.strip()
    elif isinstance(id, Integral | UUID) and not isinstance(id, bool):
        key = str(id)
    elif isinstance(id, float) and id.is_integer() and abs(id) < 2**53:
        key = str(int(id))
    else:
        raise InputError(f"an id must be text or a whole number, not {id!r}")
    if not (0 < len(key) <= MAX_LENGTH and key.isprintable()):
        raise InputError(f"an id must be 1 to {MAX_LENGTH} printable characters, not {key[:60]!r}")
    return key


def read_new_id(id: object) -> str:
    key = read_id(id)
    if key.startswith(AUTOMATIC):
        raise InputError(f"ids that start with {AUTOMATIC!r} are almoner's own; rename {key!r}")
    return key
