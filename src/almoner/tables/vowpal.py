"""Vowpal Wabbit's text logs: one decision a line, or one action a line (adf)."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, groupby, islice
from typing import NamedTuple, TextIO

from almoner.errors import InputError
from almoner.tables.actions import Names, action_name, rank_sources
from almoner.tables.header import Wanted
from almoner.tables.records import Record, decision, feature_column, other_kind, table_of
from almoner.tables.table import Table

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_VALUE = re.compile(rf"{_NUMBER}|[+-]?(?i:nan|inf)")
_LABEL = re.compile(rf"([^\s:|,;]+):({_NUMBER}):({_NUMBER})")
_OTHER_KIND = re.compile(r"\s*(ccb|slates|ca) +(shared|action|slot|\S+:\S+:\S+)[^|]*\|")
_FIRST_LINE = re.compile(rf"\s*(shared|([^\s:|,;]+ +)*{_LABEL.pattern})\s+([^\s|]+\s*)*\|")
_SEARCHED_LINES = 5_000
# Where an action's name may come from, beside any one feature's number. No feature has a space.
_TRUSTED = _WORDS, _TAG, _OWN, _FLAGS = "its words", "its tag", "its own features", "its flags"

Line = tuple[int, str]


class _Feature(NamedTuple):
    """`value` is a level, a number, or None for a bare word, which counts as `scale`."""

    prefix: str
    title: str
    value: str | float | None
    scale: float


def looks_like_vowpal(lines: Sequence[str]) -> bool:
    known = any(_FIRST_LINE.match(line) or _OTHER_KIND.match(line) for line in lines if "|" in line)
    return known and all("|" in line for line in lines[:2])


def read_vowpal(name: str, file: TextIO, wanted: Wanted) -> Table:
    first = list(islice(file, _SEARCHED_LINES))
    namer = _Namer(first) if _is_multiline(first) else None
    file.seek(0)
    numeric: set[str] = set()
    records = (
        _decision(name, example, namer, numeric)
        for block in _blocks(file)
        for example in (([line] for line in block) if namer is None else [list(block)])
    )
    # The format is sparse: a numeric feature that a line leaves out is zero, not missing.
    return table_of(name, records, wanted, zero_if_absent=numeric)


def _blocks(lines: Iterable[str]) -> Iterator[Iterator[Line]]:
    """The numbered lines, in runs between blank lines."""
    runs = groupby(enumerate(lines, 1), key=lambda line: bool(line[1].strip()))
    return (block for filled, block in runs if filled)


def _is_shared(text: str) -> bool:
    return text.partition("|")[0].split()[:1] == ["shared"]


def _is_multiline(lines: list[str]) -> bool:
    if any(map(_is_shared, lines)):
        return True
    blocks = [[bool(_head(text)[0]) for _, text in block] for block in _blocks(lines)]
    return all(sum(block) <= 1 for block in blocks) and any(len(block) > 1 for block in blocks)


def _head(text: str) -> tuple[list[str], str]:
    """The labels before the first bar, and the tag: a last word that touches it or has a '."""
    head = text.partition("|")[0]
    words, tag = head.split(), ""
    if words and (words[-1][0] == "'" or head[-1].strip()):
        tag = words.pop()
    return [word for word in words if ":" in word], tag.removeprefix("'")


def _decision(
    name: str, example: list[Line], namer: "_Namer | None", numeric: set[str]
) -> tuple[int, Record]:
    """One example's record and the line of its label. `namer` is None for one line each."""
    shared: list[_Feature] = []
    actions: list[str] = []
    place, arm, cost, probability = example[0][0], None, None, None
    for row, text in example:
        if kind := _OTHER_KIND.match(text):
            raise other_kind(name, row, kind[1])
        labels = list(map(_LABEL.fullmatch, _head(text)[0]))
        # A label that touches the bar would pass for a tag.
        if "|" not in text or not all(labels) or _LABEL.fullmatch(text.partition("|")[0]):
            raise InputError(
                f"{name}, row {row}: not a bandit example; "
                "write it as action:cost:probability | features, with a space before the bar"
            )
        if _is_shared(text) or namer is None:
            shared += _features(text)
        else:
            actions.append(text)
        for label in filter(None, labels):
            if arm is not None:
                raise InputError(
                    f"{name}, row {row}: a second label in one example; "
                    "label only the chosen action, and put a blank line between examples"
                )
            place, (arm, cost, probability) = row, label.groups()
            chosen = len(actions) - 1
    if namer is not None and arm is not None:
        arm = namer.name(actions, chosen)
    return place, decision(arm, cost, probability, _cells(shared, numeric))


def _features(text: str) -> Iterator[_Feature]:
    """A namespace's number scales its features, and those with no name are numbered from 0."""
    for section in text.split("|")[1:]:
        words, prefix, scale, unnamed = section.split(), "", 1.0, count()
        if section[:1].strip():
            space, _, weight = words.pop(0).partition(":")
            prefix, scale = f"{space}.", float(weight) if _VALUE.fullmatch(weight) else 1.0
        for word in words:
            title, colon, value = word.partition(":")
            if not colon:
                title, equals, value = word.partition("=")
                yield _Feature(prefix, title, value if equals else None, scale)
            else:
                read = float(value) if _VALUE.fullmatch(value) else value
                yield _Feature(prefix, title or str(next(unnamed)), read, scale)


def _cells(features: Iterable[_Feature], numeric: set[str]) -> Record:
    """A repeated feature's numbers add up, and its levels join. Adds the former to `numeric`."""
    sums: dict[str, float] = {}
    levels: dict[str, list[str]] = {}
    for prefix, title, value, scale in features:
        column = prefix + title
        if isinstance(value, str):
            levels.setdefault(column, []).append(value)
        else:
            sums[column] = sums.get(column, 0.0) + scale * (1.0 if value is None else value)
    for column, total in sums.items():
        numeric.add(feature_column(column))
        levels.setdefault(column, []).append(f"{total:.15g}")
    return {column: " ".join(sorted(values)) for column, values in levels.items()}


class _Namer:
    """Names actions in the way that suits the file's first lines."""

    def __init__(self, lines: list[str]) -> None:
        examples = [[text for _, text in block if not _is_shared(text)] for block in _blocks(lines)]
        self._common = frozenset(title for texts in examples for title in _common_titles(texts))
        self._sources = rank_sources(list(map(self._all_names, examples)), _TRUSTED)

    def name(self, actions: list[str], chosen: int) -> str:
        return action_name(self._all_names(actions), chosen, self._sources)

    def _all_names(self, actions: list[str]) -> list[Names]:
        return [_names(text, self._common) for text in actions]


def _common_titles(actions: list[str]) -> list[str]:
    """The features that several of these actions have, which measure them and do not name them."""
    counts = Counter(f.title for text in actions for f in _features(text) if f.value)
    return [title for title, times in counts.items() if times > 1]


@lru_cache(maxsize=4096)
def _names(text: str, common: frozenset[str]) -> Names:
    features = list(_features(text))
    words = [
        prefix + title if value is None else value
        for prefix, title, value, _ in features
        if not isinstance(value, float)
    ]
    numbers = [feature for feature in features if isinstance(feature.value, float)]
    return {
        _WORDS: " ".join(words),
        _TAG: _head(text)[1],
        _OWN: " ".join(f.title for f in numbers if f.value and f.title not in common),
        _FLAGS: " ".join(f.title for f in numbers if f.value == 1),
        **{prefix + title: f"{value:.15g}" for prefix, title, value, _ in numbers},
    }
