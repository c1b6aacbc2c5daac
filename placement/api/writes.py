"""The routes that create, replace, patch and delete an object of any kind."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Response

from placement.api.applying import Applied, as_updated
from placement.api.bodies import Body, RequestBody, metadata_in, name_in
from placement.api.discretion import discreet_document, discreet_json
from placement.api.injected import AppServices, CurrentCaller, PathKey, Services
from placement.api.ownership import APPLY_PATCH
from placement.api.patches import JSON_PATCH, MERGE_PATCH, patched
from placement.api.queries import DeleteCollectionQuery, DeleteOptions, DeleteQuery, PatchQuery, WriteQuery
from placement.api.replies import reply
from placement.api.status import ApiError, invalid_object
from placement.model.base import Document
from placement.model.cautions import object_cautions
from placement.model.errors import AlreadyExistsError, InputError, NotFoundError, Problem
from placement.model.kinds import StoredKind
from placement.model.meta import Key
from placement.model.objects import Object, format_path, parse_object, validate
from placement.service import objects
from placement.service.access import Caller

# A generated name fits a DNS label, and its random part has no vowels, so that it spells no word.
_LONGEST_PREFIX = 58
_SUFFIX_LENGTH = 5
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"

_WriteQuery = Annotated[WriteQuery, Query()]
_PatchQuery = Annotated[PatchQuery, Query()]
_DeleteQuery = Annotated[DeleteQuery, Query()]
_CollectionQuery = Annotated[DeleteCollectionQuery, Query()]


@dataclass(frozen=True, slots=True)
class WriteRoutes:
    """The writing routes of one kind. With `status_only`, they are those of its `status` subresource."""

    kind: StoredKind
    status_only: bool = False

    def create(
        self, services: AppServices, caller: CurrentCaller, key: PathKey, body: RequestBody, query: _WriteQuery
    ) -> Response:
        """Create an object."""
        caller.require_write(self.kind, key.namespace)
        document = _with_generated_name(body.document())
        with self._problems_as_422(name_in(document)):
            return _create(services, caller, self._parse(document, key), query)

    def replace(
        self, services: AppServices, caller: CurrentCaller, key: PathKey, body: RequestBody, query: _WriteQuery
    ) -> Response:
        """Replace an object. It must carry the resourceVersion that was read."""
        caller.require_write(self.kind, key.namespace)
        document = body.document()
        with self._problems_as_422(key.name):
            new = self._parse(document, key)
            if not new.metadata.resource_version:
                raise InputError([Problem("must be specified for an update", "metadata.resourceVersion")])
            return self._update(services, caller, key, query, edit=lambda old: as_updated(old, new), is_patch=False)

    def patch(
        self, services: AppServices, caller: CurrentCaller, key: PathKey, body: RequestBody, query: _PatchQuery
    ) -> Response:
        """Change an object with a merge patch or a JSON patch, or apply it."""
        caller.require_write(self.kind, key.namespace)
        patch = body.document(accepted=(MERGE_PATCH, JSON_PATCH, APPLY_PATCH))

        def apply_patch(old: Object) -> Object:
            seen = discreet_document(old.document(), caller.namespaces)  # A patch can copy, and test.
            return as_updated(old, self._parse(patched(seen, patch, body.media_type), key))

        with self._problems_as_422(key.name):
            if body.media_type == APPLY_PATCH:
                return self._apply(services, caller, key, query, patch)
            return self._update(services, caller, key, query, edit=apply_patch, is_patch=True)

    def delete(
        self, services: AppServices, caller: CurrentCaller, key: PathKey, body: RequestBody, query: _DeleteQuery
    ) -> Response:
        """Delete an object."""
        caller.require_write(self.kind, key.namespace)
        options = _delete_options(body, query)
        objects.delete(
            services.store,
            [(self.kind.name, key)],
            caller.actor,
            force=options.grace_period_seconds == 0,
            dry_run=bool(options.dry_run),
            resource_version=options.preconditions.resource_version,
            uid=options.preconditions.uid,
        )
        return self._deleted({"name": key.name})

    def delete_collection(
        self, services: AppServices, caller: CurrentCaller, key: PathKey, body: RequestBody, query: _CollectionQuery
    ) -> Response:
        """Delete all the objects that the selectors leave, or none."""
        caller.require_write(self.kind, key.namespace)
        options, wanted = _delete_options(body, query), query.wanted(self.kind.name, key.namespace)
        if options.preconditions.uid or options.preconditions.resource_version:
            raise ApiError(400, "preconditions: they are about one object, and this path names a collection")
        force, dry_run = options.grace_period_seconds == 0, bool(options.dry_run)
        objects.delete_selected(services.store, wanted, caller.actor, force=force, dry_run=dry_run)
        return self._deleted({})

    def _deleted(self, details: Document) -> Response:
        details = details | {"group": self.kind.group, "kind": self.kind.plural}
        return reply({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details})

    def _apply(self, services: Services, caller: Caller, key: Key, query: PatchQuery, document: Any) -> Response:
        """Server-side apply. It creates an object that does not exist."""
        applied = Applied.of(document, query, lambda whole: self._parse(whole, key))
        update = partial(self._update, services, caller, key, query, edit=applied.onto, is_patch=True)
        if self.status_only:
            return update(edit=applied.status_onto)
        with suppress(NotFoundError):
            return update()
        with suppress(AlreadyExistsError):
            return _create(services, caller, applied.as_new(), query)
        return update()  # Another request created it meanwhile.

    def _update(
        self,
        services: Services,
        caller: Caller,
        key: Key,
        query: WriteQuery,
        *,
        edit: Callable[[Object], Object],
        is_patch: bool,
    ) -> Response:
        """Store what `edit` makes of the stored object, and reply with the result."""

        def edit_within_rights(old: Object) -> Object:
            # This runs under the write lock, so the object that the rights depend on cannot change meanwhile.
            new = edit(old)
            caller.require_content(old, new)
            return new

        written = objects.update(
            services.store,
            services.settings,
            self.kind.name,
            key,
            edit_within_rights,
            caller.actor,
            status=self.status_only,
            patch=is_patch,
            within_quota=bool(caller.namespaces),
            dry_run=bool(query.dry_run),
        )
        stored = discreet_json(written.object.encode().decode(), caller.namespaces)
        return reply(stored.encode(), 200, [*written.warnings, *_cautions(written.object)])

    def _parse(self, document: Any, key: Key) -> Object:
        """The object in a document. It must be the one that the path names: rights were checked against the path."""
        if isinstance(document, dict) and document.get("kind") not in (None, self.kind.name):
            raise ApiError(400, f"kind: must be {self.kind.name} on this path")
        new = parse_object(document, key.namespace)
        if new.key.namespace != key.namespace:
            raise ApiError(400, f'metadata.namespace is "{new.key.namespace}", but the path says "{key.namespace}"')
        if key.name and new.key.name != key.name:
            raise ApiError(400, f'metadata.name is "{new.key.name}", but the path says "{key.name}"')
        return new

    @contextmanager
    def _problems_as_422(self, name: str) -> Iterator[None]:
        """Bad input is a 400 elsewhere. In here it is about the object's fields, which kubectl expects as a 422."""
        try:
            yield
        except InputError as error:
            raise invalid_object(self.kind, name, error.problems) from None


