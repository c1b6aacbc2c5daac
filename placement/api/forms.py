"""The forms in which stored objects are sent: as they are, as their metadata alone, or as the rows of a `Table`.

A client chooses with its Accept header. Gets, lists and watches then work with any form alike.
"""

from dataclasses import dataclass
from typing import ClassVar

import orjson

from placement.api.columns import NAME_COLUMN, Column, columns_of
from placement.api.discretion import discreet_json
from placement.api.queries import IncludeObject
from placement.api.replies import JSON
from placement.model.base import Document
from placement.model.kinds import StoredKind

_META_VERSIONS = ("v1", "v1beta1")
_METADATA_ONLY = frozenset({"as=PartialObjectMetadata", "as=PartialObjectMetadataList"})


@dataclass(frozen=True, slots=True)
class PlainForm:
    """Objects as they are stored. Their JSON is passed on without being parsed."""

    kind: StoredKind
    decodes_objects: ClassVar[bool] = False

    def encode_object(self, stored: str) -> bytes:
        """One object on its own, for a get or a watch event."""
        return stored.encode()

    def encode_item(self, stored: str) -> bytes:
        """One object as a member of a list."""
        return stored.encode()

    def empty_list(self, metadata: Document) -> Document:
        """A list with no members. The field that holds them comes last, so that they can be streamed into it."""
        return {"kind": f"{self.kind.name}List", "apiVersion": self.kind.api_version, "metadata": metadata, "items": []}

    def bookmark(self, metadata: Document) -> Document:
        """The object of a BOOKMARK event, which says only how far a watch has come."""
        return {"kind": self.kind.name, "apiVersion": self.kind.api_version, "metadata": metadata}


@dataclass(frozen=True, slots=True)
class TableForm:
    """Objects as rows of cells. It has the methods of `PlainForm`, and each gives a table or a row of one."""

    kind: StoredKind
    api_version: str
    include: IncludeObject
    decodes_objects: ClassVar[bool] = True

    def encode_object(self, stored: str) -> bytes:
        document = orjson.loads(stored)
        table = self.empty_list({"resourceVersion": document["metadata"]["resourceVersion"]})
        return orjson.dumps(table | {"rows": [self._row(document)]})

    def encode_item(self, stored: str) -> bytes:
        return orjson.dumps(self._row(orjson.loads(stored)))

    def empty_list(self, metadata: Document) -> Document:
        return {
            "kind": "Table",
            "apiVersion": self.api_version,
            "metadata": metadata,
            "columnDefinitions": [_definition(column) for column in columns_of(self.kind)],
            "rows": [],
        }

    def bookmark(self, metadata: Document) -> Document:
        return self.empty_list(metadata)

    def _row(self, document: Document) -> Document:
        decoded = self.kind.model.model_validate(document)
        row: Document = {"cells": [column.cell(decoded) for column in columns_of(self.kind)]}
        if self.include == "Object":
            row["object"] = document
        elif self.include == "Metadata":
            row["object"] = _partial(self.api_version, document["metadata"])
        return row


@dataclass(frozen=True, slots=True)
class MetadataForm:
    """Only the metadata of each object, for client-go's metadata informers. It has the methods of `PlainForm`."""

    api_version: str
    decodes_objects: ClassVar[bool] = True

    def encode_object(self, stored: str) -> bytes:
        return orjson.dumps(_partial(self.api_version, orjson.loads(stored)["metadata"]))

    def encode_item(self, stored: str) -> bytes:
        return self.encode_object(stored)

    def empty_list(self, metadata: Document) -> Document:
        return {"kind": "PartialObjectMetadataList", "apiVersion": self.api_version, "metadata": metadata, "items": []}

    def bookmark(self, metadata: Document) -> Document:
        return _partial(self.api_version, metadata)


def _partial(api_version: str, metadata: Document) -> Document:
    return {"kind": "PartialObjectMetadata", "apiVersion": api_version, "metadata": metadata}


@dataclass(frozen=True, slots=True)
class DiscreetForm:
    """Another form, for a caller that is limited to these namespaces."""

    inner: PlainForm | TableForm | MetadataForm
    namespaces: tuple[str, ...]

    @property
    def decodes_objects(self) -> bool:
        return self.inner.decodes_objects

    def encode_object(self, stored: str) -> bytes:
        return self.inner.encode_object(discreet_json(stored, self.namespaces))

    def encode_item(self, stored: str) -> bytes:
        return self.inner.encode_item(discreet_json(stored, self.namespaces))

    def empty_list(self, metadata: Document) -> Document:
        return self.inner.empty_list(metadata)

    def bookmark(self, metadata: Document) -> Document:
        return self.inner.bookmark(metadata)


Form = PlainForm | TableForm | MetadataForm | DiscreetForm


def form_asked_for(accept: str, kind: StoredKind, include: IncludeObject) -> PlainForm | TableForm | MetadataForm:
    """The first form that the Accept header names, and otherwise the plain one. Each is sent as JSON.

    kubectl sends `application/json;as=Table;v=v1;g=meta.k8s.io,application/json`.
    """
    for choice in accept.replace(" ", "").split(","):
        media_type, *parameters = choice.split(";")
        asks_for_conversion = any(parameter.startswith("as=") for parameter in parameters)
        if media_type == JSON and not asks_for_conversion:
            return PlainForm(kind)
        for version in _META_VERSIONS:
            if "as=Table" in parameters and f"v={version}" in parameters:
                return TableForm(kind, f"meta.k8s.io/{version}", include)
            if f"v={version}" in parameters and not _METADATA_ONLY.isdisjoint(parameters):
                return MetadataForm(f"meta.k8s.io/{version}")
    return PlainForm(kind)


def _definition(column: Column) -> Document:
    return {
        "name": column.name,
        "type": column.type,
        "format": "name" if column is NAME_COLUMN else "",
        "description": column.description,
        "priority": 1 if column.wide else 0,
    }
