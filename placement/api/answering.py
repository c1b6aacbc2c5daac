"""From an operation's request body to its reply. It runs on a thread, or in the process of a heavy request."""

from typing import Any, NamedTuple

import orjson

from placement.api.discretion import discreet_result
from placement.api.status import as_api_error
from placement.model.errors import InputError
from placement.operations.base import Operation, Workplace

_MOST_PROBLEMS = 1000


class Answer(NamedTuple):
    code: int
    body: bytes


def answer(kind: type[Operation[Any]], request: bytes, at: Workplace) -> Answer:
    try:
        result = kind.decode(_document(request, at)).run(at)
        return Answer(200, orjson.dumps(discreet_result(kind.result_document(result), at.caller.namespaces)))
    except Exception as error:
        return failure(error)


def _document(request: bytes, at: Workplace) -> Any:
    """It is JSON alone, and its objects are counted before any is validated, so a refusal is always quick."""
    try:
        document = orjson.loads(request)
    except orjson.JSONDecodeError as error:
        raise InputError(f"the body must be JSON: {error}") from None
    if isinstance(document, dict) and isinstance(document.get("objects"), list):
        at.require_few_enough(document["objects"])
    return document


def failure(error: Exception) -> Answer:
    """A `Status`. For bad input it has each problem's text too, so that a command can print them as its own."""
    refusal = as_api_error(error)
    status = refusal.status()
    if isinstance(error, InputError):
        problems = [str(each).encode(errors="replace").decode() for each in error.problems[:_MOST_PROBLEMS]]
        status["details"] = {"problems": problems}
    return Answer(refusal.code, orjson.dumps(status))