def _create(services: Services, caller: Caller, new: Object, query: WriteQuery) -> Response:
    caller.require_content(None, new)
    dry_run, within_quota = bool(query.dry_run), bool(caller.namespaces)
    written = objects.create(
        services.store, services.settings, new, caller.actor, dry_run=dry_run, within_quota=within_quota
    )
    return reply(written.object.encode(), 201, [*written.warnings, *_cautions(new)])


def _cautions(given: Object) -> list[str]:
    return [f"{format_path(path)}: {message}" for path, message in object_cautions(given)]


def _delete_options(body: Body, query: DeleteQuery) -> DeleteOptions:
    """Either place may give them. `kubectl delete --dry-run=server` says so in the body alone."""
    options = validate(DeleteOptions, body.document()) if body.content.strip() else DeleteOptions()
    grace = 0 if query.grace_period_seconds == 0 else options.grace_period_seconds
    return options.replace(grace_period_seconds=grace, dry_run=(*options.dry_run, *query.dry_run))


def _with_generated_name(document: Any) -> Any:
    """The document, with a name made from its `generateName` if it has that and no name."""
    metadata = metadata_in(document)
    prefix = metadata.get("generateName")
    if metadata.get("name") or not isinstance(prefix, str):
        return document
    suffix = "".join(secrets.choice(_SUFFIX_LETTERS) for _ in range(_SUFFIX_LENGTH))
    return document | {"metadata": metadata | {"name": prefix[:_LONGEST_PREFIX] + suffix}}
