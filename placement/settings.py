"""The settings. Flags win over `PLACEMENT_*` variables, and those over the configuration file."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from placement.logs import without_passwords
from placement.manifests.document import Document
from placement.manifests.parsing import parse_text
from placement.manifests.sources import display_name, read_text
from placement.manifests.typed import Faults, conform_to
from placement.model.base import RequiredWord
from placement.model.errors import InputError, Problem
from placement.model.objects import InvalidObjectError, format_path, validate
from placement.model.profiles import ProfileSettings
from placement.propagation.kinds import GroupKind, WorkloadKind

PREFIX = "PLACEMENT_"
CONFIG_VARIABLE = "PLACEMENT_CONFIG"
# Kubernetes gives these to every pod in a namespace that has a Service whose name starts with "placement".
_SERVICE_LINK = re.compile(r"_(?:SERVICE_HOST|SERVICE_PORT(?:_\w+)?|PORT(?:_[0-9]+_\w+)?)$").search


def _split(value: Any) -> Any:
    """A list may be written as `a,b`."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return _structure(value)
    return [part.strip() for part in value.split(",") if part.strip()]


def _structure(value: Any) -> Any:
    """A variable holds a mapping or a list as JSON or YAML."""
    if not isinstance(value, str):
        return value
    documents, problems = parse_text(value, "")
    if problems:
        raise ValueError(problems[0].message)
    if len(documents) != 1:
        raise ValueError("must be one JSON or YAML value")
    return documents[0].value


def _check_database_url(url: SecretStr) -> SecretStr:
    # An empty variable is usually a secret that failed to load; the default would start a second, empty database.
    if "://" not in url.get_secret_value():
        raise ValueError("must be a URL such as sqlite:///placement.db or postgresql://user@host/placement")
    return SecretStr(url.get_secret_value().strip())


def _check_roles(roles: tuple[str, ...]) -> tuple[str, ...]:
    if not roles:
        raise ValueError("must name at least one of collector, scheduler and api")
    return tuple(dict.fromkeys(roles))


Seconds = Annotated[float, Field(ge=0, le=1e9)]
Period = Annotated[float, Field(gt=0, le=1e9)]
Size = Annotated[int, Field(ge=1, le=10**9)]
Role = Literal["collector", "scheduler", "api"]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _default_database() -> SecretStr:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return SecretStr(f"sqlite:///{state / 'placement' / 'placement.db'}")


class Settings(BaseSettings):
    """Every setting is explained in config/settings.yaml."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        enable_decoding=False,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    database_url: Annotated[SecretStr, AfterValidator(_check_database_url)] = Field(default_factory=_default_database)
    history_retention_days: Period = 90
    capacity_sample_seconds: Period = 300
    log_retention_seconds: Period = 3600
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    log_format: Annotated[Literal["json", "text"], AnyCase] = "json"

    server: str = ""
    token: SecretStr = SecretStr("")
    certificate_authority: Path | None = None

    roles: Annotated[tuple[Role, ...], BeforeValidator(_split), AfterValidator(_check_roles)] = get_args(Role)
    listen: str = "127.0.0.1:8080"
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    require_tokens: bool = False
    max_watchers: Size = 500
    heavy_request_seconds: Annotated[float, Field(gt=0, le=3000)] = 300
    lease_seconds: Period = 10

    probe_interval_seconds: Period = 10
    probe_timeout_seconds: Period = 8
    ready_threshold_seconds: Seconds = 30
    listing_interval_seconds: Period = 60
    relist_interval_seconds: Period = 3600
    listing_timeout_seconds: Period = 120
    collector_concurrency: Size = 64

    default_profile: str = "default"
    profiles: Annotated[dict[str, ProfileSettings], BeforeValidator(_structure)] = {}
    batch_size: Annotated[Size, Field(le=5000)] = 1000
    capacity_max_age_seconds: Period = 300
    reservation_timeout_seconds: Seconds = 2700
    nomination_timeout_seconds: Period = 2700

    failover_toleration_seconds: Seconds = 300
    grace_period_seconds: Annotated[int, Field(ge=0, le=10**9)] = 600
    backoff_seconds: Period = 60
    max_backoff_seconds: Period = 86400
    moves_per_minute: Size = 120
    failovers_per_minute: Size = 6000

    karmada_kubeconfig: Path | None = None
    karmada_context: str = ""
    scheduler_name: RequiredWord = "placement"
    shadow: bool = False
    karmada_writes_per_second: Size = 500
    karmada_proxied_clusters: Annotated[tuple[str, ...], BeforeValidator(_split)] = ()

    workload_kinds: Annotated[dict[GroupKind, WorkloadKind], BeforeValidator(_structure)] = {}
    cluster_scoped_kinds: Annotated[tuple[GroupKind, ...], BeforeValidator(_split)] = ()

    @model_validator(mode="after")
    def _one_limit_serves_for_both(self) -> Self:
        """Whoever has set only `moves_per_minute` has limited failovers with it too."""
        if "moves_per_minute" in self.model_fields_set and "failovers_per_minute" not in self.model_fields_set:
            object.__setattr__(self, "failovers_per_minute", self.moves_per_minute)  # The model is frozen.
        return self


class _Override(NamedTuple):
    """A value that wins over the file's, and the flag or variable that gave it."""

    value: Any
    place: str


