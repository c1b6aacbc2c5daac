"""YAML as kubectl reads it in a kubeconfig. PyYAML alone would refuse, or misread, some files that kubectl takes."""

from contextlib import suppress
from typing import Any

import orjson
import yaml
from yaml.composer import Composer

_STANDARD = "tag:yaml.org,2002:"
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def first_document(content: bytes) -> Any:
    """None if it is empty. Whatever follows it, such as a trailing `---`, is not read. Raises yaml.YAMLError."""
    with suppress(orjson.JSONDecodeError):  # JSON is YAML too, all but the way in which it escapes an emoji.
        return orjson.loads(content)
    loader = _Loader(content)
    try:
        return loader.get_data() if loader.check_data() else None
    finally:
        loader.dispose()


class _Loader(_SafeLoader):  # type: ignore[misc]
    """Composes in Python, since the C composer refuses an anchor that is defined twice, as merged files have them."""

    check_node = Composer.check_node
    get_node = Composer.get_node
    compose_document = Composer.compose_document
    compose_scalar_node = Composer.compose_scalar_node
    compose_sequence_node = Composer.compose_sequence_node
    compose_mapping_node = Composer.compose_mapping_node

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node | None:
        event = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)
        return Composer.compose_node(self, parent, index)

    def resolve(self, kind: type[yaml.Node], value: str | None, implicit: Any) -> str:
        """The tag of a node that has none. To kubectl a date, `12:30` and `=` are text."""
        tag: str = super().resolve(kind, value, implicit)
        is_base_sixty = tag in (f"{_STANDARD}int", f"{_STANDARD}float") and ":" in str(value)
        if is_base_sixty or tag in (f"{_STANDARD}timestamp", f"{_STANDARD}value"):
            return f"{_STANDARD}str"
        return tag

    def construct_untagged(self, node: yaml.Node) -> Any:
        """kubectl ignores a tag that it does not know."""
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        return node.value


_Loader.add_constructor(None, _Loader.construct_untagged)
