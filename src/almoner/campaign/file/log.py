"""A campaign file's [log]: how to read past decisions."""

from collections.abc import Collection

from msgspec import Struct

from almoner.campaign.file.node import ABOVE_ZERO, COLUMN, ROUNDING, Node, suggest


class LogColumns(Struct, frozen=True, kw_only=True):
    """How to read past decisions. `probability` is a column, or one number per arm."""

    arm: str
    probability: str | dict[str, float] | None = None


def read_log_columns(node: Node, arms: Collection[str]) -> LogColumns:
    keys = node.fields(LogColumns, 'a table such as { arm = "treatment" }')
    arm, probability = keys["arm"].text(COLUMN), keys["probability"]
    if not probability.given:
        return LogColumns(arm=arm)
    wanted = "a column's name, or a table of one probability per arm"
    if not probability.is_table:
        return LogColumns(arm=arm, probability=probability.text(wanted))
    nodes = probability.table(wanted)
    for name, chance in nodes.items():
        if name not in arms:
            chance.refuse(f"not an arm; {suggest(name, arms)}")
    if not nodes:
        probability.expected(wanted)
    wanted = "a probability above 0 and at most 1"
    chances = {name: nodes[name].number(wanted, ABOVE_ZERO, 1) for name in arms if name in nodes}
    if (total := sum(chances.values())) > 1 + ROUNDING:
        probability.refuse(f"the sum is {total:g}; make it at most 1")
    return LogColumns(arm=arm, probability=chances)
