"""An account of a model's policy for some people: the rules, and all that is said of them."""

import numpy as np

from almoner.campaign.state import State
from almoner.compiled import Flags, Floats
from almoner.offline.estimate.estimators import Estimate
from almoner.offline.openings import open_arms, or_fallback
from almoner.offline.segments.conditions import Condition
from almoner.offline.segments.distil import Distilled, distil
from almoner.offline.segments.fields import cut_fields
from almoner.offline.segments.judge import Judge
from almoner.offline.segments.neglect import neglected_groups, neglected_rules
from almoner.offline.segments.result import PassedOver, Segment, Segments
from almoner.offline.segments.terms import Allowance, forecast

_LIMITS = (
    "These rules show whom the campaign prefers. Its limits turn some of those away, and serve "
    "others, which the rules do not show."
)


class Account:
    """The rules follow the model of `chooser`. They are compared with the policy of `full`."""

    def __init__(
        self, people: Floats, allowance: Allowance, chooser: State, full: State, judge: Judge | None
    ) -> None:
        self.spec, self.judge, self.same = chooser.spec, judge, full is chooser
        self.allowance, self.met = allowance, open_arms(chooser, people)[:, chooser.encoder.offered]
        self.fields = cut_fields(chooser.records.decode(people))
        # Forecasts have a column for each arm that is on offer. This gives them one for every arm.
        self.widen = np.eye(chooser.shape.n_arms)[chooser.encoder.offered]
        self.chosen = forecast(chooser, people, allowance)
        self.full = self.chosen if self.same else forecast(full, people, allowance)

    def run(self, most: int, seed: int, warnings: list[str]) -> Segments:
        random = np.random.default_rng([seed, 2])
        spec, full, judge = self.spec, self.full, self.judge
        horizon, totals, _ = self.allowance
        found = distil(self.fields, self.chosen, most, random)
        rules = [self._segment(found, index) for index in range(len(found.mixes))]
        policies = {"rules": found.mixes[found.members], "full": full.policy(random)}
        treated = {name: (p * self.met)[:, 1:].sum(axis=1) for name, p in policies.items()}
        neglected = neglected_groups(self.fields, treated)
        neglected += neglected_rules([rule.who for rule in rules], found.members, treated)
        lottery = self.chosen.lottery.mixes[0]
        rivals = {"fallback": np.eye(len(lottery))[0], "lottery": lottery}
        # A live campaign's own policy has learned from the judged rows.
        rivals |= {"full": policies["full"]} if self.same else {}
        lifts = {name: self._lift(policies["rules"], rival) for name, rival in rivals.items()}
        gained = np.mean(np.sum(policies["rules"] * full.gains, axis=1)) - full.lottery.gain
        return Segments(
            rules,
            min(float(gained / full.headroom), 1.0) if full.headroom else None,
            {name: lift for name, lift in lifts.items() if lift is not None},
            neglected,
            self._arms(lottery),
            {b: horizon * sum(r.share * r.spend[b] for r in rules) for b in spec.budgets},
            totals,
            horizon,
            list(spec.arms),
            {
                name: arm.only_if
                for name, arm in spec.arms.items()
                if arm.only_if and not arm.retired
            },
            spec.reward.field,
            spec.is_rate,
            spec.reward.better,
            len(judge.rows) if judge else 0,
            judge.log.reading if judge else None,
            warnings + self._caveats(found),
            judge.split if judge else None,
        )

    def _caveats(self, found: Distilled) -> list[str]:
        caveats, constraints = [_LIMITS] * bool(self.spec.limits), self.chosen.constraints
        for index, rule in enumerate(self.chosen.parity):
            if (gap := found.used[constraints.span(index)].max()) > 1.001 * rule.tolerance:
                budget = list(self.spec.budgets)[rule.budget]
                caveats.append(
                    f"Among these people, one group's spend of “{budget}” per head is {gap:.2g} "
                    f"from the mean, where the tolerance is {rule.tolerance:.2g}. The group is too "
                    "small to tell that from chance."
                )
        return caveats

    def _segment(self, found: Distilled, index: int) -> Segment:
        inside, mix = found.members == index, found.mixes[index]
        box = found.boxes[index] if index < len(found.boxes) else {}
        conditions = [Condition.allowing(found.fields[i], box[i]) for i in sorted(box)]
        spend = mix @ self.chosen.costs[inside].mean(axis=0)  # Of the budgets, then of any limits.
        lift: Estimate | None = Estimate(0.0, (0.0, 0.0))
        passed_over = None
        if treated := float(mix[1:].sum()):
            # Only those who get more than the fallback make the lift, so their rows must suffice.
            lift = self._over_fallback(np.append(0.0, mix[1:] / treated), inside)
            lift = lift and lift.times(treated)
        elif len(mix) > 1:
            priced = self.chosen.priced(self.chosen.prices)[inside].mean(axis=0)
            nearest = np.eye(len(mix))[1 + priced[1:].argmax()]
            if forgone := self._over_fallback(nearest, inside):
                passed_over = PassedOver(next(iter(self._arms(nearest))), forgone)
        return Segment(
            " and ".join(map(str, conditions)) or ("everyone else" if index else "everyone"),
            conditions,
            float(inside.mean()),
            self._arms(mix),
            dict(zip(self.spec.budgets, spend.tolist(), strict=False)),
            lift,
            passed_over,
        )

    def _over_fallback(self, mix: Floats, among: Flags) -> Estimate | None:
        return self._lift(mix, np.eye(len(mix))[0], among)

    def _lift(self, policy: Floats, rival: Floats, among: Flags | None = None) -> Estimate | None:
        if self.judge is None:
            return None
        ours, theirs = (or_fallback(one, self.met) @ self.widen for one in (policy, rival))
        return self.judge.lift(ours, theirs, among)

    def _arms(self, mix: Floats) -> dict[str, float]:
        chances = zip(self.spec.arms, (mix @ self.widen).tolist(), strict=True)
        return {arm: chance for arm, chance in chances if chance}
