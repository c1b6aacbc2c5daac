"""The options that clients give in a query or, for a delete, in the body. They have the names that Kubernetes uses."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from placement.api import limits
from placement.api.status import ApiError
from placement.model.base import Flag, Int64, Model, Word
from placement.model.selectors import LabelSelector, parse_label_selector
from placement.service.watching import FieldTest, ObjectFilter, parse_field_selector

IncludeObject = Literal["None", "Metadata", "Object"]
_SelectorText = Annotated[str, StringConstraints(max_length=limits.SELECTOR_CHARACTERS)]


class _Query(BaseModel):
    """Unknown parameters are ignored, since clients send many that mean nothing here."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class GetQuery(_Query):
    include_object: IncludeObject = Field("Metadata", description="What each row of a Table carries.")


class _SelectingQuery(_Query):
    label_selector: _SelectorText = Field("", description="Such as `env=prod,tier in (gold,silver),!legacy,size>2`.")
    field_selector: _SelectorText = Field("", description="Tests of `metadata.name` and `metadata.namespace`.")

    def wanted(self, kind: str, namespace: str) -> ObjectFilter:
        """The objects that the path's namespace and the two selectors leave."""
        labels, field_tests = selectors_within_limits(self.label_selector, self.field_selector)
        if namespace:
            field_tests = (FieldTest("namespace", equal=True, value=namespace), *field_tests)
        return ObjectFilter(kind, field_tests, labels if labels.requirements else None)


def selectors_within_limits(labels: str, fields: str = "") -> tuple[LabelSelector, tuple[FieldTest, ...]]:
    if len(labels) > limits.SELECTOR_CHARACTERS:
        raise ApiError(400, f"labelSelector may have at most {limits.SELECTOR_CHARACTERS} characters")
    label_tests, field_tests = parse_label_selector(labels), parse_field_selector(fields)
    if len(field_tests) + len(label_tests.requirements) > limits.SELECTOR_TESTS:
        raise ApiError(400, f"selectors may have at most {limits.SELECTOR_TESTS} tests")
    return label_tests, field_tests


class ListQuery(GetQuery, _SelectingQuery):
    limit: int = Field(0, ge=0, description=f"The page size, up to {limits.PAGE_SIZE}. With none the list is whole.")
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


class PatchQuery(WriteQuery):
    field_manager: str = Field("", description="Who applies. Server-side apply needs it.")
    force: bool = Field(False, description="Server-side apply takes the fields that others own.")


class DeleteQuery(_DryRunQuery):
    grace_period_seconds: int | None = Field(None, description="0 deletes a cluster even if it holds targets.")


class DeleteCollectionQuery(DeleteQuery, _SelectingQuery):
    limit: int = Field(0, ge=0, le=0, description="Refused, since all that the selectors leave is deleted.")


class Preconditions(Model):
    """What the object must still be."""

    uid: Word | None = None
    """Its `metadata.uid`."""
    resource_version: Word | None = None
    """Its `metadata.resourceVersion`."""


class DeleteOptions(Model):
    """A `gracePeriodSeconds` of 0 deletes a cluster even if it holds targets. Nothing has dependents."""

    kind: Word = ""
    """Ignored."""
    api_version: Word = ""
    """Ignored."""
    dry_run: tuple[Literal["All"], ...] = ()
    """With `All`, it checks and answers but deletes nothing."""
    preconditions: Preconditions = Preconditions()
    """It is deleted only if it still meets these."""
    grace_period_seconds: Int64 | None = None
    """With 0, a cluster is deleted even if it holds targets."""
    propagation_policy: Word = ""
    """Ignored."""
    orphan_dependents: Flag = False
    """Ignored."""
