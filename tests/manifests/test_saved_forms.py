"""The example manifests give the same objects however they were saved."""

import json
import re
from pathlib import Path

import pytest
import yaml

from placement.manifests import load

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"
FILES = [EXAMPLES / name for name in ("fleet.yaml", "workloads.yaml", "policies.yaml", "bindings.yaml")]
TEXT = "---\n".join(file.read_text() for file in FILES)
DOCUMENTS = [document for document in yaml.safe_load_all(TEXT) if document]
LIST = {"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}


def exported(document):
    """As `kubectl get -o yaml` would print it."""
    metadata = document["metadata"] | {
        "creationTimestamp": None,
        "resourceVersion": "4711",
        "generation": 3,
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": '{"kind":"x"}\n'},
        "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}, 'k:{"name":"a"}': {}}}}],
    }
    status = document.get("status") or ({"conditions": None} if "Binding" in document["kind"] else {})
    return document | {"metadata": metadata, "status": status}


def typed_list(document):
    item = {key: value for key, value in document.items() if key not in ("apiVersion", "kind")}
    return {"apiVersion": document["apiVersion"], "kind": document["kind"] + "List", "metadata": {}, "items": [item]}


def with_shared_parts(value, seen):
    """Equal containers become one, which a YAML dump writes as an anchor and aliases."""
    if isinstance(value, dict):
        value = {key: with_shared_parts(item, seen) for key, item in value.items()}
    elif isinstance(value, list):
        value = [with_shared_parts(item, seen) for item in value]
    return seen.setdefault(json.dumps(value), value)


FORMS = {
    "UTF-8 with a mark": TEXT.encode("utf-8-sig"),
    "UTF-16 from PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + TEXT).encode("utf-16-be"),
    "UTF-16 with no mark": TEXT.encode("utf-16-le"),
    "UTF-32": TEXT.encode("utf-32"),
    "big-endian UTF-16 with no mark": TEXT.encode("utf-16-be"),
    "big-endian UTF-32": ("\ufeff" + TEXT).encode("utf-32-be"),
    "UTF-32 with no mark": TEXT.encode("utf-32-le"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "marked files joined with cat": b"".join(("---\n" + file.read_text()).encode("utf-8-sig") for file in FILES),
    "empty documents": "---\n\n---\n"
    + TEXT.replace("---\n", "---\n# Source: empty.yaml\n---\nnull\n...\n---\n")
    + "---",
    "comments and trailing spaces": TEXT.replace("\n", "  # größer: 大\n"),
    "no final newline": TEXT.rstrip(),
    "unquoted conditions": TEXT.replace('"True"', "True").replace('"False"', "false"),
    "whole numbers with a point": re.sub(r"(replicas|Groups|Num): (\d+)", r"\1: \2.0", TEXT),
    "sorted keys": yaml.safe_dump_all(DOCUMENTS, indent=4),
    "flow style": yaml.safe_dump_all(DOCUMENTS, default_flow_style=True),
    "explicit tags": yaml.safe_dump_all(DOCUMENTS, canonical=True),
    "anchors": yaml.safe_dump(with_shared_parts(LIST, {})),
    "a List": yaml.safe_dump(LIST),
    "typed lists": yaml.safe_dump_all(map(typed_list, DOCUMENTS)),
    "an export": yaml.safe_dump(LIST | {"items": [exported(each) for each in DOCUMENTS], "metadata": {}}),
    "a JSON export": json.dumps(LIST | {"items": [exported(each) for each in DOCUMENTS]}, indent=4),
    "JSON": json.dumps(LIST),
    "JSON with tabs, in UTF-16": json.dumps(LIST, indent="\t").encode("utf-16"),
    "JSON whose numbers have a point": re.sub(r'(replicas|Groups|Num)": (\d+)', r'\1": \2.0', json.dumps(LIST)),
    "a JSON array": json.dumps(DOCUMENTS),
    "JSON lines": "\n".join(map(json.dumps, DOCUMENTS)),
    "JSON between separators": "\n---\n".join(map(json.dumps, DOCUMENTS)),
}


def meaning(loaded):
    return [(each.kind, each.key, each.metadata.labels, each.spec, each.status) for each in loaded.objects]


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_a_saved_form_gives_the_clean_result(read, content):
    clean, loaded = load(FILES), read(content, "saved")
    assert len(clean.objects) == 11
    assert meaning(loaded) == meaning(clean)
    assert not loaded.warnings
