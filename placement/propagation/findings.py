"""What propagation has to tell the user."""

from dataclasses import dataclass

from placement.model.objects import Path
from placement.propagation.policies import Policy
from placement.propagation.resources import Resource


@dataclass(frozen=True, slots=True)
class Finding:
    """An error or a warning about a resource or a policy, or about one field of it. Its reader knows where that is."""

    subject: Resource | Policy
    message: str
    field: Path = ()
