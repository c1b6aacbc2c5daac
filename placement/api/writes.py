"""Create, replace, patch and delete."""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from placement.api.access import Caller
from placement.api.bodies import Posted, name_in
from placement.api.context import Calling, PathKey, Services, Shared
from placement.api.kinds import Resource
from placement.api.patches import JSON_PATCH, MERGE_PATCH, patched
from placement.api.status import ApiError, invalid, reply
from placement.model.base import Document, Flag, Int64, Model, Word
from placement.model.errors import InputError, Problem
from placement.model.meta import Key
from placement.model.objects import Object, parse_object, validate
from placement.service import objects

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


class _DryRunOptions(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    dry_run: list[Literal["All"]] = Field([], description="Check and answer, but write nothing.")


class WriteOptions(_DryRunOptions):
    # kubectl leaves validation to a server only if it advertises this parameter.
    field_validation: str = Field("", description="Whatever this says, an unknown field is an error.")


class DeleteQuery(_DryRunOptions):
    grace_period_seconds: int | None = Field(None, description="0 deletes a cluster even if it holds targets.")


class Preconditions(Model):
    """What the object must still be."""

    uid: Word | None = None
    resource_version: Word | None = None


class DeleteOptions(Model):
    """A `gracePeriodSeconds` of 0 deletes a cluster even if it holds targets. Nothing has dependents."""

    kind: Word = ""
    api_version: Word = ""
    dry_run: tuple[Literal["All"], ...] = ()
    preconditions: Preconditions = Preconditions()
    grace_period_seconds: Int64 | None = None
    propagation_policy: Word = ""
    orphan_dependents: Flag = False


WriteQuery = Annotated[WriteOptions, Query()]


@dataclass(frozen=True, slots=True)
class Writes:
    """The writing routes of one kind, or of its `status` subresource."""

    resource: Resource
    status: bool = False

    def create(self, services: Shared, caller: Calling, key: PathKey, body: Posted, options: WriteQuery) -> Response:
        """Create an object."""
        caller.require_write(self.resource, key.namespace)
        document = _named(body.document())
        with self._validating(name_in(document)):
            new = self._parsed(document, key)
            caller.require_content(None, new)
            written = objects.create(
                services.store, services.settings, new, caller.actor, dry_run=bool(options.dry_run)
            )
        return reply(written.object.encode(), 201, written.warnings)

    def replace(self, services: Shared, caller: Calling, key: PathKey, body: Posted, options: WriteQuery) -> Response:
        """Replace an object. It must carry the resourceVersion that was read."""
        caller.require_write(self.resource, key.namespace)
        document = body.document()
        with self._validating(key.name):
            new = self._parsed(document, key)
            if not new.metadata.resource_version:
                raise InputError([Problem("must be specified for an update", "metadata.resourceVersion")])
            return self._update(services, caller, key, lambda _: new, options)

    def patch(self, services: Shared, caller: Calling, key: PathKey, body: Posted, options: WriteQuery) -> Response:
        """Change an object with a merge patch or a JSON patch."""
        caller.require_write(self.resource, key.namespace)
        patch = body.document(accepted=(MERGE_PATCH, JSON_PATCH))

        def change(old: Object) -> Object:
            return self._parsed(patched(old.document(), patch, body.media_type), key)

        with self._validating(key.name):
            return self._update(services, caller, key, change, options)

    def delete(
        self, services: Shared, caller: Calling, key: PathKey, body: Posted, query: Annotated[DeleteQuery, Query()]
    ) -> Response:
        """Delete an object."""
        caller.require_write(self.resource, key.namespace)
        options = validate(DeleteOptions, body.document()) if body.content.strip() else DeleteOptions()
        objects.delete(
            services.store,
            [(self.resource.kind, key)],
            caller.actor,
            force=0 in (options.grace_period_seconds, query.grace_period_seconds),
            # `kubectl delete --dry-run=server` says so in the body alone.
            dry_run=bool(options.dry_run or query.dry_run),
            resource_version=options.preconditions.resource_version,
            uid=options.preconditions.uid,
        )
        details = {"name": key.name, "group": self.resource.group, "kind": self.resource.plural}
        return reply({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details})

    def _update(
        self, services: Services, caller: Caller, key: Key, change: Callable[[Object], Object], options: WriteOptions
    ) -> Response:
        # Rights that depend on the stored object are checked under the write lock, where it cannot change.
        def permitted(old: Object) -> Object:
            new = change(old)
            caller.require_content(old, new)
            return new

        written = objects.update(
            services.store,
            services.settings,
            self.resource.kind,
            key,
            permitted,
            caller.actor,
            status=self.status,
            dry_run=bool(options.dry_run),
        )
        return reply(written.object.encode(), 200, written.warnings)

    def _parsed(self, document: Any, key: Key) -> Object:
        """The object, which must be the one that the path names: rights were checked against the path."""
        if isinstance(document, dict) and document.get("kind") not in (None, self.resource.kind):
            raise ApiError(400, f"kind: must be {self.resource.kind} on this path")
        new = parse_object(document, key.namespace)
        if new.key.namespace != key.namespace:
            raise ApiError(400, f'metadata.namespace is "{new.key.namespace}", but the path says "{key.namespace}"')
        if key.name and new.key.name != key.name:
            raise ApiError(400, f'metadata.name is "{new.key.name}", but the path says "{key.name}"')
        return new

    @contextlib.contextmanager
    def _validating(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise invalid(self.resource, name, error.problems) from None


def _named(document: Any) -> Any:
    """With a name made from `generateName`, if it has that and no name."""
    metadata: Document | None = document.get("metadata") if isinstance(document, dict) else None
    if isinstance(metadata, dict) and not metadata.get("name") and isinstance(metadata.get("generateName"), str):
        metadata["name"] = metadata["generateName"][:58] + "".join(secrets.choice(_NAME_LETTERS) for _ in range(5))
    return document
