"""The options and arguments that several commands take."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    """What -o may ask for."""

    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def remember(context: typer.Context, option: typer.CallbackParam, value: str | None) -> None:
    """Keep in `context.meta` an option that may come before or after the command's name. The later one wins."""
    if value is not None:
        context.meta[str(option.name)] = value


def comma_separated(values: list[str] | None) -> tuple[str, ...]:
    """The values of a repeatable option, each of which may be a list such as `a,b`."""
    if not values:
        return ()
    return tuple(part.strip() for part in ",".join(values).split(","))


def _own_or_earlier_namespace(context: typer.Context, value: str | None) -> str | None:
    """The command's own -n or, with none, the one that came before the command's name."""
    return context.meta.get("namespace") if value is None else value


def _own_or_earlier_output(context: typer.Context, option: typer.CallbackParam, value: Format) -> Format:
    """The command's own -o, then the one that came before the command's name, and then the command's default."""
    source = context.get_parameter_source(str(option.name))
    is_default = source is not None and source.name == "DEFAULT"
    if is_default and "output" in context.meta:
        return Format(context.meta["output"])
    return value


Files = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable."),
]
MoreFiles = Annotated[list[str] | None, typer.Argument(metavar="PATH", help="More paths, as after -f *.yaml.")]
Output = Annotated[
    Format,
    typer.Option(
        "--output", "-o", case_sensitive=False, callback=_own_or_earlier_output, help="The form of the result."
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", callback=_own_or_earlier_namespace, help="The namespace, if not `default`."
    ),
]
OnlyNamespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        callback=_own_or_earlier_namespace,
        help="Only this namespace, not all of them. For a name or a manifest that gives none, it replaces `default`.",
    ),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Bindings of every namespace.")]
Selector = Annotated[
    str | None, typer.Option("--selector", "-l", metavar="LABELS", help="Select by label, as in env=prod,!legacy.")
]
Profile = Annotated[
    str | None, typer.Option("--profile", metavar="NAME", help="The profile of bindings that name no scheduler.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check and report, but write nothing.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="A binding may be NAMESPACE/NAME.")]
BindingName = Annotated[
    str,
    typer.Argument(metavar="NAME", help="A binding, as NAME or NAMESPACE/NAME, or its resource, as in deployment/web."),
]
ApplySet = Annotated[
    str | None, typer.Option("--set", metavar="NAME", help="The set that the files' bindings belong to.")
]
InSet = Annotated[str | None, typer.Option("--set", metavar="NAME", help="The bindings that were applied as this set.")]
Prune = Annotated[bool, typer.Option("--prune", help="Delete the bindings of the set that the files no longer give.")]
WarningsAsErrors = Annotated[
    bool, typer.Option("--warnings-as-errors", help="If the manifests give a warning, do nothing and exit with 2.")
]

TYPE_HELP = "clusters, bindings or quotas; rb or crb for one kind of binding; or a kind, as in deployment/web."
