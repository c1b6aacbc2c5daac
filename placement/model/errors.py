"""The failures that users are told about. Any other exception is a bug."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """One fault in some input: why, in which field, and where that is (`shop.yaml:14`, or an object's name)."""

    message: str
    field: str = ""
    place: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, self.field, self.message) if part)


class PlacementError(Exception):
    """A failure whose text is fit to show: it names the cause and holds no credential."""


class InputError(PlacementError):
    """Bad input or usage, with every problem that was found."""

    def __init__(self, problems: str | Iterable[Problem]) -> None:
        self.problems = (Problem(problems),) if isinstance(problems, str) else tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))


class WarningsError(InputError):
    """Warnings that the user asked to have treated as errors."""

    def __init__(self, warnings: Iterable[Problem]) -> None:
        super().__init__([*warnings, Problem("--warnings-as-errors makes an error of each warning above")])


class NotFoundError(PlacementError):
    """The named object does not exist."""


class ConflictError(PlacementError):
    """The write contradicts what is stored, such as a stale resourceVersion."""


class AlreadyExistsError(ConflictError):
    """The name is taken."""


class QuotaError(PlacementError):
    """The write would take a namespace past its federated quota, and the caller may not do that."""


class ExpiredError(PlacementError):
    """The revision asked for has been pruned from the log."""


class UnavailableError(PlacementError):
    """The database cannot be reached just now; the same call may work later."""


class UnfinishedError(PlacementError):
    """A preview stopped before its work was done, so it has no answer to give."""


class ForbiddenError(PlacementError):
    """The caller's token does not give it the right."""
