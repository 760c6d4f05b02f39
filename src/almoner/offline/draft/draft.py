"""A first campaign file, drafted from a table."""

import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from almoner.campaign.file.node import as_key, suggest
from almoner.campaign.file.reader import MAX_ARMS, MAX_ENCODED_FEATURES, MAX_GROUPS, read_spec
from almoner.campaign.file.spec import Feature
from almoner.errors import InputError
from almoner.offline.draft.columns import (
    Column,
    describe,
    differs_by_arm,
    gives_away,
    labels_of,
    reward_range,
)
from almoner.offline.estimate.estimators import Ints
from almoner.offline.logs.reader import supported_horizon
from almoner.tables.labels import label_key
from almoner.tables.read import read_table
from almoner.tables.table import Table

AFTER_TREATMENT = (
    "Columns recorded after treatment must not be features: they leak the outcome, so a replay",
    "promises what a live campaign cannot do. Delete any that was not known before the decision.",
)
_USUAL_NAMES = {
    "arm": ("arm", "treatment", "action", "item_id"),
    "reward": ("reward", "outcome", "click"),
    "probability": ("probability", "propensity", "propensity_score"),
}
_EXPORTED = re.compile(
    r"holdout|status|round|decided_at|settings_version|probability_of_.*|.*_(spent|held)"
)
_DOING_NOTHING = re.compile(r"(no|n|none|nothing|control|placebo|baseline|false|0)(\b(?!\.)|_)")


def draft(
    data: Any,
    *,
    arm: str | None = None,
    reward: str | None = None,
    group: str | None = None,
    probability: str | None = None,
    fallback: str | None = None,
    features: Sequence[str] | None = None,
    randomised: bool = False,
) -> str:
    """The text of a commented campaign file, whose costs and budget are placeholders.

    The options name columns, but for `fallback`, an arm. `randomised` states that arms were drawn
    at random alike for everyone, so that their shares of the rows are their probabilities.
    """
    table = read_table(data)
    if not len(table):
        raise InputError(f"{table.name}: there are no rows below the header; export the data again")
    drafter = _Drafter(table, arm, reward, probability, group, fallback)
    feature_lines = list(drafter.features(features))  # This also finds the id.
    sections = [
        drafter.top(),
        drafter.reward_section(),
        feature_lines,
        drafter.arms_section(),
        drafter.fairness(),
        drafter.log(randomised),
    ]
    text = "\n\n".join("\n".join(map(_escaped, lines)) for lines in sections) + "\n"
    read_spec(tomllib.loads(text))
    return text


