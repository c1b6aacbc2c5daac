"""Former names of what `injected` holds."""

from placement.api.injected import AppServices as Shared
from placement.api.injected import CurrentCaller as Calling
from placement.api.injected import Services

__all__ = ["Calling", "Services", "Shared"]
