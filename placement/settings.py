"""The settings. Flags win over `PLACEMENT_*` variables, and those over the configuration file."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from placement.model.profiles import ProfileSettings

Seconds = Annotated[float, Field(ge=0, le=1e9)]
Period = Annotated[float, Field(gt=0, le=1e9)]
Size = Annotated[int, Field(ge=1)]
Role = Literal["collector", "scheduler", "api"]


def _default_database() -> SecretStr:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return SecretStr(f"sqlite:///{state / 'placement' / 'placement.db'}")


class Settings(BaseSettings):
    """Every setting is explained in config/settings.yaml."""

    model_config = SettingsConfigDict(env_prefix="PLACEMENT_", extra="forbid", frozen=True)

    database_url: SecretStr = Field(default_factory=_default_database)
    history_retention_days: Period = 90
    log_retention_seconds: Period = 3600
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    roles: tuple[Role, ...] = ("collector", "scheduler", "api")
    listen: str = "127.0.0.1:8080"
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    require_tokens: bool = False
    max_watchers: Size = 500
    lease_seconds: Period = 10

    probe_interval_seconds: Period = 10
    probe_timeout_seconds: Period = 8
    ready_threshold_seconds: Seconds = 30
    listing_interval_seconds: Period = 60
    listing_timeout_seconds: Period = 120
    collector_concurrency: Size = 64

    default_profile: str = "default"
    profiles: dict[str, ProfileSettings] = {}
    batch_size: Annotated[Size, Field(le=5000)] = 500
    capacity_max_age_seconds: Period = 300
    reservation_timeout_seconds: Seconds = 2700
    nomination_timeout_seconds: Period = 300

    failover_toleration_seconds: Seconds = 300
    grace_period_seconds: Annotated[int, Field(ge=0, le=10**9)] = 600
    backoff_seconds: Period = 300
    max_backoff_seconds: Period = 86400
    moves_per_minute: Size = 120
