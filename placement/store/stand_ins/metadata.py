"""The metadata of a stand-in of any kind."""

from collections.abc import Mapping
from typing import Any, TypeVar

from sqlalchemy import Row

from placement.model.meta import Key, ObjectMeta
from placement.store.salvage import part_at, valid_part

Meta = TypeVar("Meta", bound=ObjectMeta)


def rebuilt_metadata(model: type[Meta], key: Key, row: Row[Any], labels: Mapping[str, str]) -> Meta:
    """From a row with `revision`, `generation` and `document`. The uid is lost if the document no longer has it."""
    saved = part_at(row.document, "metadata")
    if not isinstance(saved, dict) or saved.get("name") != key.name:
        saved = {}
    # The key is set afterwards, unvalidated: even a row with an invalid name needs a stand-in.
    placeholder = {"name": "unnamed", "namespace": "unnamed" if key.namespace else ""}
    metadata = valid_part(model, saved | placeholder | {"labels": dict(labels)}) or model.model_validate(placeholder)
    return metadata.replace(
        name=key.name, namespace=key.namespace, resource_version=str(row.revision), generation=row.generation
    )
