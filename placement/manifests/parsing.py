"""Turns text into documents: tells JSON from YAML, and opens lists."""

import re
from collections.abc import Iterator
from typing import Any

from placement.manifests.document import Document, Parsed
from placement.manifests.json_text import JsonSyntaxError, parse_json
from placement.manifests.limits import MAX_ALIASED_VALUES, MAX_ALIASED_VALUES_IN_BODY
from placement.manifests.repeats import problems_of_read
from placement.manifests.sources import decode
from placement.manifests.typed import conform_to
from placement.model.errors import InputError, Problem
from placement.model.kinds import KINDS
from placement.model.objects import InvalidObjectError, model_of

# An object whose first key is quoted, an empty one, or an array that starts with one of those or is empty.
_STARTS_LIKE_JSON = re.compile(r'\s*+(?:\[\s*+)?(?:\{\s*+["}]|\])').match


def parse_text(text: str, file: str, max_aliased: int = MAX_ALIASED_VALUES) -> Parsed:
    """For text of which every field is read, such as settings. A key with two different values is a problem."""
    documents, problems = parse_manifests(text, file, max_aliased)
    repeats = [repeat.problem for document in documents for repeat in document.origin.repeats]
    return Parsed(documents, [*repeats, *problems])


def parse_manifests(text: str, file: str, max_aliased: int = MAX_ALIASED_VALUES) -> Parsed:
    """The documents that could be read, and what is wrong with the text. The caller judges their repeated keys."""
    if file.lower().endswith(".json") or _STARTS_LIKE_JSON(text):
        try:
            return parse_json(text, file)
        except InputError as error:
            if not (isinstance(error, JsonSyntaxError) and _may_be_yaml(text, file)):
                return Parsed([], list(error.problems))
    from placement.manifests.yaml_text import parse_yaml  # JSON input does not pay for this import.

    return parse_yaml(text, file, max_aliased)


def _may_be_yaml(text: str, file: str) -> bool:
    """For text that starts like JSON and is not. With no sign of YAML, JSON's own error is the useful one."""
    name = file.lower()
    if name.endswith(".json"):
        return False
    has_separator_or_comment = "\n---" in text or "\n#" in text
    return has_separator_or_comment or name.endswith((".yaml", ".yml"))


def items(document: Document) -> Iterator[Document]:
    """The document itself or, for an array, a List or a typed list such as ClusterList, each of its items."""
    value = document.value
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from items(Document(item, document.origin, (*document.path, index)))
    elif _is_list_kind(value):
        for index, item in enumerate(value["items"] or ()):
            whole = _with_implied_type(item, value)
            yield from items(Document(whole, document.origin, (*document.path, "items", index)))
    elif value is not None:
        yield document


def _is_list_kind(value: Any) -> bool:
    if not isinstance(value, dict) or "items" not in value:
        return False
    kind = value.get("kind")
    return isinstance(kind, str) and kind.endswith("List") and isinstance(value["items"], list | None)


def _with_implied_type(item: Any, whole_list: dict[str, Any]) -> Any:
    """An API server leaves apiVersion and kind out of a typed list's items."""
    kind = whole_list["kind"].removesuffix("List")
    if kind and isinstance(item, dict):
        return {"apiVersion": whole_list.get("apiVersion"), "kind": kind} | item
    return item


def parse_body(data: bytes, name: str = "body") -> Any:
    """One YAML or JSON value as plain data, within the limits on nesting and aliases. Raises InputError.

    A whole object of a stored kind in YAML has its scalars read as typed. Nulls stay in all else, for merge patches.
    """
    documents, problems = parse_manifests(decode(data, name), name, MAX_ALIASED_VALUES_IN_BODY)
    if problems:
        raise InputError(problems)
    if len(documents) != 1:
        raise InputError([Problem(f"must hold one YAML or JSON document, not {len(documents)}", place=name)])
    value, origin = documents[0].value, documents[0].origin
    if not (origin.is_yaml or origin.repeats):
        return value
    kind = KINDS.get(str(value.get("kind"))) if isinstance(value, dict) else None
    if kind is None:
        if origin.repeats:
            raise InputError(repeat.problem for repeat in origin.repeats)
        return _plain_copy(value)
    conformed, faults = conform_to(model_of(kind, value), value, is_yaml=origin.is_yaml)
    ambiguous = problems_of_read(origin.repeats)
    if ambiguous:
        raise InputError(ambiguous)
    if faults:
        raise InvalidObjectError(faults)
    return conformed


def _plain_copy(value: Any) -> Any:
    """A copy in which no two places share a container, as aliases do, and no text is marked as unquoted."""
    if isinstance(value, dict):
        return {key: _plain_copy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain_copy(item) for item in value]
    return str(value) if isinstance(value, str) else value
