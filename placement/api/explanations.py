"""An explanation as the API and `placement explain` both give it. It imports no web framework."""

from placement.model.base import Document
from placement.model.reports import Explanation


def explanation_document(explanation: Explanation) -> Document:
    """The explanation as plain data.

    It has every field, so that its readers need know no defaults. The binding in it is written as any object is, with
    only the fields that are set.
    """
    return {
        "kind": "Explanation",
        "apiVersion": explanation.binding.api_version,
        **explanation.model_dump(mode="json", exclude={"binding"}),
        "binding": explanation.binding.document(),
    }
