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
    *,
    scales: Annotated[list[float] | None, Parameter(consume_multiple=True, negative=())] = None,
    seed: int | None = None,
    report: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """What more budget would buy, and what fairness costs, from a past experiment.

    Parameters
    ----------
    campaign
        The campaign file.
    log
        Past decisions, with their arms and outcomes.
    scales
        The multiples of each budget to try; by default, from 0 to 4.
    seed
        By default, the campaign's.
    report
        Also write a self-contained HTML page here.
    """
    import almoner
    from almoner.campaign.file import read_spec
    from almoner.offline.estimate.frontier import SCALES
    from almoner.report import findings

    check_target(report, PAGE, campaign, log)
    spec = read_spec(campaign)
    with progress("Tracing", len(spec.budgets) + len(spec.fairness)) as advance:
        result = almoner.frontier(spec, log, scales=scales or SCALES, seed=seed, progress=advance)
    if report:
        almoner.frontier_page(result).save(report)
    if as_json:
        print_json(result)
        return
    print_lines(*findings.frontier_answer(result), *result.warnings)
    for name, curve in result.budgets.items():
        print_table(f"Reward against {name}, with 95% intervals", findings.budget_rows(name, curve))
    for index, (rule, steps) in enumerate(
        zip(result.campaign.fairness, result.fairness, strict=True)
    ):
        title = f"{rule.budget} by {rule.by}"
        print_table(
            f"Reward against the tolerance on {title}", findings.tolerance_rows(index, steps)
        )
        print_table(f"{title}, with the rule", findings.group_rows(rule))
        print_table(f"{title}, with no rule", findings.group_rows(steps[-1].point.fairness[index]))
    print_lines(*findings.reading_notes(result.log))
