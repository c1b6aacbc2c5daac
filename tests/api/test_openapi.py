import json
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import jsonpatch

from tests.api.serving import BINDINGS, CLUSTERS
from tests.builders import binding, cluster, weights

# Real names take the generated bodies past the lookup, and a timeout ends the watches.
CONFIG = """
[parameters]
"path.namespace" = "default"
"path.name" = "web"
"query.timeoutSeconds" = 1
"""


def test_generated_requests_cause_no_server_error(serve, postgres_url, tmp_path):
    api = serve(postgres_url)
    api.apply(cluster("web", 8), binding("web", 2, 1))
    api.settle()
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    options = (
        "--seed 1 --max-examples 5 --phases fuzzing --checks not_a_server_error --generation-database none"
        " --suppress-health-check all --no-shrink --warnings off"
    )
    done = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", f"{api.server.url}/openapi.json", *options.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 150


def test_the_document_has_nothing_that_kubectl_misreads_and_every_reference_resolves(api):
    document = api.get("/openapi/v3/apis/work.karmada.io/v1alpha2").json()
    text = json.dumps(document)
    assert not re.search(r'"(anyOf|const|exclusiveMinimum|propertyNames)"|"type": (\[|"null")|strategic', text)
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', text)) <= document["components"]["schemas"].keys()
    assert all(path.startswith("/apis/work.karmada.io/v1alpha2/") for path in document["paths"])


ODD_VALUES = ["", "\0", "é" * 300, "x" * 40000, "1e99", -1, 2**31 - 1, 2**63, 1.5, True, None, [], [[]], {}, {"\0": 1}]


def places(value, path=""):
    """The JSON pointer of everything inside a document."""
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in inside:
        yield f"{path}/{key}"
        yield from places(item, f"{path}/{key}")


def test_a_valid_object_with_one_odd_value_causes_no_server_error(serve, postgres_url):
    """Generated bodies are seldom valid, so they seldom reach the database or the engine. These do."""
    api, chance = serve(postgres_url), random.Random(1)
    taints = [{"key": "gpu", "value": "yes", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}]
    given = {
        CLUSTERS: cluster("web", 8, labels={"env": "prod"}, region="eu", taints=taints, apiEndpoint="https://a"),
        BINDINGS: binding("web", 2, 1, weights(web=1), on={"web": 2}, match={"env": "prod"}, priority=1),
    }
    api.apply(*given.values())
    codes = Counter()
    for collection, valid in given.items():
        for place in places(valid.document()):
            for value in chance.sample(ODD_VALUES, 3):
                odd = jsonpatch.apply_patch(valid.document(), [{"op": "replace", "path": place, "value": value}])
                reply = api.merge(f"{collection}/web", odd)
                assert reply.status_code < 500, (place, value)
                if reply.is_success:
                    assert api.post("/decide", json=odd).status_code < 500, (place, value)
                    assert api.get("/ui/bindings/default/web").is_success, (place, value)
                    assert api.get("/ui/clusters/web").is_success, (place, value)
                codes[reply.status_code] += 1
    assert min(codes[200], codes[422]) > 10


def test_every_field_is_described_and_kubectl_explains_it(api, tmp_path):
    schemas = api.get("/openapi.json").json()["components"]["schemas"]
    fields = {
        f"{name}.{field}": each for name in schemas for field, each in schemas[name].get("properties", {}).items()
    }
    assert (len(fields) > 500, [name for name, each in fields.items() if not each.get("description")]) == (True, [])
    explained = " ".join(api.kubectl(tmp_path, "explain", "rb.spec.placement.spreadConstraints").stdout.split())
    assert "maxGroups <integer> The most groups to use. 0 sets no limit." in explained
