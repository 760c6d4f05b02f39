"""almoner frontier"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from almoner.cli.output import AsJson, print_json, print_lines, print_table, progress
from almoner.cli.targets import PAGE, check_target


def frontier(
    campaign: Path,
    log: Path,
    /,
    *more: Path,
    scales: Annotated[list[float] | None, Parameter(consume_multiple=True, negative=())] = None,
    target: float | None = None,
    seed: int | None = None,
    report: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """What more budget would buy, and what fairness costs, from an experiment or an export.

    Parameters
    ----------
    campaign
        The campaign file.
    log
        Past decisions, with their arms and outcomes.
    more
        Further logs to join to it, such as a live campaign's export.
    scales
        The multiples of each budget to try; by default, from 0 to 4.
    target
        Also find the budget that reaches this reward per decision, such as 0.35.
    seed
        By default, the campaign's.
    report
        Also write a self-contained HTML page here.
    """
    import almoner
    from almoner.campaign.file import read_spec
    from almoner.offline.estimate.frontier import SCALES
    from almoner.report import findings, offline_rows

    check_target(report, PAGE, campaign, log, *more)
    spec = read_spec(campaign)
    with progress("Tracing", len(spec.budgets) + len(spec.fairness)) as advance:
        result = almoner.frontier(
            spec, [log, *more], scales=scales or SCALES, target=target, seed=seed, progress=advance
        )
    if report:
        almoner.frontier_page(result).save(report)
    if as_json:
        print_json(result)
        return
    print_lines(*findings.frontier_answer(result), *result.warnings)
    for name in result.budgets:
        rows = offline_rows.budget_rows(result, name)
        print_table(f"Reward against {name}, with 95% intervals", rows)
    for index, rule in enumerate(result.campaign.fairness):
        title = f"{rule.budget} by {rule.by}"
        print_table(f"{title}, with the rule", offline_rows.group_rows(rule, result.rate))
        for lifted in result.fairness[index][-1:]:
            rows = offline_rows.group_rows(lifted.point.fairness[index], result.rate)
            print_table(f"{title}, with no rule", rows)
            rows = offline_rows.tolerance_rows(result, index)
            print_table(f"Reward against the tolerance on {title}", rows)
    print_lines(*findings.reading_notes(result.log))
