"""How the names of categories, arms and groups are matched, in files and in Python alike."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real

NOT_AVAILABLE = ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "–", ".")
# How a spreadsheet formula starts. An apostrophe before it marks text, and is not part of that.
FORMULA = r"'*\s*[=+\-@＝＋－＠]"
# A number as programs print it. "01" and "12e3" do not match: they are codes.
_PRINTED_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{2,3})?")
_DECIMAL = re.compile(r"[+-]?[0-9]*\.?[0-9]+")
_TRUTH = dict.fromkeys(("1", "true", "yes", "y", "t"), "1")
_TRUTH |= dict.fromkeys(("0", "false", "no", "n", "f"), "0")
# A workbook or a frame gives a plain date a time.
_MIDNIGHT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[ t]00:00:00(\.0+)?")


def label_key(value: object) -> str:
    """The key shared by all spellings of one label.

    Case, runs of spaces and Unicode composition are ignored, and 1, 1.0, "1" and "1.0" agree.
    Digits are never rounded, so "01" and "1" differ, as do long identifiers.
    A date at midnight is that date.
    """
    text = unicodedata.normalize("NFC", " ".join(str(value).casefold().split()))
    if text.startswith("'") and re.match(FORMULA, text):
        return text.lstrip("'")
    if not _PRINTED_NUMBER.fullmatch(text):
        return date[1] if (date := _MIDNIGHT.fullmatch(text)) else text
    digits = format(Decimal(text), "f")
    if "." in digits:
        digits = digits.rstrip("0").removesuffix(".")
    return "0" if digits == "-0" else digits


class Aliases:
    """Other codings that plainly mean one of some levels: with leading zeros lost or added, and,
    where the levels are yes and no, any word for those."""

    def __init__(self, levels: Sequence[str]) -> None:
        keys = list(map(label_key, levels))
        self._words = _TRUTH if all(key in _TRUTH for key in keys) else {}
        counts = Counter(map(self._plain, keys))
        plain = enumerate(map(self._plain, keys))
        self._codes = {key: code for code, key in plain if counts[key] == 1}

    def code(self, key: str, otherwise: int) -> int:
        return self._codes.get(self._plain(key), otherwise)

    def _plain(self, key: str) -> str:
        return self._words.get(key) or ((key.lstrip("0") or "0") if key.isdecimal() else key)


def label_order(label: str) -> tuple[float, str]:
    """Sorts numbers by their value, and words after them."""
    key = label_key(label)
    return float(key) if _DECIMAL.fullmatch(key) else math.inf, key


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN or blank text."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, Real) and bool(value != value))
