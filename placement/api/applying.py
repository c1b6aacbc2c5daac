"""What a server-side apply makes of an object. `ownership` has the rules on fields."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from placement.api import limits, ownership
from placement.api.patches import within_limits
from placement.api.queries import PatchQuery
from placement.api.status import ApiError
from placement.model.base import Document
from placement.model.errors import InputError, Problem
from placement.model.objects import Object


@dataclass(frozen=True, slots=True)
class Applied:
    """The fields that one manager wants. They need not make a whole object."""

    document: Document
    manager: str
    force: bool
    parse: Callable[[Any], Object]

    @classmethod
    def of(cls, document: Any, query: PatchQuery, parse: Callable[[Any], Object]) -> Self:
        manager = query.field_manager
        if not (0 < len(manager) <= limits.FIELD_MANAGER_CHARACTERS and manager.isprintable()):
            longest = limits.FIELD_MANAGER_CHARACTERS
            raise ApiError(400, f"fieldManager: server-side apply needs one, of up to {longest} printable characters")
        if not (isinstance(document, dict) and {"apiVersion", "kind"} <= document.keys()):
            raise ApiError(400, "the body must be an object with an apiVersion and a kind")
        given = {name: value for name, value in document.items() if value is not None}
        for part in ("metadata", "spec"):
            if not isinstance(given.get(part, {}), dict):
                raise InputError([Problem("must be a mapping", part)])
        if given.get("metadata", {}).get("managedFields"):
            raise ApiError(400, "metadata.managedFields: leave it out of what is applied")
        return cls(given, manager, query.force, parse)

    def as_new(self) -> Object:
        if self.document.get("metadata", {}).get("uid"):
            raise ApiError(409, "metadata.uid: that object no longer exists; leave the uid out to create it anew")
        nothing = {"apiVersion": self.document["apiVersion"], "metadata": {}}
        return self._owned(nothing, self.parse(self.document))

    def onto(self, old: Object) -> Object:
        live = old.document()
        return self._owned(live, self._with_the_rest(ownership.merged(live, self.document, self.manager)))

    def status_onto(self, old: Object) -> Object:
        return self._with_the_rest(old.document())

    def _with_the_rest(self, merged: Document) -> Object:
        """With what no manager owns: the status, which is replaced whole, and what has to match the stored object."""
        given = self.document.get("metadata", {})
        metadata = merged["metadata"] | {
            name: value for name, value in given.items() if value and name not in ownership.OWNABLE_METADATA
        }
        others = {name: value for name, value in self.document.items() if name not in ("metadata", "spec")}
        return self.parse(within_limits(merged | others | {"metadata": metadata}))

    def _owned(self, live: Document, new: Object) -> Object:
        paths = ownership.owned_fields(self.document).keys()
        return _with_entries(new, ownership.with_owner(live, new.document(), paths, self.manager, force=self.force))


def as_updated(old: Object, new: Object) -> Object:
    """For any other write. One that brings managedFields of its own is stored with those, as in Kubernetes."""
    recorded = old.metadata.managed_fields
    was_applied = any(entry.get("operation") == "Apply" for entry in recorded)
    if not was_applied or new.metadata.managed_fields not in ((), recorded):
        return new
    return _with_entries(new, ownership.after_update(old.document(), new.document()))


def _with_entries(new: Object, entries: list[Document]) -> Object:
    return new.replace(metadata=new.metadata.replace(managed_fields=tuple(entries)))  # type: ignore[arg-type]
