"""A mypy plugin that gives `Model.replace` and `Model.updated` the model's fields as their keyword arguments.

Both methods take `**changes: Any` and validate no value, so without this a wrong type would first show in the store.
"""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, ARG_STAR2, CallExpr, TypeInfo, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import FunctionLike, Instance, Type, TypeVarType, get_proper_type

MODEL = "placement.model.base.Model"
METHODS = (".replace", ".updated")


class ModelCopies(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], FunctionLike] | None:
        if fullname.startswith("placement.") and fullname.endswith(METHODS):
            return _signature
        return None


def _signature(context: MethodSigContext) -> FunctionLike:
    model = get_proper_type(context.type)
    if isinstance(model, TypeVarType):
        model = get_proper_type(model.upper_bound)
    if not isinstance(model, Instance) or not model.type.has_base(MODEL):
        return context.default_signature
    if isinstance(context.context, CallExpr) and ARG_STAR2 in context.context.arg_kinds:
        return context.default_signature  # The names are known only when it runs, and are checked then.
    fields = _fields(model.type)
    return context.default_signature.copy_modified(
        arg_names=list(fields), arg_types=list(fields.values()), arg_kinds=[ARG_NAMED_OPT] * len(fields)
    )


def _fields(model: TypeInfo) -> dict[str, Type]:
    """By name, each with the type that the most derived class gives it."""
    fields = {}
    for base in reversed(model.mro):
        if base.has_base(MODEL):
            for name, symbol in base.names.items():
                variable = symbol.node
                if isinstance(variable, Var) and variable.type and not name.startswith(("_", "model_")):
                    fields[name] = variable.type
    return fields


def plugin(version: str) -> type[Plugin]:
    return ModelCopies
