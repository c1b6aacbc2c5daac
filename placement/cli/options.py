"""The options and arguments that several commands take."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def remember(context: typer.Context, option: typer.CallbackParam, value: str | None) -> None:
    """Keep an option that may come before or after the command's name. The later one wins."""
    if value is not None:
        context.meta[str(option.name)] = value


def comma_separated(values: list[str] | None) -> tuple[str, ...]:
    """The values of a repeatable option, each of which may be a list such as `a,b`."""
    return tuple(part.strip() for value in values or () for part in value.split(","))


def _namespace(context: typer.Context, value: str | None) -> str | None:
    return context.meta.get("namespace") if value is None else value


def _output(context: typer.Context, option: typer.CallbackParam, value: Format) -> Format:
    source = context.get_parameter_source(str(option.name))
    return context.meta.get("output", value) if source and source.name == "DEFAULT" else value


Files = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable."),
]
MoreFiles = Annotated[list[str] | None, typer.Argument(metavar="PATH", help="More paths, as after -f *.yaml.")]
Output = Annotated[
    Format, typer.Option("--output", "-o", case_sensitive=False, callback=_output, help="The form of the result.")
]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", callback=_namespace, help="The namespace, if not `default`."),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Bindings of every namespace.")]
Selector = Annotated[
    str | None, typer.Option("--selector", "-l", metavar="LABELS", help="Select by label, as in env=prod,!legacy.")
]
Profile = Annotated[
    str | None, typer.Option("--profile", metavar="NAME", help="The profile of bindings that name no scheduler.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check and report, but write nothing.")]
BindingName = Annotated[str, typer.Argument(metavar="NAME", help="A binding, as NAME or NAMESPACE/NAME.")]