def load_settings(flags: Mapping[str, Any] | None = None, config: str | Path | None = None) -> Settings:
    """A flag that is None was not given. Raises InputError, whose text never holds the database's URL."""
    document, problems = _read_config(config or os.environ.get(CONFIG_VARIABLE))
    from_file, faults = _values_of(document)
    overrides = _overrides(flags or {})
    try:
        settings = validate(Settings, from_file | {name: override.value for name, override in overrides.items()})
    except InvalidObjectError as error:
        faults += zip(error.paths, (problem.message for problem in error.problems), strict=True)

    problems += _placed(faults, document, overrides)
    if problems:
        # With a space missing after its colon, the URL is part of a key.
        raise InputError(replace(problem, field=without_passwords(problem.field)) for problem in problems)
    return settings


def unknown_variables() -> list[str]:
    """A warning for each `PLACEMENT_*` variable that names no setting."""
    known = [CONFIG_VARIABLE, *(PREFIX + name.upper() for name in Settings.model_fields)]
    return [
        f"{name} is not a setting{_suggestion(name, known, cutoff=0.8)}"
        for name in sorted(os.environ)
        if name.startswith(PREFIX) and name not in known and not _SERVICE_LINK(name)
    ]


def _read_config(file: str | Path | None) -> tuple[Document | None, list[Problem]]:
    """The file's one mapping, and what is wrong with its text. There is none if the file is not named, or empty."""
    if not file:
        return None, []
    documents, problems = parse_text(read_text(str(file)), display_name(str(file)))
    if not documents:
        return None, problems
    if len(documents) > 1 or not isinstance(documents[0].value, dict):
        raise InputError([*problems, documents[-1].problem("must hold one mapping of settings")])
    return documents[0], problems


def _values_of(document: Document | None) -> tuple[dict[str, Any], Faults]:
    """Unknown keys are taken out, because BaseSettings would take one such as `_env_file` for an option of its own."""
    if document is None:
        return {}, []
    values, faults = conform_to(Settings, document.value, is_yaml=document.origin.is_yaml)
    known = Settings.model_fields
    faults += [((name,), f"unknown setting{_suggestion(name, known)}") for name in values if name not in known]
    return {name: value for name, value in values.items() if name in known}, faults


def _overrides(flags: Mapping[str, Any]) -> dict[str, _Override]:
    """An empty variable counts as unset, except for the database's URL, where it is an error."""
    found = {}
    for name in Settings.model_fields:
        variable = PREFIX + name.upper()
        is_set = variable in os.environ and (os.environ[variable] != "" or name == "database_url")
        if flags.get(name) is not None:
            found[name] = _Override(flags[name], "--" + name.replace("_", "-"))
        elif is_set:
            found[name] = _Override(os.environ[variable], variable)
    return found


def _placed(faults: Faults, document: Document | None, overrides: Mapping[str, _Override]) -> list[Problem]:
    """Each fault with where its value came from: a flag, a variable, or a line of the file."""
    problems = []
    for path, message in faults:
        setting, inner = str(path[0]), path[1:]
        if document and setting not in overrides:
            problems.append(document.problem(message, path))
            continue
        place = overrides[setting].place if setting in overrides else setting
        names_a_field = bool(inner) and isinstance(inner[0], str)
        problems.append(Problem(message, format_path(inner) if names_a_field else "", place))
    return problems


def _suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    nearest = difflib.get_close_matches(name[:100], list(known), n=1, cutoff=cutoff)
    return f"; did you mean {nearest[0]}?" if nearest else ""
