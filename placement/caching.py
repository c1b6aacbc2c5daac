"""A `cached_property` that takes no lock, as the standard one does not from Python 3.12 on.

In 3.11 it holds one lock for all the instances of a class. Pydantic holds another while it builds a model at its first
use, and each can need the other: two threads of a starting daemon would then wait for each other for ever.
"""

import functools
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property  # noqa: TID251  The type checker has rules of its own for this one.
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """Two threads may both work the value out, and the later one's is kept."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
