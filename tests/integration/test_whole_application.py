"""An application whose parts are each deployed from their own binding, on members whose pods run."""

from tests.builders import AGGREGATED, EQUAL
from tests.support import objects
from tests.support.applications import policy
from tests.support.programs import eventually
from tests.support.running.pods import Dependency

CONF, KEY, SERVICE = objects.config_map("conf"), objects.secret("key"), objects.service("web", app="web")
PARTS = {"conf-configmap": CONF, "key-secret": KEY, "web-service": SERVICE}
VOLUMES = [{"name": "conf", "configMap": {"name": "conf"}}, {"name": "key", "secret": {"secretName": "key"}}]
WEB = objects.workload("Deployment", "web", volumes=VOLUMES)
GROUPS = [
    {"affinityName": "small", "clusterNames": ["a"]},
    {
        "affinityName": "large",
        "clusterNames": ["b"],
        "overflowAffinities": [{"affinityName": "spare", "clusterNames": ["a"]}],
    },
]
POLICY = policy(
    WEB, SERVICE, propagateDeps=True, placement={"clusterAffinities": GROUPS, "replicaScheduling": AGGREGATED}
)


def test_no_pod_lacks_a_dependency_through_a_fallback_an_overflow_and_a_drain(running_fleet, operator):
    a, b = running_fleet.take(2)
    a.create(objects.node("n1", 2))
    b.create(objects.node("n1", 4))
    for member in (a, b):
        member.kubelet.start_seconds = 1.5  # Longer than the deployer's period, by which two bindings may be apart.
    operator.join(a=a, b=b)

    def scale_to(replicas):
        operator.apply(objects.workload("Deployment", "web", replicas, volumes=VOLUMES), *PARTS.values(), POLICY)

    def runs(on_a, on_b):
        return [len(a.pods("web")), a.ready("web"), len(b.pods("web")), b.ready("web")] == [on_a, on_a, on_b, on_b]

    def parts_on(member):
        return {name for name, manifest in PARTS.items() if member.exists(manifest)}

    scale_to(2)
    recording = running_fleet.record()
    deployer = running_fleet.deployer(operator.serve().url, a=a, b=b)
    for name, manifest in ({"web-deployment": WEB} | PARTS).items():
        deployer.add(name, manifest)
    eventually(lambda: runs(2, 0))
    assert (parts_on(a), parts_on(b)) == (PARTS.keys(), set())

    scale_to(3)  # It falls back. The Service also has a placement of its own, which still fits on a.
    eventually(lambda: runs(0, 3) and parts_on(a) == {"web-service"})

    scale_to(6)  # It overflows.
    eventually(lambda: runs(2, 4))

    b.create(objects.node("n2", 2))
    eventually(lambda: (6,) in operator.sql("SELECT allocatable FROM cluster_capacity WHERE resource = 'cpu'"))
    assert "cluster a drained" in operator.run("drain", "a", "--timeout", 60)
    eventually(lambda: runs(0, 6) and not parts_on(a) and not a.exists(WEB))

    assert operator.sql("SELECT DISTINCT cluster, state FROM placements") == [("b", "Active")]
    assert (parts_on(b), deployer.errors) == (PARTS.keys(), {})
    for member in (a, b):
        assert recording.lacked(member) == set()
        assert not recording.ran_without(member, "web", Dependency("Service", "default", "web"))


def test_a_divided_job_runs_each_of_its_completions_once(running_fleet, operator):
    a, b = running_fleet.take(2)
    for member in (a, b):
        member.create(objects.node("n1", 4))
        member.kubelet.finish("import")
    operator.join(a=a, b=b)
    job = objects.job("import")
    job["spec"] |= {"parallelism": 3, "completions": 5}
    operator.sync(job, policy(job, placement={"replicaScheduling": EQUAL}))
    recording = running_fleet.record()
    running_fleet.deployer(operator.serve().url, a=a, b=b).add("import-job", job)

    def is_complete(member):
        return "completionTime" in member.request("GET", "/apis/batch/v1/namespaces/default/jobs/import")["status"]

    eventually(lambda: is_complete(a) and is_complete(b))
    assert sorted(recording.starts("import").values()) == [2, 3]
