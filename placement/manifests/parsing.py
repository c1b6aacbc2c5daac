"""Turns text into documents: tells JSON from YAML, and opens lists."""

import re
from collections.abc import Iterator
from typing import Any

from placement.manifests.document import Document
from placement.manifests.json_text import JsonSyntaxError, parse_json
from placement.manifests.limits import MAX_ALIASED_VALUES, MAX_ALIASED_VALUES_IN_BODY
from placement.manifests.sources import decode
from placement.manifests.typed import Faults, conform
from placement.model.errors import InputError, Problem
from placement.model.objects import KINDS, InvalidObjectError

_STARTS_LIKE_JSON = re.compile(r'\s*+(?:\[\s*+)?(?:\{\s*+["}]|\])').match


def parse(text: str, file: str, problems: list[Problem], max_aliased: int = MAX_ALIASED_VALUES) -> list[Document]:
    """The documents that could be read. What is wrong is added to `problems`."""
    documents: list[Document] = []
    is_json_file = file.lower().endswith(".json")
    try:
        if is_json_file or _STARTS_LIKE_JSON(text):
            try:
                return parse_json(text, file, problems)
            except JsonSyntaxError:
                # Only a separator, a comment or its name makes it YAML. Otherwise JSON's own error is the useful one.
                may_be_yaml = "\n---" in text or "\n#" in text or file.lower().endswith((".yaml", ".yml"))
                if is_json_file or not may_be_yaml:
                    raise
        from placement.manifests.yaml_text import parse_yaml  # JSON input does not pay for this import.

        for document in parse_yaml(text, file, problems, max_aliased):
            documents.append(document)
    except InputError as error:
        problems += error.problems
    return documents


def items(document: Document) -> Iterator[Document]:
    """The document itself or, for an array, a List or a typed list such as ClusterList, each of its items."""
    value = document.value
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from items(Document(item, document.origin, (*document.path, index)))
    elif _is_list(value):
        # An API server leaves the kind out of a typed list's items.
        kind = value["kind"].removesuffix("List")
        implied = {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else None
        for index, item in enumerate(value["items"] or ()):
            whole = implied | item if implied and isinstance(item, dict) else item
            yield from items(Document(whole, document.origin, (*document.path, "items", index)))
    elif value is not None:
        yield document


def _is_list(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "items" in value
        and isinstance(value["items"], list | None)
        and isinstance(value.get("kind"), str)
        and value["kind"].endswith("List")
    )


def parse_body(data: bytes, name: str = "body") -> Any:
    """One YAML or JSON value as plain data, within the limits on nesting and aliases. Raises InputError.

    A whole Cluster or binding in YAML has its scalars read as typed. Nulls stay in all else, for merge patches.
    """
    problems: list[Problem] = []
    documents = parse(decode(data, name), name, problems, MAX_ALIASED_VALUES_IN_BODY)
    if not problems and len(documents) != 1:
        problems.append(Problem(f"must hold one YAML or JSON document, not {len(documents)}", place=name))
    if problems:
        raise InputError(problems)
    value = documents[0].value
    if not documents[0].origin.is_yaml:
        return value
    if not (isinstance(value, dict) and str(value.get("kind")) in KINDS):
        return _plain(value)
    faults: Faults = []
    value = conform(KINDS[value["kind"]], value, faults, is_yaml=True)
    if faults:
        raise InvalidObjectError(faults)
    return value


def _plain(value: Any) -> Any:
    """A copy in which no two places share a container, as aliases do."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, str) else value
