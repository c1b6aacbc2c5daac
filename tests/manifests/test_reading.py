import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.manifests import load, parse_body, sources
from placement.model.errors import InputError

CLUSTER = "apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata:\n  name: east\n"
BINDING = """\
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: web}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, name: web}
"""


def named(name):
    return CLUSTER.replace("east", name)


def names(loaded):
    return [each.key.name for each in loaded.objects]


@pytest.mark.parametrize(
    "typed", ["no", "Yes", "on", "y", "true", "False", "1.10", "1.5", "010", "0x1F", "1e3", "1_000", "42", "2026-01-02"]
)
def test_an_unquoted_scalar_is_text_as_typed_where_text_is_expected(read, typed):
    (cluster,) = read(CLUSTER + f"  labels: {{v: {typed}, {typed}: k}}\nspec:\n  zones: [{typed}]\n").objects
    assert cluster.metadata.labels == {"v": typed, typed: "k"}
    assert cluster.spec.zones == (typed,)


def test_an_unquoted_timestamp_is_a_time_or_text_by_its_field(read):
    stamp = "2026-01-02T03:04:05+01:00"
    (cluster,) = read(CLUSTER + f"  creationTimestamp: {stamp}\n  annotations:\n    at: {stamp}\n").objects
    assert cluster.metadata.annotations == {"at": stamp}
    assert cluster.metadata.creation_timestamp.hour == 2


@pytest.mark.parametrize(("typed", "meant"), [("yes", True), ("True", True), ("off", False), ("NO", False)])
def test_yaml_booleans_are_flags_where_a_flag_is_expected(read, typed, meant):
    assert read(BINDING + f"  suspension: {{scheduling: {typed}}}\n").objects[0].spec.suspended is meant


@pytest.mark.parametrize(("typed", "milli"), [("2", 2000), ("0.1", 100), ("1.10", 1100), ("1e3", 10**6), (".5", 500)])
def test_unquoted_numbers_are_exact_quantities(read, typed, milli):
    (binding,) = read(BINDING + f"  replicaRequirements: {{resourceRequest: {{cpu: {typed}}}}}\n").objects
    assert binding.spec.requirements.request["cpu"] == milli


@pytest.mark.parametrize(("typed", "count"), [("3.0", 3), ("1e+06", 10**6), ("2.5e1", 25), ("0x10", 16), ("0o10", 8)])
def test_a_count_may_be_spelt_in_any_way_that_has_one_meaning(read, typed, count):
    assert read(BINDING + f"  replicas: {typed}\n").objects[0].spec.replicas == count


def test_an_annotation_may_have_capitals_in_its_prefix_or_no_value(read):
    (cluster,) = read(CLUSTER + "  annotations: {Example.com/Owner: ada, unset: }\n").objects
    assert cluster.metadata.annotations == {"Example.com/Owner": "ada"}


def test_a_workloads_label_with_no_value_is_dropped_as_by_kubectl(read):
    text = (
        "{apiVersion: v1, kind: Service, metadata: {name: web, labels: {app: web, version: }}}\n---\n"
        "{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: p},"
        " spec: {resourceSelectors: [{apiVersion: v1, kind: Service}]}}"
    )
    assert read(text).objects[0].metadata.labels == {"app": "web"}


def test_merge_keys_fill_in_only_what_is_not_given(read):
    text = CLUSTER + "  annotations: &a {x: first, y: first}\n  labels:\n    x: own\n    <<: [*a, {y: later, z: 010}]\n"
    assert read(text).objects[0].metadata.labels == {"x": "own", "y": "first", "z": "010"}


def test_a_binding_with_no_namespace_gets_the_given_one(read):
    assert read(BINDING).objects[0].key == ("default", "web")
    assert read(json.dumps(yaml.safe_load(BINDING)), namespace="shop").objects[0].key == ("shop", "web")


