"""Failures as Kubernetes `Status` objects: which exception gets which status code, and how much the client is told."""

import logging
from collections.abc import Mapping, Sequence

import orjson
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from placement.api.replies import JSON
from placement.model.base import Document
from placement.model.errors import (
    AlreadyExistsError,
    ConflictError,
    ExpiredError,
    ForbiddenError,
    InputError,
    NotFoundError,
    Problem,
    QuotaError,
    UnavailableError,
    UnfinishedError,
)
from placement.model.kinds import StoredKind
from placement.store.db.faults import StorageError

logger = logging.getLogger(__name__)

_MOST_CAUSES = 100
_CODES_TO_RETRY = (429, 503)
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
    504: "Timeout",
}
_ROUTING_MESSAGES = {
    404: "the server could not find the requested resource",
    405: "this path does not allow that method",
}


class ApiError(Exception):
    """A request that is refused with this status code. `reason` is the word that Kubernetes clients go by."""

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
        self.headers = dict(headers or {})
        if code in _CODES_TO_RETRY:
            self.headers["Retry-After"] = "1"

    def status(self) -> Document:
        """The `Status` object, which is the body of a reply or the last event of a watch."""
        status: Document = {
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "reason": self.reason,
            "code": self.code,
        }
        if self.details:
            status["details"] = self.details
        return status

    def response(self) -> Response:
        return Response(orjson.dumps(self.status()), self.code, self.headers, JSON)


def as_api_error(error: Exception) -> ApiError:
    """What the client is told of any exception. One that is a bug is logged, and its text is kept back."""
    match error:
        case ApiError():
            return error
        case InputError():
            return _bad_request(error.problems[:_MOST_CAUSES])
        case NotFoundError():
            return ApiError(404, str(error))
        case AlreadyExistsError():
            return ApiError(409, str(error), reason="AlreadyExists")
        case ConflictError():
            return ApiError(409, str(error))
        case ForbiddenError():
            return ApiError(403, str(error))
        case QuotaError():
            return ApiError(403, str(error), reason="QuotaExceeded")
        case ExpiredError():
            return ApiError(410, str(error))
        case UnfinishedError():
            return ApiError(500, str(error))
        case StorageError():
            return ApiError(503, error.fault.value)  # Unlike the error's text, this names no path or host.
        case UnavailableError():
            # The cause names the database's address, and this reply may go to a caller that nobody could check.
            return ApiError(503, "the database cannot be reached; try again shortly")
        case RequestValidationError():
            return _bad_query(error)
        case HTTPException():
            message = _ROUTING_MESSAGES.get(error.status_code, error.detail)
            return ApiError(error.status_code, message, headers=error.headers)
    logger.error("Request failed", exc_info=error)
    return ApiError(500, "internal error; the server's log has the cause")


def invalid_object(kind: StoredKind, name: str, problems: Sequence[Problem]) -> ApiError:
    """The 422 for an object with wrong fields.

    kubectl prints the causes and hides the message, so every problem becomes a cause, even one that has no field.
    """
    with_fields = [Problem(problem.message, problem.field or "object") for problem in problems[:_MOST_CAUSES]]
    causes = [_cause(problem) for problem in with_fields]
    return ApiError(
        422,
        f'{kind.name}.{kind.group} "{name}" is invalid: {_in_one_line(with_fields)}',
        details={"name": name, "group": kind.group, "kind": kind.name, "causes": causes},
    )


def _bad_request(problems: Sequence[Problem]) -> ApiError:
    causes = [_cause(problem) for problem in problems if problem.field]
    details = {"causes": causes} if causes else None
    return ApiError(400, _in_one_line(problems), details=details)


def _bad_query(error: RequestValidationError) -> ApiError:
    """FastAPI locates each fault by a pair such as ("query", "limit"), of which the client needs the second."""
    problems = [Problem(fault["msg"], field=str(fault["loc"][1])) for fault in error.errors()]
    return ApiError(400, _in_one_line(problems))


def _in_one_line(problems: Sequence[Problem]) -> str:
    return "; ".join(str(problem) for problem in problems)


def _cause(problem: Problem) -> Document:
    return {"reason": "FieldValueInvalid", "field": problem.field, "message": problem.message}
