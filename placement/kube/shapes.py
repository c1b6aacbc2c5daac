"""Says which fields of an object to read. The parser steps over all others without building them.

Most of a pod is managedFields, environment and mounts. Building those would triple the cost of a listing.
"""

from typing import Any, TypedDict

from msgspec.json import Decoder

from placement.model.base import Document

Shape = Decoder[Document]

WHOLE: Shape = Decoder()


def only(*whole: str, **nested: Any) -> Any:
    """An object's type: `whole` fields are taken as they come, and `nested` ones have types of their own."""
    fields = dict.fromkeys(whole, Any) | {name: kind | None for name, kind in nested.items()}
    return TypedDict("Fields", fields, total=False)  # type: ignore[operator]


def each(*whole: str, **nested: Any) -> Any:
    """The type of a list of such objects."""
    return list[only(*whole, **nested)]  # type: ignore[misc]


def metadata(*whole: str, **nested: Any) -> Any:
    """The type of an object's metadata: these fields, and those that every list and watch needs."""
    return only("namespace", "name", "resourceVersion", *whole, **nested)


def shape(*whole: str, **nested: Any) -> Shape:
    return Decoder(only(*whole, **nested))