FAULTS = {
    "an octal count": (BINDING + "  replicas: 010\n", "in.yaml:6: spec.replicas: 010 is octal to some tools"),
    "a fractional count": (BINDING + "  replicas: 2.5\n", "in.yaml:6: spec.replicas: must be a whole number"),
    "a fraction with an exponent": (BINDING + "  replicas: 2.55e1\n", "spec.replicas: must be a whole number"),
    "too many resources": (
        BINDING + "  replicaRequirements:\n    resourceRequest:\n" + "".join(f"      r{n}: 1\n" for n in range(257)),
        "in.yaml:7: spec.replicaRequirements.resourceRequest: one object may name at most 256",
    ),
    "a flag as a count": (BINDING + "  replicas: true\n", "in.yaml:6: spec.replicas: must be a whole number"),
    "a word as a flag": (BINDING + "  propagateDeps: maybe\n", "in.yaml:6: spec.propagateDeps: must be true or false"),
    "a selector label with no value": (
        BINDING + "  placement:\n    clusterAffinity:\n      labelSelector:\n        matchLabels:\n          env:\n",
        "in.yaml:10: spec.placement.clusterAffinity.labelSelector.matchLabels.env: has no value",
    ),
    "a misspelt field": (
        BINDING + "  placement:\n    clusterAfinity: {}\n",
        "in.yaml:7: spec.placement.clusterAfinity: unknown field; did you mean clusterAffinity?",
    ),
    "a duplicate key": (CLUSTER + "  name: west\n", "in.yaml:5: metadata.name: is given twice, first on line 4"),
    "a missing separator": (CLUSTER + CLUSTER, "in.yaml:5: apiVersion: is given twice, first on line 1; is a --- line"),
    "the same object, differing": (
        CLUSTER + "---\n" + CLUSTER + "spec: {region: eu}\n",
        "in.yaml:6: Cluster east is also at in.yaml:1, and differs",
    ),
    "a misspelt kind": (BINDING.replace("Binding", "Bindng"), "in.yaml:2: kind: unknown kind; did you mean Resource"),
    "a foreign kind in our group": (CLUSTER.replace("kind: Cluster", "kind: Fleet"), "in.yaml:2: kind: unknown kind"),
    "a wrong version": (
        CLUSTER.replace("v1alpha1", "v1"),
        "in.yaml:1: apiVersion: must be 'cluster.karmada.io/v1alpha1'",
    ),
    "no kind": ("apiVersion: v1\n", "in.yaml:1: kind: required field is missing"),
    "prose": ("hello\n", "in.yaml:1: must be a mapping"),
    "a List with no list": ("apiVersion: v1\nkind: List\nitems: 3\n", "in.yaml:3: items: must be a list"),
    "a tab": (CLUSTER.replace("  name", "\tname"), "in.yaml:4: not valid YAML: the line is indented with a tab"),
    "no-break indentation": (CLUSTER.replace("  name", "\xa0\xa0name"), "no-break or other special space"),
    "a no-break space after keys": (CLUSTER.replace(": ", ":\xa0"), "in.yaml:1: has a no-break or other special space"),
    "a template": (CLUSTER.replace("east", "{{ .Values.name }}"), "in.yaml:4: looks like a template"),
    "a Markdown fence": (f"```yaml\n{CLUSTER}```\n", "in.yaml:1: not valid YAML: remove the ``` lines"),
    "a tag": (CLUSTER.replace("east", "!!python/name:os.getcwd x"), "in.yaml:4: metadata.name: YAML tags"),
    "an alias with no anchor": (CLUSTER + "spec: *nowhere\n", "in.yaml:5: the alias has no finished anchor"),
    "an alias inside its anchor": (CLUSTER + "spec: &a {zones: *a}\n", "in.yaml:5: the alias has no finished anchor"),
    "a merge of text": (CLUSTER + "spec: {<<: text}\n", "in.yaml:5: spec.<<: must be a mapping"),
    "another encoding": ((CLUSTER + "# größer\n").encode("cp1252"), "in.yaml:5: is not valid UTF-8 text"),
    "a mark and another encoding": (b"\xef\xbb\xbfa: 1\n\n\xe9: 2\n", "in.yaml:3: is not valid UTF-8 text"),
    "damaged UTF-16": (("\ufeff" + CLUSTER).encode("utf-16-be") + b"\xdc\0", "in.yaml:5: is not valid UTF-16-BE text"),
    "a control character": (CLUSTER + "# \x01\n", "in.yaml:5: holds a control character"),
    "nothing": ("# nothing\n---\n", "no objects in in.yaml"),
    "deep YAML": ("a: " + "[" * 100_000, "in.yaml:1: is nested more than 100 levels deep"),
    "deep JSON": ('{"a":' * 101 + "1" + "}" * 101, "is nested more than 100 levels deep"),
    "very deep JSON": ('{"a":' * 100_000, "is nested more than 100 levels deep"),
    "depth through aliases": (
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        "is nested more than 100 levels deep",
    ),
    "an alias bomb": (
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
        "aliases expand to more than 2,000,000 values",
    ),
}


