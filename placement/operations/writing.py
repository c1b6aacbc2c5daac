"""Operations that store and delete objects, all or nothing."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AfterValidator

from placement.model import kinds
from placement.model.base import DnsLabel, Name, check_dns_label, check_name
from placement.model.errors import InputError
from placement.model.meta import Key
from placement.model.objects import Object
from placement.operations.base import CheckedKey, Cost, GivenObject, Operation, Workplace
from placement.service import objects, sets
from placement.service.access import Caller
from placement.service.pruning import Pruning
from placement.service.sets import AppliedSet, SetRequest


def _checked_request(request: SetRequest) -> SetRequest:
    check_name(request.name)
    if request.scope:
        check_dns_label(request.scope)
    return request


CheckedSetRequest = Annotated[SetRequest, AfterValidator(_checked_request)]


def within_reach(request: SetRequest, caller: Caller) -> SetRequest:
    """The request, kept from the members of the set that the caller may not see."""
    return replace(request, within=caller.namespaces)


@dataclass(frozen=True)
class Apply(Operation[AppliedSet]):
    """With no set, nothing is pruned or left out."""

    cost, least_role = Cost.WRITES_MANY, "writer"
    objects: list[GivenObject]
    unsized: frozenset[Key] = frozenset()
    as_set: CheckedSetRequest | None = None
    dry_run: bool = False
    warnings_as_errors: bool = False

    def run(self, at: Workplace) -> AppliedSet:
        for each in self.objects:
            at.caller.require_write(kinds.named(each.kind), each.key.namespace)
        options = objects.ApplyOptions(self.unsized, self.dry_run, self.warnings_as_errors)
        if self.as_set is None:
            return AppliedSet(objects.apply_as(at.store, at.settings, self.objects, at.caller, options), Pruning(), 0)
        request = within_reach(self.as_set, at.caller)
        return sets.apply_as(at.store, at.settings, self.objects, at.caller, request, options, at.require_few_enough)


@dataclass(frozen=True)
class Delete(Operation[list[Object]]):
    cost, least_role = Cost.WRITES_MANY, "writer"
    objects: list[tuple[str, CheckedKey]]
    """Each one's kind and key."""
    force: bool = False
    dry_run: bool = False

    def run(self, at: Workplace) -> list[Object]:
        for kind, key in self.objects:
            if kind not in kinds.KINDS or kinds.KINDS[kind].namespaced != bool(key.namespace):
                raise InputError(f"{key} cannot be the name of a {kind[:80]}")
            at.caller.require_write(kinds.KINDS[kind], key.namespace)
        return objects.delete(at.store, self.objects, at.caller.actor, force=self.force, dry_run=self.dry_run)


@dataclass(frozen=True)
class DeleteSet(Operation[Pruning]):
    cost, least_role = Cost.WRITES_MANY, "writer"
    name: Name
    namespace: DnsLabel | None = None
    all_namespaces: bool = False
    dry_run: bool = False

    def run(self, at: Workplace) -> Pruning:
        if self.namespace:
            at.caller.require_read(self.namespace)
        return sets.delete(
            at.store,
            self.name,
            at.caller.actor,
            namespace=self.namespace,
            all_namespaces=self.all_namespaces,
            dry_run=self.dry_run,
            within=at.caller.namespaces,
            check_deleted=at.require_few_enough,
        )
