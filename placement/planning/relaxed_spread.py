"""Lets a binding with `relaxSpreadOnFailure` leave a dead cluster though too few groups remain for its `minGroups`."""

import dataclasses
from bisect import bisect_left
from collections.abc import Mapping, Set
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.planning.situation import Situation


class Relaxed(NamedTuple):
    """The request and the decision to go on with. The request has the lowered minimums, if there are any."""

    request: Request
    decision: Decision


def relaxing_spread(situation: Situation, request: Request, strict: Decision, forced: Set[str]) -> Relaxed:
    """Lower each `minGroups` no further than it takes. `strict` is the decision under all of them in full.

    Only a failure lowers one. Once lowered, it is raised again by the first decision that can meet more.
    """
    binding = request.state.binding
    asked = {each.domain: each.min_groups for each in binding.spec.rules.spread_constraints if each.min_groups > 1}
    lost = {name for name in binding.spec.held if name in forced or name not in situation.fleet.slots}
    is_on_a_lost_cluster = not lost.isdisjoint(strict.targets)
    earlier = binding.status.extensions.relaxed_spread
    if is_on_a_lost_cluster:
        fewest = dict.fromkeys(asked, 1)
    elif earlier and not strict.placed:
        fewest = {domain: min(groups, earlier.get(domain, groups)) for domain, groups in asked.items()}
    else:
        return Relaxed(request, strict)

    loosest = _decided(situation, request, fewest)
    is_any_better = not strict.placed or len(lost & loosest.targets.keys()) < len(lost & strict.targets.keys())
    if not (asked and loosest.placed and is_any_better):
        return Relaxed(request, strict)
    for domain, groups in asked.items():
        fewest[domain] = _most_groups(situation, request, fewest, domain, groups, loosest)

    lowered = {domain: groups for domain, groups in fewest.items() if groups < asked[domain]}
    decision = _decided(situation, request, lowered)
    waits_for = decision.waits_for or strict.waits_for or "eligibility"
    return Relaxed(
        dataclasses.replace(request, fewest_groups=lowered), dataclasses.replace(decision, waits_for=waits_for)
    )


def _most_groups(
    situation: Situation, request: Request, fewest: Mapping[str, int], domain: str, asked: int, loosest: Decision
) -> int:
    """The highest minimum for one domain that still does as well as the loosest decision."""

    def is_too_many(groups: int) -> bool:
        decision = _decided(situation, request, {**fewest, domain: groups})
        return not (decision.placed and decision.blocked.keys() <= loosest.blocked.keys())

    return bisect_left(range(asked + 1), True, lo=fewest[domain] + 1, key=is_too_many) - 1


def _decided(situation: Situation, request: Request, fewest: Mapping[str, int]) -> Decision:
    return situation.engine.decide(situation.fleet, dataclasses.replace(request, fewest_groups=dict(fewest)))
