"""Failures as Kubernetes `Status` objects, and the JSON replies that carry objects and warnings."""

import logging
from collections.abc import Iterable, Mapping, Sequence

import orjson
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from placement.api.kinds import Resource
from placement.model.base import Document
from placement.model.errors import (
    AlreadyExistsError,
    ConflictError,
    ExpiredError,
    InputError,
    NotFoundError,
    Problem,
    UnavailableError,
)

logger = logging.getLogger(__name__)

JSON = "application/json"
_MAX_CAUSES = 100
_MAX_WARNINGS = 20
_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    408: "Timeout",
    409: "Conflict",
    410: "Expired",
    413: "RequestEntityTooLarge",
    415: "UnsupportedMediaType",
    422: "Invalid",
    429: "TooManyRequests",
    500: "InternalError",
    503: "ServiceUnavailable",
}
_ROUTING = {404: "the server could not find the requested resource", 405: "this path does not allow that method"}


class ApiError(Exception):
    """A request that is refused with this status code."""

    def __init__(
        self,
        code: int,
        message: str,
        *,
        reason: str = "",
        details: Document | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        # A message may quote input that is not valid Unicode, which JSON cannot hold.
        self.message = message.encode(errors="replace").decode()
        self.reason = reason or _REASONS.get(code, "")
        self.details = details
        self.headers = {"Retry-After": "1"} if code in (429, 503) else dict(headers or {})

    def status(self) -> Document:
        status = {
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "reason": self.reason,
            "code": self.code,
        }
        return status | {"details": self.details} if self.details else status

    def response(self) -> Response:
        return Response(orjson.dumps(self.status()), self.code, self.headers, JSON)


def as_api_error(error: Exception) -> ApiError:
    """What the client is told of any exception. One that is a bug is logged, and its text is kept back."""
    match error:
        case ApiError():
            return error
        case InputError():
            problems = error.problems[:_MAX_CAUSES]
            causes = [_cause(problem) for problem in problems if problem.field]
            return ApiError(400, "; ".join(map(str, problems)), details={"causes": causes} if causes else None)
        case NotFoundError():
            return ApiError(404, str(error))
        case AlreadyExistsError():
            return ApiError(409, str(error), reason="AlreadyExists")
        case ConflictError():
            return ApiError(409, str(error))
        case ExpiredError():
            return ApiError(410, str(error))
        case UnavailableError():
            # The cause names the database's address, and this reply may go to a caller that nobody could check.
            return ApiError(503, "the database cannot be reached; try again shortly")
        case RequestValidationError():
            return ApiError(400, "; ".join(f"{each['loc'][1]}: {each['msg']}" for each in error.errors()))
        case HTTPException():
            return ApiError(error.status_code, _ROUTING.get(error.status_code, error.detail), headers=error.headers)
    logger.error("Request failed", exc_info=error)
    return ApiError(500, "internal error; the server's log has the cause")


def invalid(resource: Resource, name: str, problems: Sequence[Problem]) -> ApiError:
    """A 422. kubectl prints its causes and hides its message, so each cause stands alone."""
    problems = [Problem(problem.message, problem.field or "object") for problem in problems[:_MAX_CAUSES]]
    causes = [_cause(problem) for problem in problems]
    return ApiError(
        422,
        f'{resource.kind}.{resource.group} "{name}" is invalid: {"; ".join(map(str, problems))}',
        details={"name": name, "group": resource.group, "kind": resource.kind, "causes": causes},
    )


def _cause(problem: Problem) -> Document:
    return {"reason": "FieldValueInvalid", "field": problem.field, "message": problem.message}


def reply(content: Document | bytes, code: int = 200, warnings: Iterable[str] = ()) -> Response:
    response = Response(content if isinstance(content, bytes) else orjson.dumps(content), code, media_type=JSON)
    for warning in list(warnings)[:_MAX_WARNINGS]:
        printable = "".join(letter if " " <= letter <= "~" else "?" for letter in warning[:1000])
        quoted = printable.replace("\\", "\\\\").replace('"', '\\"')
        response.headers.append("Warning", f'299 - "{quoted}"')
    return response
