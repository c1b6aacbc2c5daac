"""Keeps the names of other teams' bindings from a caller that is limited to namespaces.

Bindings of two namespaces meet in a preemption, whose messages name both, and in an exchange of room, whose move lists
the partners. Each function takes the caller's namespaces, and hides nothing where there are none.
"""

import re
from collections.abc import Collection
from typing import Any

import orjson

from placement.model.base import Document

_NAMELESS = {"namespace": "", "name": ""}
_KEY = r"[^\s,]*[^\s,.]"
_PREEMPTION = re.compile(rf"(Preempted (?:by )?|would preempt )({_KEY}(?:, {_KEY})*)")


def discreet_text(message: str, namespaces: Collection[str]) -> str:
    def without_strangers(found: re.Match[str]) -> str:
        keys = found[2].split(", ")
        own = [key for key in keys if key.rpartition("/")[0] in namespaces]
        strangers = len(keys) - len(own)
        hidden = "a binding of another namespace" if strangers == 1 else f"{strangers} bindings of other namespaces"
        return found[1] + ", ".join([*own, hidden] if strangers else own)

    return _PREEMPTION.sub(without_strangers, message) if namespaces else message


def discreet_document(document: Document, namespaces: Collection[str]) -> Document:
    """It changes the document that it is given."""
    if not namespaces:
        return document
    status = document.get("status", {})
    for condition in status.get("conditions", ()):
        if "message" in condition:
            condition["message"] = discreet_text(condition["message"], namespaces)
    move = status.get("extensions", {}).get("moving") or {}
    if "partners" in move:
        move["partners"] = [each for each in move["partners"] if each.get("namespace") in namespaces]
    return document


def discreet_result(result: Any, namespaces: Collection[str]) -> Any:
    """For a report of any shape, which it changes: each object, message and victim in it."""
    if namespaces and isinstance(result, list):
        for item in result:
            discreet_result(item, namespaces)
    elif namespaces and isinstance(result, dict):
        if isinstance(result.get("metadata"), dict):
            return discreet_document(result, namespaces)
        for field, value in result.items():
            if field == "message" and isinstance(value, str):
                result[field] = discreet_text(value, namespaces)
            elif field == "victims" and isinstance(value, list):
                result[field] = [each if each["namespace"] in namespaces else each | _NAMELESS for each in value]
            else:
                discreet_result(value, namespaces)
    return result


def discreet_json(stored: str, namespaces: Collection[str]) -> str:
    """Few objects name another, and the rest are passed on without being parsed."""
    may_name_another = "Preempted " in stored or '"partners"' in stored
    if not (namespaces and may_name_another):
        return stored
    return orjson.dumps(discreet_document(orjson.loads(stored), namespaces)).decode()
