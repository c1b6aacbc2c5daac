from datetime import UTC, datetime

import orjson
import pytest

from placement.model.errors import InputError
from placement.model.kinds import RESOURCE_BINDING
from placement.model.meta import Condition, with_condition
from placement.model.objects import parse_object
from tests.builders import DUPLICATED, EQUAL, binding, cluster, groups, spread

COMPONENT = {"name": "main", "replicas": 3, "replicaRequirements": {"resourceRequest": {"cpu": 2}}}
OVERFLOW = [{"affinityName": "a", "overflowAffinities": [{"affinityName": "b"}]}]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        (
            {"placement": {"clusterAfinity": {}}},
            "spec.placement.clusterAfinity: unknown field; did you mean clusterAffinity?",
        ),
        ({"x]": 1}, "spec.x]: unknown field"),
        ({"[key]": 1}, "spec.[key]: unknown field"),
        ({"replicas": "3"}, "spec.replicas: must be a whole number"),
        ({"replicas": True}, "spec.replicas: must be a whole number"),
        ({"replicas": 2**31}, "spec.replicas: must be less than or equal to 2147483647"),
        ({"cpu": "two"}, "resourceRequest.cpu: 'two' is not a quantity"),
        ({"components": [COMPONENT, COMPONENT]}, "is listed twice"),
        ({"placement": {"clusterAffinity": {}, "clusterAffinities": groups("a")}}, "not both"),
        ({"placement": {"spreadConstraints": [spread("zone", 3, 2)]}}, "maxGroups 2 is less than minGroups 3"),
        ({"placement": {"spreadConstraints": [spread(), spread()]}}, "'cluster' is listed twice"),
        ({"strategy": EQUAL, "placement": {"clusterAffinities": OVERFLOW}}, "overflowAffinities needs"),
        ({"strategy": DUPLICATED, "extensions": {"replicaLimits": [{"minReplicas": 1}]}}, "needs Divided replicas"),
        ({"extensions": {"failBack": {}}}, "needs the fallback groups"),
        ({"schedulerName": "a\0b"}, "spec.schedulerName: must not hold a NUL"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_named(fields, error):
    with pytest.raises(InputError) as raised:
        binding("web", **fields)
    assert error in str(raised.value)


def test_every_problem_is_reported_at_once():
    with pytest.raises(InputError) as raised:
        cluster("Bad_Name", regoin="x", taints=[{"key": "a", "effect": "Never"}])
    assert [problem.field for problem in raised.value.problems] == [
        "metadata.name",
        "spec.taints[0].effect",
        "spec.regoin",
    ]


def test_fields_that_concern_delivery_are_kept_as_typed():
    document = binding("web", 2, "0.50", propagateDeps=False, conflictResolution="Abort").document()
    assert document["spec"]["propagateDeps"] is False
    assert document["spec"]["replicaRequirements"] == {"resourceRequest": {"cpu": "0.50"}}
    assert RESOURCE_BINDING.decode(parse_object(document).encode()).document() == document


def test_one_component_stands_for_the_replicas_and_their_requirements():
    spec = binding("web", components=[COMPONENT]).spec
    assert (spec.replica_count, spec.requirements.request) == (3, {"cpu": 2000, "pods": 1})


def test_a_replaced_value_forgets_what_was_worked_out_from_the_old_one():
    rules = binding("web", 1, strategy=EQUAL).spec.rules
    assert rules.strategy.name == "STATIC"
    assert rules.replace(replica_scheduling=None).strategy.name == "DUPLICATED"
    assert rules.replace(replica_scheduling=None) != rules


@pytest.mark.parametrize("method", ["replace", "updated"])
def test_a_copy_with_an_unknown_field_is_an_error(method):
    spec = binding("web", 2, 1).spec
    assert spec.requirements.request  # A cached property is kept beside the fields, and is none of them.
    with pytest.raises(TypeError, match=r"BindingSpec has no field replica$"):
        getattr(spec, method)(replicas=9, replica=9)
    with pytest.raises(TypeError, match="has no field request"):
        getattr(spec.requirements, method)(request={})
    assert getattr(spec, method)(replicas=9).replicas == 9


def test_a_condition_can_quote_any_text():
    [condition] = with_condition((), "Ready", False, "Odd", "a\0b\udc80" + "c" * 40000, datetime.now(UTC))
    assert condition.message.startswith(r"ab\udc80c")
    assert Condition.model_validate_json(condition.encode()) == condition


@pytest.mark.parametrize("asked", ["2030-01-01T01:00:00+01:00", "0002-01-01T00:00:00.120Z"])
def test_a_binding_encodes_as_its_document_also_after_a_shared_part_is_replaced(asked):
    task = {"fromCluster": "b", "reason": "é", "producer": "other", "creationTimestamp": asked}
    fields = {"rescheduleTriggeredAt": asked, "gracefulEvictionTasks": [task], "extensions": {"autoscaled": True}}
    given = binding("web", 3, "500m", EQUAL, on={"a": 3}, **fields)
    assert given.encode() == orjson.dumps(given.document())
    fewer = given.replace(spec=given.spec.replace(clusters=(given.spec.clusters[0].replace(replicas=2),)))
    assert orjson.loads(fewer.encode())["spec"]["clusters"] == [{"name": "a", "replicas": 2}]


def test_what_a_spec_remembers_is_in_no_copy_and_is_no_field():
    spec = binding("web", 2, on={"a": 2}).spec
    assert (spec.held, len(spec.eligibility_digest)) == ({"a": 2}, 16)
    assert spec.model_copy(update={"clusters": binding("web", 2, on={"b": 2}).spec.clusters}).held == {"b": 2}
    assert (spec.with_targets({"c": 2}).held, dict(spec).keys()) == ({"c": 2}, type(spec).model_fields.keys())
