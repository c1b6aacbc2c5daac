"""Gives each scalar the meaning that its field calls for: `no` is text in a label and false in a flag."""

import difflib
import re
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from placement.manifests.document import Unquoted
from placement.manifests.repeats import Contested
from placement.manifests.shapes import ANYTHING, Shape, field_shapes, ignores_other_fields
from placement.model.exports import APPLIED_PLACEMENT
from placement.model.objects import InvalidObjectError, Path, validate
from placement.model.pod_details import POD_ANNOTATION

M = TypeVar("M", bound=BaseModel)
Faults = list[tuple[Path, str]]
"""Each a field, and what is wrong with it."""

_FLAGS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)
_WHOLE_NUMBER = re.compile(r"(?P<digits>[+-]?(?:0|[1-9](?:_?[0-9]){0,18}))(?:\.0*)?").fullmatch
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,16}|0o[0-7]{1,21}").fullmatch
_WITH_EXPONENT = re.compile(r"[+-]?[0-9]{1,19}(?:\.[0-9]{0,19})?[eE]\+?[0-9]{1,2}").fullmatch  # As Helm writes 1e+06.
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]+").fullmatch

_ANNOTATIONS, _LABELS = ("metadata", "annotations"), ("metadata", "labels")
_READ_ANNOTATIONS = (POD_ANNOTATION, APPLIED_PLACEMENT)


class Conformed(NamedTuple):
    """A value that is ready to be validated, and the faults that validation would no longer see."""

    value: Any
    faults: Faults


def read_as(model: type[M], value: Any, *, is_yaml: bool) -> M:
    """Validate a parsed document, raising InvalidObjectError with every fault in it."""
    conformed, faults = conform_to(model, value, is_yaml=is_yaml)
    try:
        result = validate(model, conformed)
    except InvalidObjectError as error:
        already_named = {path for path, _ in faults}
        found = zip(error.paths, error.problems, strict=True)
        faults += [(path, problem.message) for path, problem in found if path not in already_named]
    if faults:
        raise InvalidObjectError(faults)
    return result


def conform_to(model: type, value: Any, *, is_yaml: bool) -> Conformed:
    """A copy without null fields and, for YAML, with each scalar read as its field's type. Validation does the rest."""
    walk = _Walk(is_yaml, is_excerpt=ignores_other_fields(model))
    return Conformed(walk.copy(Shape(model=model), value, ()), walk.faults)


class _Walk:
    """Goes through a value and the shape that it should have, side by side."""

    def __init__(self, is_yaml: bool, *, is_excerpt: bool) -> None:
        self._is_yaml = is_yaml
        # Helm leaves an entry with no value where one is unset. Of a workload's labels, kubectl drops it too.
        self._may_lack_values = (_ANNOTATIONS, _LABELS) if is_excerpt else (_ANNOTATIONS,)
        self.faults: Faults = []

    def copy(self, shape: Shape, value: Any, path: Path) -> Any:
        if isinstance(value, list):
            item_shape = shape.items or ANYTHING
            return [self.copy(item_shape, item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            if type(value) is Contested:
                _note_what_is_read(shape, value, path)
            if shape.model:
                return self._fields(shape.model, value, path)
            return self._mapping(shape.values or ANYTHING, value, path)
        # JSON says which type it means, though some writers give every number a point.
        is_pointed_count = shape.scalar is int and isinstance(value, float)
        if self._is_yaml or is_pointed_count:
            return self._scalar(shape, value, path)
        return value

    def _fields(self, model: type, given: dict[str, Any], path: Path) -> dict[str, Any]:
        """An unknown field is kept for validation to refuse, unless the model would ignore it."""
        shapes = field_shapes(model)
        fields = {}
        for key, item in given.items():
            if key not in shapes and ignores_other_fields(model):
                meant = _nearest_field(key, model)
                if meant and meant not in given:
                    self.faults.append(((*path, key), f"unknown field; did you mean {meant}?"))
            elif item is not None:
                fields[key] = self.copy(shapes.get(key, ANYTHING), item, (*path, key))
        return fields

    def _mapping(self, value_shape: Shape, given: dict[str, Any], path: Path) -> dict[str, Any]:
        entries = {}
        for key, item in given.items():
            if item is not None:
                entries[key] = self.copy(value_shape, item, (*path, key))
            elif value_shape.scalar in (str, int) and path[-2:] not in self._may_lack_values:
                # Dropping the entry would silently widen a selector or lift a request.
                message = 'has no value; give one, in quotes if it is "null" or empty, or remove it'
                self.faults.append(((*path, key), message))
        return entries

    def _scalar(self, shape: Shape, value: Any, path: Path) -> Any:
        was_quoted = type(value) is str
        if value is None or was_quoted:
            return value
        text = str(value).lower() if isinstance(value, bool) else str(value)  # Just as it was typed.
        if shape.scalar is str:
            is_condition_status = isinstance(value, bool) and text.title() in shape.choices  # "True" or "False".
            return text.title() if is_condition_status else text
        if shape.scalar is bool:
            if text.lower() not in _FLAGS:
                self.faults.append((path, "must be true or false"))
            return _FLAGS.get(text.lower(), text)
        if shape.scalar in (int, float) and _LEADING_ZERO(text):
            message = f"{text[:40]} is octal to some tools and decimal to others; drop the leading zero"
            self.faults.append((path, message))
        whole = _whole_number(text) if shape.scalar is int else None
        if whole is not None:
            return whole
        return text if isinstance(value, Unquoted) else value


def _whole_number(text: str) -> int | None:
    """None unless the text is a whole number in one of YAML's spellings."""
    plain = _WHOLE_NUMBER(text)
    if plain:
        return int(plain["digits"])
    if _OTHER_BASE(text):
        return int(text, base=0)
    if _WITH_EXPONENT(text) and Fraction(text).denominator == 1:
        return int(Fraction(text))
    return None


def _note_what_is_read(shape: Shape, given: Contested, path: Path) -> None:
    """Annotations and free-form values are only kept, so a repeated key in them decides nothing."""
    for key in given.repeats:
        if shape.model:
            is_read = key in field_shapes(shape.model)
        elif path[-2:] == _ANNOTATIONS:
            is_read = key in _READ_ANNOTATIONS
        else:
            is_read = shape.values not in (None, ANYTHING)
        if is_read:
            given.note_read(key)


@lru_cache(maxsize=4096)
def _nearest_field(key: str, model: type) -> str | None:
    """The field that an ignored key nearly names. Ignoring `replica: 5` would place one replica."""
    names = {name.lower(): name for name in field_shapes(model)}
    nearest = difflib.get_close_matches(key[:100].lower(), names, n=1, cutoff=0.85)
    return names[nearest[0]] if nearest else None
