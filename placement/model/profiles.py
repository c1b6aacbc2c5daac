"""How the settings describe a profile."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class ProfileSettings(BaseModel):
    """A built-in profile with plugins added, removed or given arguments. An option left out is that of `extends`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    extends: Literal["default", "karmada"] | None = None
    plugins: dict[str, dict[str, Any]] = {}
    """The arguments of each plugin by its name. Naming one from another package adds it."""
    disable: tuple[str, ...] = ()
    keep_held_replicas: bool | None = None
    grow_sticky_targets: bool | None = None
    clear_targets_when_none_fit: bool | None = None
    wrap_fallback_groups: bool | None = None
    ties: Literal["Hash", "Name"] | None = None
