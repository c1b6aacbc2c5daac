"""A drain prunes no custom resource that has data, on members whose pods run."""

import time

from tests.builders import spread
from tests.support import objects
from tests.support.applications import manifest, policy
from tests.support.kube import collection
from tests.support.programs import eventually

VERSION = "kafka.strimzi.io/v1"
GRACE_SECONDS = 2
ONE_CLUSTER = {"spreadConstraints": [spread("cluster", 1, 1)]}


def kafka(name, **spec):
    return manifest(f"{VERSION}/Kafka", name, spec=spec) | {"metadata": {"name": name, "namespace": "default"}}


SHOWN = kafka("shown", kafka={"replicas": 1, "storage": {"type": "persistent-claim", "size": "1Gi"}})
POOLED = kafka("pooled", kafka={})  # Its storage is in a node pool, so only its pods show it.
EPHEMERAL = kafka("ephemeral", kafka={"replicas": 1, "storage": {"type": "ephemeral"}})


def owned_by(owner, document):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return document | {"metadata": document["metadata"] | {"ownerReferences": [reference]}}


def start_broker(member, resource, *, with_data):
    """Do as Strimzi does: the Kafka owns a StrimziPodSet, which owns the pod. Returns the pod."""
    name = resource["metadata"]["name"]
    stored = member.request("GET", f"{collection(resource)}/{name}")
    pod_set = kafka(f"{name}-kafka") | {"apiVersion": "core.strimzi.io/v1", "kind": "StrimziPodSet"}
    pod_set = member.create(owned_by(stored, pod_set))
    claims = [f"data-{name}-kafka-0"] if with_data else []
    for claim_name in claims:
        volume, claim = objects.volume(claim_name, "1Gi"), objects.claim(claim_name, bound_to=claim_name)
        del volume["status"], claim["status"]  # The member's own controller binds them.
        member.create_all(volume, owned_by(stored, claim))
    labels = {"strimzi.io/cluster": name, "strimzi.io/kind": "Kafka"}
    pod = objects.pod(f"{name}-kafka-0", labels=labels, volumes=objects.mounts(*claims))
    member.create(owned_by(pod_set, pod))
    return pod


def test_a_drain_prunes_no_kafka_that_has_data(running_fleet, operator):
    a, b = running_fleet.take(2)
    for member in (a, b):
        member.create(objects.node("n1", 8))
        for api_version, kind in ((VERSION, "Kafka"), ("core.strimzi.io/v1", "StrimziPodSet")):
            member.create(objects.custom_kind(api_version, kind))
            eventually(lambda: member.request("GET", f"/apis/{api_version}/{kind.lower()}s"))  # noqa: B023
    operator.join(a=a, b=b)
    resources = SHOWN, POOLED, EPHEMERAL
    operator.run("cordon", "b")
    operator.sync(*resources, policy(*resources, placement=ONE_CLUSTER))
    operator.run("uncordon", "b")
    deployer = running_fleet.deployer(operator.serve(grace_period_seconds=GRACE_SECONDS).url, a=a, b=b)
    for resource in resources:
        deployer.add(f"{resource['metadata']['name']}-kafka", resource)
    eventually(lambda: all(map(a.exists, resources)))

    def ready_brokers():
        return dict(operator.sql("SELECT workload, ready_replicas FROM placements WHERE cluster = 'a'"))

    # `shown` has no pod yet, so its manifest alone has to keep it.
    broker = start_broker(a, POOLED, with_data=True)
    start_broker(a, EPHEMERAL, with_data=False)
    eventually(lambda: ready_brokers() == {"shown": None, "pooled": 1, "ephemeral": 1})

    operator.run("drain", "a", "--no-wait")
    eventually(lambda: b.exists(EPHEMERAL) and not a.exists(EPHEMERAL))  # So the grace period has passed.
    start_broker(a, SHOWN, with_data=True)
    a.delete(broker)  # As in a rolling restart.
    eventually(lambda: ready_brokers() == {"shown": 1, "pooled": 0})
    operator.run("reschedule", "pooled-kafka")
    operator.settle()
    time.sleep(GRACE_SECONDS)
    deployer.sync_now()

    assert operator.placements() == {"shown-kafka": {"a": 0}, "pooled-kafka": {"a": 0}, "ephemeral-kafka": {"b": 0}}
    for resource in (SHOWN, POOLED):
        name = resource["metadata"]["name"]
        assert (a.exists(resource), b.exists(resource)) == (True, False)
        assert a.exists(objects.claim(f"data-{name}-kafka-0"))
        assert "the workload's data is on a" in operator.run("explain", f"{name}-kafka", "-o", "json")
