"""Describes the interface of whichever `placement` is imported, as lines of the form `subject: fact`.

`record.py` runs this on the released code and the tests run it on the present code, so it must work on both.
"""

import dataclasses
import enum
import inspect
import os
import re
import typing
from unittest import mock

import pydantic
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

import placement
import placement.api.server
import placement.plugin
from placement.cli.main import build

# Of these two classes, only what docs/plugins.md names is public. The outside plugins use their other attributes.
_DOCUMENTED_METHODS = {"Cycle": (), "Fleet": ("nobody", "everybody", "named", "having")}
_DOCUMENTS = ("Cluster", "ResourceBinding", "Explanation", "Settings")


def commands(command=None, subject="placement"):
    command = command or build()
    yield f"{subject}: exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        if parameter in arguments:
            names = [f"argument {arguments.index(parameter) + 1}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        for name in names:
            yield f"{subject}: {name} {'is a switch' if getattr(parameter, 'is_flag', False) else 'takes a value'}"
        yield from _parameter_facts(subject, names[0], parameter)
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{subject} {name}")


def _parameter_facts(subject, name, parameter):
    if parameter.required:
        yield f"{subject}: requires {name}"
    elif parameter.default is not None:
        yield f"{subject}: {name} defaults to {getattr(parameter.default, 'value', parameter.default)!r}"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{subject}: {name} may be repeated"
    for choice in _choices(parameter.type_descriptor.annotation):
        yield f"{subject}: {name} accepts {choice}"


def _choices(annotation):
    if isinstance(annotation, enum.EnumMeta):
        return [member.value for member in annotation]
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [choice for argument in typing.get_args(annotation) for choice in _choices(argument)]


def settings():
    with mock.patch.dict(os.environ, XDG_STATE_HOME="/state"):
        defaults = placement.Settings()
        for name, default in defaults:
            shown = default.get_secret_value() if isinstance(default, pydantic.SecretStr) else default
            yield f"{name}: defaults to {shown!r}"
            variable = f"PLACEMENT_{name.upper()}"
            if _has_an_effect(variable, defaults):
                yield f"{name}: is read from {variable}"


def _has_an_effect(variable, defaults):
    with mock.patch.dict(os.environ, {variable: "["}):
        try:
            return placement.Settings() != defaults
        except pydantic.ValidationError:
            return True


def serve(start):
    """Call `start`, which starts a server. Give its result, and the application that the server built."""
    create_app, built = placement.api.server.create_app, []

    def create_and_keep(*arguments, **options):
        built.append(create_app(*arguments, **options))
        return built[-1]

    with mock.patch("placement.api.server.create_app", create_and_keep):
        return start(), built[0]


def routes(app):
    for route in _flattened(app.routes):
        for method in route.methods:
            yield f"{method} {_unnamed(route.path)}: exists"
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            subject = f"{method.upper()} {_unnamed(path)}"
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "query":
                    yield f"{subject}: takes {parameter['name']}"
                    if parameter.get("required"):
                        yield f"{subject}: requires {parameter['name']}"


def _flattened(found):
    for route in found:
        if hasattr(route, "original_router"):
            yield from _flattened(route.original_router.routes)
        else:
            yield route


def _unnamed(path):
    """A client does not see what a path's parameters are called."""
    return re.sub(r"\{[^}]*\}", "{}", path)


def metrics(scraped):
    """`scraped` is the text of /metrics. A counter that has no series yet shows its labels only in the registry."""
    for family in text_string_to_metric_families(scraped):
        if family.name.startswith("placement_") and not family.name.endswith("_created"):
            yield f"{family.name}: is a {family.type}"
            labels = {label for sample in family.samples for label in sample.labels} - {"le"}
            labels.update(getattr(REGISTRY._names_to_collectors.get(family.name), "_labelnames", ()))
            yield from (f"{family.name}: has the label {label}" for label in labels)


def views(columns_by_view):
    for view, columns in columns_by_view.items():
        yield from (f"{view}: column {number:02} is {name}" for number, name in enumerate(columns, 1))


def python():
    for module in (placement, placement.plugin):
        for name in module.__all__:
            subject, value = f"{module.__name__}.{name}", getattr(module, name)
            yield f"{subject}: exists"
            if inspect.isfunction(value):
                yield from _signature(subject, value)
            elif name in _DOCUMENTED_METHODS:
                for method in _DOCUMENTED_METHODS[name]:
                    yield from _signature(f"{subject}.{method}", getattr(value, method))
            elif inspect.isclass(value):
                yield from _class_facts(subject, value)
            elif isinstance(value, int):
                yield f"{subject}: equals {value}"
    for name in _DOCUMENTS:
        yield from _nested_fields(f"placement.{name}", getattr(placement, name))
    for name in ("Cluster", "ResourceBinding"):
        for part in ("metadata", "spec", "status"):
            yield from _class_facts(f"placement.{name}.{part}", getattr(placement, name).model_fields[part].annotation)


def _class_facts(subject, kind):
    for base in kind.__mro__[1:]:
        if base.__name__ in (*placement.__all__, *placement.plugin.__all__, "tuple", "Exception"):
            yield f"{subject}: is a {base.__name__}"
    own_classes = [each for each in kind.__mro__ if each.__module__.startswith("placement")]
    names = {name for each in own_classes for name in vars(each)} | set(_fields(kind))
    for name in names:
        if not name.startswith(("_", "model_")):
            yield f"{subject}: has {name}"
            if inspect.isfunction(getattr(kind, name, None)):
                yield from _signature(f"{subject}.{name}", getattr(kind, name))
    has_own_constructor = any(vars(each).keys() & {"__init__", "__new__"} for each in own_classes)
    if has_own_constructor and not issubclass(kind, pydantic.BaseModel) and typing.Protocol not in kind.__bases__:
        yield from _signature(subject, kind)


def _signature(subject, function):
    yield f"{subject}: can be called"
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{subject}: takes any {parameter.kind.description} arguments"
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{subject}: argument {position} is {parameter.name}"
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{subject}: takes the keyword {parameter.name}"
        if parameter.default is parameter.empty:
            yield f"{subject}: requires {parameter.name}"
        else:
            yield f"{subject}: {parameter.name} defaults to {parameter.default!r}"


def _nested_fields(subject, annotation):
    """Every field at any depth, by the path that leads to it: the classes on the way have no public names."""
    for argument in typing.get_args(annotation):
        yield from _nested_fields(subject, argument)
    for name, inner in _fields(annotation).items():
        yield f"{subject}: has {name}"
        yield from _nested_fields(f"{subject}.{name}", inner)


def _fields(kind):
    if inspect.isclass(kind) and issubclass(kind, pydantic.BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind) and inspect.isclass(kind):
        return {field.name: field.type for field in dataclasses.fields(kind)}
    return {}
