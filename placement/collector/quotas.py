"""Reads the ResourceQuotas that limit pods and claims."""

from placement.collector.nodes import read_amount
from placement.model.base import Document, as_word
from placement.model.inventory import Quota
from placement.model.quota_keys import counted_by_kubernetes
from placement.model.selectors import Requirement


def read_quota(document: Document) -> Quota:
    """Its `hard` is empty if it limits nothing that a workload's pods or claims are charged."""
    metadata, spec, status = document["metadata"], document.get("spec") or {}, document.get("status") or {}
    spent = status.get("used") or {}
    hard: dict[str, int] = {}
    used: dict[str, int] = {}
    for name, text in (spec.get("hard") or status.get("hard") or {}).items():
        resource = counted_by_kubernetes(name)
        if resource:
            limit, taken = read_amount(resource, text), read_amount(resource, spent.get(name, "0"))
            # One resource may be limited under two names, such as `cpu` and `requests.cpu`.
            if resource not in hard or limit - taken < hard[resource] - used[resource]:
                hard[resource], used[resource] = limit, taken
    return Quota(metadata["namespace"], metadata["name"], hard, used, _scopes(spec))


def _scopes(spec: Document) -> tuple[Requirement, ...]:
    """`scopes` and `scopeSelector` as one list, all of which must match."""
    plain = [{"scopeName": name, "operator": "Exists"} for name in spec.get("scopes") or ()]
    selected = (spec.get("scopeSelector") or {}).get("matchExpressions") or ()
    return tuple(_scope(each) for each in (*plain, *selected))


def _scope(test: Document) -> Requirement:
    values = tuple(as_word(value) for value in test.get("values") or ())
    return Requirement(key=test["scopeName"], operator=test["operator"], values=values)
