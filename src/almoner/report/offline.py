"""The pages of a replay and of a frontier."""

from typing import TYPE_CHECKING

from almoner.offline.estimate.estimators import Estimate
from almoner.offline.replay.tally import checkpoints
from almoner.plots.offline import plot_curves, plot_intervals, plot_paths, plot_shares
from almoner.report import findings
from almoner.report.page import Chart, Page, Section

if TYPE_CHECKING:
    from almoner.offline.estimate.frontier import Frontier
    from almoner.offline.groups import Rule
    from almoner.offline.replay.result import Replay

_UNEVEN_NEED = (
    "The rule evens out money, not help: where help costs more, equal spending treats fewer people."
)
_SAME_PEOPLE = (
    "The estimates hold for people like those in the log, and only if its arms were drawn at "
    "random with the stated probabilities and no feature was recorded after treatment."
)


def replay_page(result: "Replay") -> Page:
    """The report of a replay; `.save(path)` writes it."""
    own, rounds = result.policies["campaign"], checkpoints(result.horizon)
    rewards = {name: (of.reward, of.interval) for name, of in result.policies.items()}
    spending, parity = [], []
    for index, (name, total) in enumerate(result.budgets.items()):
        paths = {
            policy: [run[policy].spending[index] for run in result.runs]
            for policy in ("campaign", "random")
        }
        figure = plot_paths(rounds, paths, f"{name} spent", {"cap": [total]})
        spending.append(Chart(figure, f"Spend on {name}. Shading spans all runs."))
    for index, rule in enumerate(own.fairness):
        paths = {
            group: [run["campaign"].groups[index].gaps[row] for run in result.runs]
            for row, group in enumerate(rule.groups)
        }
        band = {"tolerance": [-rule.tolerance, rule.tolerance]}
        figure = plot_paths(rounds, paths, "spend per head, less overall", band)
        caption = (
            f"How far each group of {rule.by} is ahead in {rule.budget}. Shading spans all runs."
        )
        parity.append(Chart(figure, caption))
    method = (
        f"The campaign started knowing nothing and learned as it went, on {len(result.runs):,} "
        "shuffles of the log. A row counted only if the campaign chose the arm that the row was "
        "really given. Intervals allow for the luck of the log itself as well as of the shuffles."
    )
    reward_chart = Chart(
        plot_intervals(rewards, f"{result.reward_field} per decision"),
        "Mean reward, with 95% intervals. The lifts above compare policies on the same rows, so "
        "they can be clear where these bars overlap.",
    )
    sections = [
        Section(
            "Reward",
            ["“random” spends the same budget blindly; “fallback” gives everyone the first arm."],
            [reward_chart],
            {"Each policy": findings.policy_rows(result)},
        ),
        *[Section("Spend against its cap", charts=spending)] * bool(spending),
        *[Section("Parity against its band", charts=parity)] * bool(parity),
        _who_gets_what(own.arms, own.fairness),
        Section(
            "How this was worked out", [method, _SAME_PEOPLE, *findings.reading_notes(result.log)]
        ),
    ]
    answer = findings.replay_answer(result)
    return Page("What this campaign would have earned", answer, sections, result.log.warnings)


def frontier_page(result: "Frontier") -> Page:
    """The report of a frontier; `.save(path)` writes it."""
    own = result.campaign
    method = (
        "The log was split in five. Each part was scored with a policy fitted on the other four, "
        "by the doubly robust method, so no policy is judged on rows that it learned from. These "
        "are the results of a policy that has already learned; a replay also counts the cost of "
        "learning. Figures in brackets, and shading, are 95% intervals."
    )
    sections = [
        *(_budget_section(result, name) for name in result.budgets),
        *(_tolerance_section(result, index) for index in range(len(own.fairness))),
        _who_gets_what(own.arms, own.fairness),
        Section(
            "How this was worked out", [method, _SAME_PEOPLE, *findings.reading_notes(result.log)]
        ),
    ]
    answer = findings.frontier_answer(result)
    return Page("What money buys, and what fairness costs", answer, sections, result.warnings)


def _budget_section(result: "Frontier", name: str) -> Section:
    curve, own = result.budgets[name], result.campaign.budgets[name]
    totals, axis = [step.total for step in curve], f"budget for {name}"
    rewards = {
        "learned policy": [_pair(step.point.reward) for step in curve],
        "spent blindly": [_pair(step.point.random) for step in curve],
    }
    spending = {
        "spent": [_pair(step.point.spent[name]) for step in curve],
        "cap": [_pair(total) for total in totals],
    }
    charts = [
        Chart(
            plot_curves(totals, rewards, (axis, f"{result.reward_field} per decision"), own),
            f"Reward against the budget for {result.horizon:,} decisions.",
        ),
        Chart(
            plot_curves(totals, spending, (axis, name), own),
            "Expected spend against its cap. Money is left over once nobody else seems to gain.",
        ),
    ]
    caption = (
        "Each budget; the worth of a unit is how much it improves the total, up to the next row"
    )
    return Section(
        f"What more {name} buys", (), charts, {caption: findings.budget_rows(name, curve)}
    )


def _tolerance_section(result: "Frontier", index: int) -> Section:
    rule, steps = result.campaign.fairness[index], result.fairness[index]
    lifted = steps[-1].point.fairness[index]
    # With no rule, the tolerance in effect is the gap that the policy leaves.
    tolerances = [step.tolerance for step in steps[:-1]]
    tolerances.append(max(lifted.gap, *tolerances))
    rewards = {"learned policy": [_pair(step.point.reward) for step in steps]}
    costs = {"reward given up": [_pair(step.cost) for step in steps]}
    spending = {
        group: [_pair(step.point.fairness[index].groups[group].spend) for step in steps]
        for group in rule.groups
    }
    across, earned = f"tolerance, in {rule.budget} per head", f"{result.reward_field} per decision"
    charts = [
        Chart(plot_curves(tolerances, curves, (across, up), rule.tolerance), caption)
        for curves, up, caption in [
            (rewards, earned, "Reward against the tolerance. The last point has no rule."),
            (costs, earned, "The price of fairness: the reward given up, on the same rows."),
            (spending, "spend per head", "Each group's spend as the band widens."),
        ]
    ]
    tables = {
        "Each tolerance": findings.tolerance_rows(index, steps),
        "Each group, with no rule": findings.group_rows(lifted),
    }
    return Section(
        f"The price of spending {rule.budget} evenly across {rule.by}", (), charts, tables
    )


def _who_gets_what(arms: dict[str, float], rules: "list[Rule]") -> Section:
    charts = [
        Chart(
            plot_shares({name: group.arms for name, group in rule.groups.items()}),
            f"The arms given to each group of {rule.by}.",
        )
        for rule in rules
    ] or [Chart(plot_shares({"everyone": arms}), "The arms given.")]
    tables = {f"{rule.budget} by {rule.by}": findings.group_rows(rule) for rule in rules}
    tables["Everyone"] = [{"arm": arm, "share": f"{share:.1%}"} for arm, share in arms.items()]
    return Section("Who gets what", [_UNEVEN_NEED] * bool(rules), charts, tables)


def _pair(value: Estimate | float) -> tuple[float, tuple[float, float]]:
    return (value.value, value.interval) if isinstance(value, Estimate) else (value, (value, value))
