"""An explanation as the API and `placement explain` both give it. It imports no web framework."""

from placement.model.base import Document
from placement.model.reports import Explanation


def explanation_document(explanation: Explanation) -> Document:
    """Unlike an object, it has every field, so that its readers need know no defaults."""
    head = {"kind": "Explanation", "apiVersion": explanation.binding.api_version}
    report = explanation.model_dump(mode="json", exclude={"binding"})
    return head | report | {"binding": explanation.binding.document()}