class _Drafter:
    def __init__(
        self,
        table: Table,
        arm: str | None,
        reward: str | None,
        probability: str | None,
        group: str | None,
        fallback: str | None,
    ) -> None:
        self.table, self.group, self.id = table, group, ""
        self.arm, self.reward = self._find("arm", arm), self._find("reward", reward)
        self.probability = self._find("probability", probability)
        roles = [label_key(n) for n in (self.arm, self.reward, self.probability, group) if n]
        if len(set(roles)) < len(roles):
            raise InputError("the arm, reward, probability and group need a column each")
        self.rewards = table.numbers(self.reward) if self.reward else np.zeros(len(table))
        self.usable = ~np.isnan(self.rewards)
        self.binary = bool(np.isin(self.rewards[self.usable], (0, 1)).all())
        self.names, self.arms = ["nothing", "help"], np.zeros(len(table), np.int64)
        if self.arm:
            self.names, self.arms = self._labels(self.arm, MAX_ARMS)
        self.groups = self._labels(group, MAX_GROUPS) if group else None
        self.usable &= (self.arms >= 0) & (self.groups[1] >= 0 if self.groups else True)
        if not self.usable.any():
            raise InputError(f"{table.name}: no row has an arm, a reward and a group; check those")
        self.shares = np.bincount(self.arms[self.usable], minlength=len(self.names))
        self.shares = self.shares / self.usable.sum()
        self.fallback = self._fallback(fallback)
        self.replayable = self._replayable() if self.arm else 0
        self.horizon = self.replayable or len(table)

    def top(self) -> list[str]:
        why = "about the most that this log can replay" if self.replayable else "one for each row"
        if self.arm and not self.replayable:
            why += ", as the log is too short to replay"
        return [
            f"# Drafted from {self.table.name!r}. Check every line marked EDIT.",
            f"horizon = {self.horizon}  # EDIT: decisions expected; this is {why}",
            "seed = 0",
            *[f"id = {_text(self.id)}"] * bool(self.id),
        ]

    def features(self, wanted: Sequence[str] | None) -> Iterator[str]:
        table, room = self.table, MAX_ENCODED_FEATURES
        taken = [self.arm, self.reward, self.probability]
        if table.has("decided_at"):
            taken += [name for name in table.columns if _EXPORTED.fullmatch(name)]
        yield from (f"# {line}" for line in AFTER_TREATMENT)
        yield "[features]"
        for name in dict.fromkeys(table.columns if wanted is None else wanted):
            if label_key(name) in {label_key(role) for role in taken if role}:
                continue
            if not table.has(name):
                raise InputError(
                    f"{table.name}: no column {name!r}; {suggest(name, table.columns)}"
                )
            column, bins = describe(table, name)
            if self.groups and label_key(name) == label_key(self.group):
                column, bins = Column(levels=self.groups[0]), self.groups[1] + 2
            if column.reason:
                self.id = self.id or (name if column.identifies else "")
                yield f"# Left out {name!r}: {column.reason}"
                continue
            kind = "range" if column.range else "levels"
            values = map(_number, column.range) if column.range else map(_text, column.levels)
            line = f"{as_key(name)} = {{ {kind} = [{', '.join(values)}] }}"
            if column.size:
                line = f"{as_key(name)} = {{ size = {column.size} }}"
            size = Feature(levels=tuple(column.levels), size=column.size).width
            doubt = self._doubt(bins)
            if size > room:
                yield f"# {line}  # past the limit of {MAX_ENCODED_FEATURES} encoded features"
            elif doubt and wanted is None:
                yield f"# {line}  # {doubt}"
            else:
                room -= size
                yield line + (f"  # EDIT: {doubt}" if doubt else "")

    def reward_section(self) -> list[str]:
        field = _text(self.reward) if self.reward else '"reward"  # EDIT, or pass --reward COLUMN'
        lines = ['[reward]  # more is better; if less is, add better = "lower"', f"field = {field}"]
        if self.binary:
            return [*lines, 'kind = "binary"']
        usual = ", ".join(map(_number, reward_range(self.rewards[self.usable])))
        return [*lines, 'kind = "number"', f"range = [{usual}]"]

    def arms_section(self) -> list[str]:
        lines = [
            "[budgets]",
            f"cash = {math.ceil(self.horizon / 4)}  # EDIT: the total for the whole horizon",
            "",
            *["# EDIT: name the arms, or pass --arm COLUMN."] * (not self.arm),
            "# The first arm is the fallback, and is usually free. A cost may also be",
            '# { field = "COLUMN" }, { amount = 1, paid = "on_success" } or { max = 1 }.',
            f"[arms.{as_key(self.fallback)}]  # EDIT if this is not the fallback",
        ]
        for name in self.names:
            if name != self.fallback:
                lines += [f"[arms.{as_key(name)}]", "cost.cash = 1  # EDIT"]
        return lines + (_strays(self.names, self.arms) if self.arm else [])

    def fairness(self) -> list[str]:
        if not self.groups or not self.group:
            return ["# To spend evenly across groups, add a [[fairness]] rule, or pass --group."]
        names, codes = self.groups
        return [
            "# Spend per head in each group stays within `tolerance` of spend per head overall.",
            "[[fairness]]",
            'budget = "cash"',
            f"by = {_text(self.group)}",
            f"shares = {_table(names, np.bincount(codes[codes >= 0]) / (codes >= 0).sum())}",
            "# tolerance = 0.05  # by default, the dearest cost over the root of the horizon",
            *_strays(names, codes),
        ]

    def log(self, randomised: bool) -> list[str]:
        if not self.arm:
            return ["# To replay a past experiment, add a [log] table, or pass --arm."]
        lines = ["[log]", f"arm = {_text(self.arm)}"]
        if self.probability:
            return [*lines, f"probability = {_text(self.probability)}"]
        shares = _table(self.names, np.maximum(self.shares, 1e-6))
        if randomised:
            return [*lines, f"probability = {shares}  # each arm's share of the rows"]
        return [
            *lines,
            "# EDIT: replay needs the chance with which each arm was given. Below are their shares",
            "# of the rows. Remove the # only if arms were drawn at random, alike for everyone.",
            f"# probability = {shares}",
        ]

    def _find(self, role: str, given: str | None) -> str | None:
        return given or next(filter(self.table.has, _USUAL_NAMES[role]), None)

    def _labels(self, column: str, most: int) -> tuple[list[str], Ints]:
        names, codes = labels_of(self.table, column)
        if not 2 <= len(names) <= most:
            raise InputError(
                f"{self.table.name}, {column}: needs from 2 to {most:,} different values, and has "
                f"{len(names):,}; name another column{', or bin this one' * (len(names) > 1)}"
            )
        return names, codes

    def _fallback(self, given: str | None) -> str:
        by_key = {label_key(name): name for name in self.names}
        if given is None:
            return by_key[next(filter(_DOING_NOTHING.match, by_key), next(iter(by_key)))]
        if label_key(given) not in by_key:
            raise InputError(f"fallback: {given!r} is not an arm; {suggest(given, self.names)}")
        return by_key[label_key(given)]

    def _replayable(self) -> int:
        rows, least = int(self.usable.sum()), self.shares.min()
        if self.probability:
            chances = self.table.numbers(self.probability)[self.usable]
            least = np.min(chances[chances > 0], initial=1.0)
        horizon = supported_horizon(rows, least)
        return int(horizon - horizon % 10 ** max(len(str(horizon)) - 2, 0))

    def _doubt(self, bins: Ints) -> str | None:
        # With a column of probabilities, the arm may rightly depend on the features.
        if self.arm and not self.probability and differs_by_arm(bins, self.arms):
            return "differs between arms: recorded after treatment, or an uneven draw?"
        outcomes = np.where(self.usable, self.rewards, -1).astype(np.int64) if self.binary else None
        if outcomes is not None and gives_away(bins, outcomes):
            return "gives the reward away: recorded after treatment?"
        return None


def _strays(names: list[str], codes: Ints) -> list[str]:
    """One mistyped arm would shorten every replay, and one mistyped group widen the tolerance."""
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    return [
        f"# EDIT: {name!r} is in only {count} of the rows. If it is a slip, mend the data."
        for name, count in zip(names, counts, strict=True)
        if count < min(5, counts.max() / 20)
    ]


def _text(value: str) -> str:
    return msgspec.json.encode(value).decode()


def _escaped(line: str) -> str:
    """With TOML's escape for each character that could end a comment or act on a terminal."""
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in line)


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _table(names: Iterable[str], shares: Iterable[float]) -> str:
    pairs = (f"{as_key(name)} = {share:.4g}" for name, share in zip(names, shares, strict=True))
    return f"{{ {', '.join(pairs)} }}"
