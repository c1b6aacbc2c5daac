"""The options that clients give in a query or, for a delete, in the body. They have the names that Kubernetes uses."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from placement.api import limits
from placement.model.base import Flag, Int64, Model, Word

IncludeObject = Literal["None", "Metadata", "Object"]
_SelectorText = Annotated[str, StringConstraints(max_length=limits.SELECTOR_CHARACTERS)]


class _Query(BaseModel):
    """Unknown parameters are ignored, since clients send many that mean nothing here."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class GetQuery(_Query):
    include_object: IncludeObject = Field("Metadata", description="What each row of a Table carries.")


class ListQuery(GetQuery):
    label_selector: _SelectorText = Field("", description="Such as `env=prod,tier in (gold,silver),!legacy`.")
    field_selector: _SelectorText = Field("", description="Tests of `metadata.name` and `metadata.namespace`.")
    limit: int = Field(0, ge=0, le=limits.PAGE_SIZE, description="The page size. With none the list is whole.")
    continue_from: str = Field("", alias="continue", description="The `metadata.continue` of the page before.")
    resource_version: str = Field("", pattern=r"^[0-9]{0,18}$", description="A watch starts after this revision.")
    resource_version_match: Literal["", "NotOlderThan", "Exact"] = Field("", description="`Exact` must be the latest.")
    watch: bool = Field(False, description="Stream changes, one JSON event a line.")
    allow_watch_bookmarks: bool = Field(False, description="Send a BOOKMARK every 30 seconds and at the end.")
    send_initial_events: bool | None = Field(None, description="Start with every object, then a marked BOOKMARK.")
    timeout_seconds: int = Field(0, ge=0, le=10**9, description="End a watch after this long.")


class _DryRunQuery(_Query):
    dry_run: list[Literal["All"]] = Field([], description="Check and answer, but write nothing.")


class WriteQuery(_DryRunQuery):
    # kubectl leaves validation to a server only if it advertises this parameter.
    field_validation: str = Field("", description="Whatever this says, an unknown field is an error.")


class DeleteQuery(_DryRunQuery):
    grace_period_seconds: int | None = Field(None, description="0 deletes a cluster even if it holds targets.")


class Preconditions(Model):
    """What the object must still be."""

    uid: Word | None = None
    resource_version: Word | None = None


class DeleteOptions(Model):
    """A `gracePeriodSeconds` of 0 deletes a cluster even if it holds targets. Nothing has dependents."""

    kind: Word = ""
    api_version: Word = ""
    dry_run: tuple[Literal["All"], ...] = ()
    preconditions: Preconditions = Preconditions()
    grace_period_seconds: Int64 | None = None
    propagation_policy: Word = ""
    orphan_dependents: Flag = False
