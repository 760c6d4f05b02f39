"""almoner apply"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.cli.output import AsJson, print_json, print_lines, tell
from almoner.cli.targets import check_new_store
from almoner.errors import NoCampaign

if TYPE_CHECKING:
    from almoner.campaign.campaign import Campaign
    from almoner.campaign.fairness import FairnessStatus
    from almoner.campaign.file.spec import Spec
    from almoner.campaign.status import Status


def apply(
    campaign: live.CampaignFile,
    /,
    *,
    store: live.Store,
    dry_run: Annotated[bool, Parameter(negative=(), help="Only show what would happen.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make a store for a campaign, or change its settings from now on.

    No other command does either.
    """
    from almoner.campaign.campaign import Campaign
    from almoner.campaign.file import read_spec
    from almoner.campaign.pace import remarks_on_dates
    from almoner.report.page import money

    spec, running, place = read_spec(campaign), _existing(store), _place(store)
    changed, warnings = list[str](), list[str]()
    if running is None:
        check_new_store(store)
        Campaign(spec, None if dry_run else store).close()
        budgets = ", ".join(
            f"{money(budget.total)} {name}{f' a {budget.every}' * bool(budget.every)}"
            for name, budget in spec.terms.items()
        )
        verb = "Would make" if dry_run else "Made"
        lines = [f"{verb} a new store, {place}, with {budgets or 'no budget'} to spend."]
    else:
        with running:
            changed, warnings = _change(running, spec, dry_run)
        verb = "Would change" if dry_run else "Changed"
        lines = [f"{verb} the settings in {place}:", *(f"  {line}" for line in changed)]
        if not changed:
            lines = [f"Nothing differs from the settings in {place}."]
    warnings += remarks_on_dates(spec, time.time())
    if as_json:
        done = {"store": place, "dry_run": dry_run, "created": running is None}
        print_json(done | {"budgets": spec.totals, "differences": changed, "warnings": warnings})
    else:
        print_lines(*lines)
    tell(*warnings)


def _existing(store: str) -> "Campaign | None":
    from almoner.campaign.campaign import Campaign

    try:
        return Campaign.open(store)
    except NoCampaign:
        return None


def _place(store: str) -> str:
    """A file's absolute path, or a server's address without its password."""
    from almoner.campaign.ledger.sql.database import open_database

    if "://" in store:
        return open_database(store, create=False).name
    return str(Path(store).expanduser().resolve())


def _change(running: "Campaign", spec: "Spec", dry_run: bool) -> tuple[list[str], list[str]]:
    """The differences, and warnings about them."""
    from almoner.campaign.campaign import Campaign

    if not (changed := running.apply(spec, dry_run=dry_run)):
        return [], []
    now = running.status()
    warnings = list(_past_caps(now, Campaign(spec).status() if dry_run else now))
    if now.decisions and any(line.startswith("id: ") for line in changed):
        warnings.append(
            "Changing `id` lets earlier people be paid again: they are known only by the ids that "
            "they had. Leave them out of later files, unless their ids stay the same."
        )
    return changed, warnings


def _past_caps(now: "Status", planned: "Status") -> Iterator[str]:
    """Where the money used `now` passes the `planned` caps."""
    from almoner.report.page import cell, money
    from almoner.report.status import left

    consequence = "Only arms that do not add to it stay open."
    for name, budget in now.budgets.items():
        used, total = budget.spent + budget.held, planned.budgets.get(name, budget).total
        if left(total, used) < 0:
            yield (
                f"These settings put the {name} budget past its cap: {money(used)} is spent or "
                f"held, of {money(total)}. {consequence}"
            )
    rules = {(rule.budget, rule.by): rule for rule in planned.fairness}
    for rule in now.fairness:
        new, name = rules.get((rule.budget, rule.by), rule), f"parity of {rule.budget} by {rule.by}"
        if now.budgets[rule.budget].every or not (now.horizon and planned.horizon):
            continue  # Its caps grow with each period's decisions.
        gap = rule.gap * now.horizon / planned.horizon
        tighter = new.tolerance * planned.horizon < rule.tolerance * now.horizon
        same_shares = _shares(rule) == _shares(new)
        if new.over_cap or (same_shares and left(new.tolerance, gap) < 0):
            yield (
                f"These settings put {name} past its cap: the gap, before holds, is {cell(gap)} "
                f"of {cell(new.tolerance)} allowed. {consequence}"
            )
        elif not same_shares or (tighter and now.budgets[rule.budget].held):
            # A status tells neither each group's holds nor the gap under other shares.
            yield f"These settings may put {name} past its cap; that shows once they are applied."


def _shares(rule: "FairnessStatus") -> dict[str, float]:
    return {name: group.declared_share for name, group in rule.groups.items()}
