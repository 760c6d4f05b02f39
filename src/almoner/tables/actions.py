"""Names for the actions of a bandit log that lists them anew, in any order, in each decision."""

from collections.abc import Mapping, Sequence

# What an action could be called, by where that name comes from, such as its tag or a feature.
Names = Mapping[str, str]


def rank_sources(examples: Sequence[Sequence[Names]], trusted: Sequence[str]) -> list[str]:
    """The sources that tell actions apart, those that do so most often and in fewest names first.

    One that is not `trusted` counts only if its names recur, and at more than one position.
    Otherwise it measures the action, or says no more than the position does.
    """
    told: dict[str, list[list[str]]] = {source: [] for source in trusted}
    for actions in examples:
        for source in actions[0] if actions else ():
            if names := _distinct(actions, source):
                told.setdefault(source, []).append(names)
    ranks = {}
    for source, lists in told.items():
        placed = {pair for names in lists for pair in enumerate(names)}
        count = len({name for _, name in placed})
        if source in trusted or (count < len(placed) and 2 * count <= sum(map(len, lists))):
            ranks[source] = -len(lists), source not in trusted, count
    return sorted(ranks, key=ranks.__getitem__)


def action_name(actions: Sequence[Names], chosen: int, sources: Sequence[str]) -> str:
    """By the first source that tells these actions apart, or else the position from 1."""
    for source in sources:
        if names := _distinct(actions, source):
            return names[chosen]
    return str(chosen + 1)


def _distinct(actions: Sequence[Names], source: str) -> list[str] | None:
    names = [action.get(source, "") for action in actions]
    return names if all(names) and len(set(names)) == len(names) else None
