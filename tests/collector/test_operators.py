"""The pods that operators make are traced to their workload, with the collector's rights on a real API server."""

from placement.model.inventory import Workload
from tests.support import objects

RAY, SPARK, LWS = "ray.io/v1", "sparkoperator.k8s.io/v1beta2", "leaderworkerset.x-k8s.io/v1"
STRIMZI = "core.strimzi.io/v1beta2"


def owned(document, api_version, kind, name):
    reference = {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"{kind}/{name}", "controller": True}
    document["metadata"]["ownerReferences"] = [reference]
    return document


def pod(name, *owner, labels=None):
    return owned(objects.pod(name, on="a", labels=labels), *owner)


def test_each_operators_pods_count_for_its_workload(member, reader):
    of_lws, of_spark = {"leaderworkerset.sigs.k8s.io/name": "llm"}, {"sparkoperator.k8s.io/app-name": "etl"}
    of_kafka = {"strimzi.io/cluster": "events", "strimzi.io/kind": "Kafka"}
    of_connect = {"strimzi.io/cluster": "sink", "strimzi.io/kind": "KafkaConnect"}
    member.create_all(
        objects.node("a", 64),
        pod("plain-head", RAY, "RayCluster", "plain-train"),
        pod("new-head", RAY, "RayCluster", "new-x7k2p"),
        owned(objects.job("new"), RAY, "RayJob", "new"),
        pod("new-submitter", "batch/v1", "Job", "new"),
        pod("old-head", RAY, "RayCluster", "old-raycluster-x7k2p"),
        pod("serve-head", RAY, "RayCluster", "serve-b4zq9", labels={"ray.io/serve": "false"}),
        owned(objects.job("grid-0"), "jobset.x-k8s.io/v1alpha2", "JobSet", "grid"),
        pod("grid-0-0", "batch/v1", "Job", "grid-0"),
        owned(objects.workload("StatefulSet", "llm"), LWS, "LeaderWorkerSet", "llm"),
        pod("llm-0", "apps/v1", "StatefulSet", "llm", labels=of_lws),
        owned(objects.workload("StatefulSet", "llm-0"), "v1", "Pod", "llm-0"),
        pod("llm-0-1", "apps/v1", "StatefulSet", "llm-0", labels=of_lws),
        pod("etl-driver", SPARK, "SparkApplication", "etl", labels=of_spark),
        pod("etl-exec-1", "v1", "Pod", "etl-driver", labels=of_spark),
        owned(objects.workload("Deployment", "stream"), "flink.apache.org/v1beta1", "FlinkDeployment", "stream"),
        *objects.deployed("stream", ["a"]),
        pod("stream-taskmanager-1", "apps/v1", "Deployment", "stream"),
        owned(objects.workload("ReplicaSet", "canary-abc"), "argoproj.io/v1alpha1", "Rollout", "canary"),
        pod("canary-abc-0", "apps/v1", "ReplicaSet", "canary-abc"),
        pod("torch-worker-0", "kubeflow.org/v1", "PyTorchJob", "torch"),
        pod("batch-task-0", "batch.volcano.sh/v1alpha1", "Job", "batch"),
        pod("kruise-0", "apps.kruise.io/v1beta1", "StatefulSet", "kruise"),
        pod(
            "events-pool-0", STRIMZI, "StrimziPodSet", "events-pool", labels=of_kafka | {"strimzi.io/pool-name": "pool"}
        ),
        pod("events-zookeeper-0", STRIMZI, "StrimziPodSet", "events-zookeeper", labels=of_kafka),
        pod("sink-0", STRIMZI, "StrimziPodSet", "sink-connect", labels=of_connect),
        pod("unlabelled-0", STRIMZI, "StrimziPodSet", "unlabelled"),
        pod(
            "my-sql-0",
            "workloads.kubeblocks.io/v1",
            "InstanceSet",
            "my-sql",
            labels={"app.kubernetes.io/instance": "my"},
        ),
        pod("virt-launcher-vm", "kubevirt.io/v1", "VirtualMachineInstance", "vm"),
        pod("acid-0", "apps/v1", "StatefulSet", "acid", labels={"application": "spilo", "cluster-name": "acid"}),
    )
    usage = reader(*member.context).list("", 30, 30).fold.listing().usage
    expected = {
        ("plain-train", "ray.io", "RayCluster"): 1,
        ("new", "ray.io", "RayJob"): 2,
        ("old", "ray.io", "RayJob"): 1,
        ("serve", "ray.io", "RayService"): 1,
        ("grid", "jobset.x-k8s.io", "JobSet"): 1,
        ("llm", "leaderworkerset.x-k8s.io", "LeaderWorkerSet"): 2,
        ("etl", "sparkoperator.k8s.io", "SparkApplication"): 2,
        ("stream", "flink.apache.org", "FlinkDeployment"): 2,
        ("canary", "argoproj.io", "Rollout"): 1,
        ("torch", "kubeflow.org", "PyTorchJob"): 1,
        ("batch", "batch.volcano.sh", "Job"): 1,
        ("kruise", "apps.kruise.io", "StatefulSet"): 1,
        ("events", "kafka.strimzi.io", "Kafka"): 2,
        ("pool", "kafka.strimzi.io", "KafkaNodePool"): 1,
        ("sink", "kafka.strimzi.io", "KafkaConnect"): 1,
        ("my", "apps.kubeblocks.io", "Cluster"): 1,
        ("vm", "kubevirt.io", "VirtualMachine"): 1,
        ("acid", "acid.zalan.do", "postgresql"): 1,
    }
    assert {name: usage[Workload("default", *name)].ready for name in expected} == expected
    assert not {("plain", "RayJob"), ("serve", "RayJob")} & {(each.name, each.kind) for each in usage}
