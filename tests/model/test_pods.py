import pytest

from placement.model.pods import pod_requests

GI = 2**30


def container(cpu=None, name="main", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu, **more} if cpu else more}}


def sidecar(cpu, name="side"):
    return container(cpu, name) | {"restartPolicy": "Always"}


CASES = {
    "containers add up": ({"containers": [container("1"), container("1")]}, {"cpu": 2000}),
    "a larger init container wins": (
        {"containers": [container("1"), container("1")], "initContainers": [container("3")]},
        {"cpu": 3000},
    ),
    "a sidecar runs beside the containers": (
        {"containers": [container("2")], "initContainers": [sidecar("1")]},
        {"cpu": 3000},
    ),
    "an init container runs beside an earlier sidecar": (
        {"containers": [container("1")], "initContainers": [sidecar("1"), container("3")]},
        {"cpu": 4000},
    ),
    "an init container runs before a later sidecar": (
        {"containers": [container("1")], "initContainers": [container("3"), sidecar("1")]},
        {"cpu": 3000},
    ),
    "each resource has its own peak": (
        {"containers": [container("2", memory="1Gi")], "initContainers": [container("1", memory="2Gi")]},
        {"cpu": 2000, "memory": 2 * GI},
    ),
    "overhead is added": ({"containers": [container("1")], "overhead": {"cpu": "250m"}}, {"cpu": 1250}),
    "a pod's request replaces its containers'": (
        {
            "containers": [container("1", memory="1Gi")],
            "resources": {"requests": {"cpu": "4", "example.com/gpu": "1"}},
            "overhead": {"cpu": "250m"},
        },
        {"cpu": 4250, "memory": GI},
    ),
    "a pod's limit stands only for what no container requests": (
        {"containers": [container("1")], "resources": {"limits": {"cpu": "4", "memory": "2Gi"}}},
        {"cpu": 1000, "memory": 2 * GI},
    ),
    "a limit stands for a missing request": (
        {"containers": [{"resources": {"limits": {"cpu": 2, "memory": "2Gi"}, "requests": {"memory": "1Gi"}}}]},
        {"cpu": 2000, "memory": GI},
    ),
    "a request of zero is not a missing one": (
        {"containers": [{"resources": {"limits": {"cpu": "2"}, "requests": {"cpu": "0"}}}]},
        {},
    ),
    "nothing requested": ({"containers": [{"name": "main"}, {"resources": None}], "initContainers": None}, {}),
}


@pytest.mark.parametrize(("spec", "expected"), CASES.values(), ids=CASES)
def test_requests_follow_the_kubernetes_scheduler(spec, expected):
    assert pod_requests(spec) == expected


@pytest.mark.parametrize(
    ("asked", "actual", "allocated", "reason", "expected"),
    [
        ("4", "1", "1", "Deferred", 4),
        ("1", "3", "2", None, 3),
        ("1", "2", "3", None, 3),
        ("9", "1", "2", "Infeasible", 2),
    ],
)
def test_a_resized_container_counts_the_most_that_it_may_hold(asked, actual, allocated, reason, expected):
    held = {"resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}
    status = {
        "containerStatuses": [{"name": "main", **held}],
        "initContainerStatuses": [{"name": "side", **held}],
        "conditions": [{"type": "PodResizePending", "reason": reason}] if reason else [],
    }
    spec = {"containers": [container(asked)], "initContainers": [sidecar(asked)]}
    assert pod_requests(spec, status) == {"cpu": 2 * expected * 1000}


def test_a_malformed_quantity_is_refused():
    with pytest.raises(ValueError, match="not a quantity"):
        pod_requests({"containers": [container("lots")]})