@pytest.mark.parametrize(("content", "expected"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_place(refused, content, expected):
    assert expected in refused(content)[0]


def test_json_faults_have_lines_too(refused):
    good = yaml.safe_load(CLUSTER)
    bad = good | {"metadata": {"name": "west", "labels": {"v": 1.10, "n": None}}, "spec": {"regoin": "eu"}}
    text = json.dumps({"kind": "List", "items": [good, bad]}, indent=1).replace('"east"', '"a",\n"name": "east"')
    assert refused(text, "in.json") == [
        "in.json:9: items[0].metadata.name: is given twice, first on line 8",
        "in.json:18: metadata.labels.v: must be text; put it in quotes",
        'in.json:19: metadata.labels.n: has no value; give one, in quotes if it is "null" or empty, or remove it',
        "in.json:23: spec.regoin: unknown field; did you mean region?",
    ]
    assert refused('{"a": 1,\n "b" 2}', "in.json") == ["in.json:2: not valid JSON: expecting ':' delimiter at column 6"]


def test_an_escaped_colon_cannot_hide_a_duplicate_json_key(refused):
    text = json.dumps(yaml.safe_load(CLUSTER) | {"spec": {"id": "COLON"}}).replace('"COLON"', r'"x", "id": "\u003a"')
    assert refused(text, "in.json") == ["in.json:1: spec.id: is given twice, first on line 1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```json\n{}\n```", "in.json:1: not valid JSON: remove the ``` lines"),
        ('{\n  // why\n  "a": 1}', "in.json:2: not valid JSON: it cannot have comments"),
        ('{"a": [1,\n]}', "comma"),
    ],
)
def test_a_common_slip_in_json_is_named(refused, text, expected):
    assert expected in refused(text, "in.json")[0]


@pytest.mark.parametrize("scalar", ["NaN", "-Infinity", "1e999", r'"\ud800"'])
def test_what_json_does_not_allow_is_refused_at_its_line_in_any_value_of_a_file(refused, scalar):
    (problem,) = refused(f'{{}}\n{{"a":\n{scalar}}}', "in.json")
    assert problem.startswith("in.json:3: not valid JSON")


@pytest.mark.parametrize("innermost", ["[1]", "[]", "{}", '{"a": 1}'])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_json_may_be_nested_as_deep_as_the_limit_and_no_deeper(opening, closing, innermost):
    def nested(levels):
        return ('{"a":' + opening * (levels - 2) + innermost + closing * (levels - 2) + "}").encode()

    assert parse_body(nested(100)) == json.loads(nested(100))
    with pytest.raises(InputError, match="body:1: is nested more than 100 levels deep"):
        parse_body(nested(101))


def test_reading_the_settings_does_not_import_what_only_workloads_need():
    script = "import sys, placement.settings; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"placement.manifests.loading", "placement.propagation.kubernetes", "yaml"} & set(imported)


