"""almoner evaluate"""

from pathlib import Path
from typing import Any

from almoner.cli.output import AsJson, print_json, print_lines, print_table
from almoner.errors import InputError


def evaluate(
    campaign: Path,
    log: Path,
    /,
    *,
    arm: str | None = None,
    column: str | None = None,
    seed: int | None = None,
    as_json: AsJson = False,
) -> None:
    """Estimate a policy's reward and spend from a log: by default, the best that it can teach.

    Parameters
    ----------
    campaign
        The campaign file.
    log
        Past decisions, with their arms, probabilities and outcomes.
    arm
        Estimate the policy that gives everyone this arm.
    column
        Estimate the policy whose arm for each row is in this column of the log.
    seed
        By default, the campaign's.
    """
    import almoner
    from almoner.campaign.file import read_spec
    from almoner.offline.logs.reader import check_arms
    from almoner.report import findings
    from almoner.tables.read import read_table

    if arm is not None and column is not None:
        raise InputError("--arm and --column each name a policy; give one of them")
    spec = read_spec(campaign)
    policy: Any = arm
    if column is not None:
        table, names = read_table(log, [column]), list(spec.arms)
        check_arms(table, column, names, table.codes(column, names))
        policy = table.texts(column)
    result = almoner.evaluate(spec, log, policy, seed=seed)
    if as_json:
        print_json(result)
        return
    print_table("Per decision, with 95% intervals", findings.evaluation_rows(result))
    size = f"The effective sample size is {result.reward.effective_rows:,.0f}."
    print_lines(size, *findings.reading_notes(result.log), *result.warnings)