def test_all_problems_of_all_files_come_at_once(read):
    Path("a.yaml").write_text(named("EAST") + "---\n" + BINDING + "  replicas: -1\n  bogus: 1\n---\n[oops\n")
    Path("b.yaml").write_text(CLUSTER + "spec:\n  zones: {}\n")
    with pytest.raises(InputError) as raised:
        load(["a.yaml", "missing.yaml", "b.yaml"])
    assert {(problem.place, problem.field) for problem in raised.value.problems} == {
        ("a.yaml:4", "metadata.name"),
        ("a.yaml:11", "spec.replicas"),
        ("a.yaml:12", "spec.bogus"),
        ("a.yaml:15", ""),
        ("missing.yaml", ""),
        ("b.yaml:6", "spec.zones"),
    }


def test_an_identical_repeat_is_read_once(read):
    loaded = read(CLUSTER + "---\n" + CLUSTER)
    assert names(loaded) == ["east"]
    assert "repeats in.yaml:1" in str(loaded.warnings[0])


def test_a_syntax_error_never_quotes_a_secret(refused):
    assert "hunter2" not in str(refused('kind: Secret\nstringData:\n  password: "hunter2\n  other: [hunter2\n'))


def test_a_folder_gives_its_manifests_by_name_and_each_file_once(tmp_path):
    files = {"b.yml": named("b"), "a/deep.YAML": named("a"), "c.json": json.dumps(yaml.safe_load(named("c")))}
    ignored = {".git/x.yaml": "[", "README.md": "[", "kustomization.yaml": "resources: []"}
    for name, text in (files | ignored).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    loaded = load([tmp_path, tmp_path / "b.yml"])
    assert names(loaded) == ["a", "b", "c"]
    assert ["kustomize build" in str(warning) for warning in loaded.warnings] == [True]


def test_an_empty_folder_and_a_url_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.yaml.*\nURLs are not fetched"):
        load([tmp_path, "https://example.invalid/a.yaml"])


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLUSTER.encode("utf-16"))))
    assert names(load(["-"])) == ["east"]


def test_an_oversized_file_is_refused(refused, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 2**20)
    assert refused("#" * (2**20 + 1)) == ["in.yaml: is larger than 1 MiB; split it"]


def test_a_body_is_one_value_read_as_typed():
    assert parse_body((CLUSTER + "  labels: {v: 1.10, n: 1}\n").encode())["metadata"]["labels"] == {
        "v": "1.10",
        "n": "1",
    }
    assert parse_body(b'{"metadata": {"labels": {"gone": null}}}') == {"metadata": {"labels": {"gone": None}}}
    assert parse_body(b"- {op: remove, path: /a}") == [{"op": "remove", "path": "/a"}]
    for body in (b"", b"a: 1\n---\nb: 2", b'{"a": 1, "a": 2}', b"\xff"):
        with pytest.raises(InputError):
            parse_body(body)


EXAMPLES = Path(__file__).parents[2] / "config" / "examples"
LINES = "---\n".join((EXAMPLES / name).read_text() for name in ("workloads.yaml", "policies.yaml")).split("\n")
VALUES = ["", "[]", "{}", "[null]", "[[]]", "-1", "x", "true", "1e999", "''", "{a: {b: }}", "[{}]", '"\\0"', "&a [*a]"]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, len(LINES) - 1), st.sampled_from(VALUES)), min_size=1, max_size=2))
def test_a_damaged_file_loads_or_is_refused_with_places(tmp_path_factory, edits):
    lines = list(LINES)
    for index, value in edits:
        depth, end = len(lines[index]) - len(lines[index].lstrip(" -")), index + 1
        while end < len(lines) and lines[end].startswith(" " * (depth + 1)):
            lines[end], end = "", end + 1
        lines[index] = f"{lines[index].partition(':')[0]}: {value}"
    file = tmp_path_factory.getbasetemp() / "damaged.yaml"
    file.write_text("\n".join(lines))
    try:
        assert all(each.encode() for each in load([file]).objects)
    except InputError as error:
        assert all(problem.place.startswith(f"{file}:") for problem in error.problems)
