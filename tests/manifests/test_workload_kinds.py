"""The kinds that are described as data, built in or by the setting `workload_kinds`."""

import re

import pytest
import yaml

from placement import Settings
from placement.model.errors import InputError
from placement.settings import load_settings
from tests.support.programs import ROOT

DIVIDED = "{replicaScheduling: {replicaSchedulingType: Divided}}"
RAY = "ray.io/v1/RayCluster"
RAY_JOB = "ray.io/v1/RayJob"
SPARK = "sparkoperator.k8s.io/v1beta2/SparkApplication"
FLINK = "flink.apache.org/v1beta1/FlinkDeployment"
ROLLOUT = "argoproj.io/v1alpha1/Rollout"
CLONE_SET = "apps.kruise.io/v1alpha1/CloneSet"
PYTORCH = "kubeflow.org/v1/PyTorchJob"
VOLCANO = "batch.volcano.sh/v1alpha1/Job"
JOB_SET = "jobset.x-k8s.io/v1alpha2/JobSet"
LEADER_WORKER_SET = "leaderworkerset.x-k8s.io/v1/LeaderWorkerSet"
CUSTOM = "example.k8s.io/v1/Thing"
CLAIM = "{metadata: {name: data}, spec: {resources: {requests: {storage: 5Gi}}}}"
ONE, TWO = {"cpu": "1"}, {"cpu": "2"}
HEAD = "headGroupSpec: {template: POD1}"


def manifest(api, spec, name="w", field="spec"):
    """In `spec`, `POD2` stands for a pod template that asks for 2 CPUs. The spec starts on the second line."""
    version, _, kind = api.rpartition("/")
    spec = re.sub(r"POD(\d)", r"{spec: {containers: [{name: c, resources: {requests: {cpu: \1}}}]}}", spec)
    return f"{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}},\n {field}: {{{spec}}}}}\n---\n"


def policy(api, placement="{}", more=""):
    version, _, kind = api.rpartition("/")
    spec = f"resourceSelectors: [{{apiVersion: {version}, kind: {kind}}}], placement: {placement}, {more}"
    return manifest("policy.karmada.io/v1alpha1/ClusterPropagationPolicy", spec)


def kinds_of(settings_text):
    return Settings(**yaml.safe_load(settings_text)).workload_kinds


def components(spec):
    return {each.name: (each.replicas, each.replica_requirements.resource_request) for each in spec.components}


def claims(spec):
    return {each.name: (each.size, each.per_replica and each.count) for each in spec.extensions.volume_claims}


@pytest.fixture
def render(read):
    """The spec of the one binding, and the warnings as text."""

    def rendered(api, spec, placement="{}", others="", **options):
        loaded = read(manifest(api, spec) + others + policy(api, placement), **options)
        (binding,) = loaded.objects
        return binding.spec, "\n".join(map(str, loaded.warnings))

    return rendered


@pytest.mark.parametrize("api", ["v1/ReplicationController", ROLLOUT, CLONE_SET, "apps.kruise.io/v1beta1/StatefulSet"])
def test_a_kind_of_one_template_has_replicas_to_divide(render, api):
    spec, warnings = render(api, "replicas: 4, template: POD2", DIVIDED)
    assert (spec.replicas, spec.requirements.resource_request, spec.divided, warnings) == (4, TWO, True, "")
    assert render(api, "template: POD2")[0].replicas == 1


@pytest.mark.parametrize(
    ("reference", "source"),
    [
        ("apiVersion: apps/v1, kind: Deployment", manifest("apps/v1/Deployment", "replicas: 0, template: POD2", "s")),
        ("apiVersion: v1, kind: PodTemplate", manifest("v1/PodTemplate", "<<: POD2", "s", field="template")),
    ],
)
def test_a_rollout_runs_the_pod_that_it_refers_to(render, reference, source):
    rollout = f"replicas: 3, workloadRef: {{{reference}, name: s}}"
    spec, _ = render(ROLLOUT, rollout, others=source)
    assert (spec.replicas, spec.requirements.resource_request) == (3, TWO)
    spec, warnings = render(ROLLOUT, rollout)
    assert (spec.replicas, spec.requirements.resource_request) == (3, {})
    assert "s, which is not among the files" in warnings


SUBMITTER = {"cpu": "500m", "memory": "200Mi"}
SMALLEST_JVM = {"cpu": "1", "memory": "1408Mi"}
COMPONENTS = {
    "PyTorchJob": (
        PYTORCH,
        "pytorchReplicaSpecs: {Master: {template: POD1}, Worker: {replicas: 3, template: POD2}}",
        {"master": (1, ONE), "worker": (3, TWO)},
    ),
    "TFJob": (
        "kubeflow.org/v1/TFJob",
        "tfReplicaSpecs: {PS: {replicas: 2, template: POD1}, Chief: {template: POD2}}",
        {"ps": (2, ONE), "chief": (1, TWO)},
    ),
    "MPIJob": (
        "kubeflow.org/v2beta1/MPIJob",
        "mpiReplicaSpecs: {Launcher: {template: POD1}, Worker: {template: POD2}}",
        {"Launcher": (1, ONE), "Worker": (0, TWO)},
    ),
    "RayCluster": (
        RAY,
        HEAD
        + """, workerGroupSpecs: [
            {groupName: low, replicas: 1, minReplicas: 2, template: POD2},
            {groupName: high, replicas: 9, maxReplicas: 3, numOfHosts: 4, template: POD2},
            {groupName: paused, replicas: 9, suspend: true, template: POD2},
            {groupName: ray-head, template: POD2}]""",
        {"ray-head": (1, ONE), "low": (2, TWO), "high": (12, TWO), "paused": (0, TWO), "ray-head-2": (0, TWO)},
    ),
    "RayCluster with its autoscaler": (
        RAY,
        f"enableInTreeAutoscaling: true, {HEAD}",
        {"ray-head": (1, {"cpu": "1500m", "memory": "512Mi"})},
    ),
    "RayJob": (RAY_JOB, f"rayClusterSpec: {{{HEAD}}}", {"ray-head": (1, ONE), "ray-job-submitter": (1, SUBMITTER)}),
    "RayJob submitted by a sidecar": (
        RAY_JOB,
        f"submissionMode: SidecarMode, rayClusterSpec: {{{HEAD}}}",
        {"ray-head": (1, {"cpu": "1500m", "memory": "200Mi"})},
    ),
    "RayJob on another cluster": (
        RAY_JOB,
        "clusterSelector: {ray.io/cluster: other}, submitterPodTemplate: POD2",
        {"ray-job-submitter": (1, TWO)},
    ),
    "RayService": (
        "ray.io/v1/RayService",
        f"rayClusterConfig: {{{HEAD}, workerGroupSpecs: [{{groupName: g, replicas: 2, template: POD2}}]}}",
        {"ray-head": (1, ONE), "g": (2, TWO)},
    ),
    "Volcano Job": (
        VOLCANO,
        "tasks: [{name: a, replicas: 5, minAvailable: 2, template: POD1}, {minAvailable: 1, template: POD2}]",
        {"a": (5, ONE), "1": (1, TWO)},
    ),
    "JobSet": (
        JOB_SET,
        """replicatedJobs: [{name: a, template: {spec: {template: POD1}}},
            {name: b, replicas: 3, template: {spec: {parallelism: 4, completions: 2, template: POD2}}}]""",
        {"a": (1, ONE), "b": (6, TWO)},
    ),
    "LeaderWorkerSet": (
        LEADER_WORKER_SET,
        "replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: POD1, workerTemplate: POD2}",
        {"leader": (2, ONE), "worker": (6, TWO)},
    ),
    "LeaderWorkerSet of leaders": (
        LEADER_WORKER_SET,
        "leaderWorkerTemplate: {workerTemplate: POD2}",
        {"leader": (1, TWO), "worker": (0, TWO)},
    ),
    "SparkApplication": (SPARK, "type: Scala", {"driver": (1, SMALLEST_JVM), "executor": (1, SMALLEST_JVM)}),
    "SparkApplication in Python": (
        SPARK,
        """type: Python, dynamicAllocation: {enabled: true, minExecutors: 3},
           driver: {coreRequest: 500m, memory: 512m, memoryOverhead: "100"},
           executor: {instances: 2, cores: 4, memory: 10g, gpu: {name: nvidia.com/gpu, quantity: 1}}""",
        {
            "driver": (1, {"cpu": "500m", "memory": "612Mi"}),
            "executor": (3, {"cpu": "4", "memory": "14Gi", "nvidia.com/gpu": "1"}),
        },
    ),
    "SparkApplication by sparkConf": (
        SPARK,
        'sparkConf: {spark.executor.instances: "5", spark.executor.memory: 4g}',
        {"driver": (1, SMALLEST_JVM), "executor": (5, {"cpu": "1", "memory": "4505Mi"})},
    ),
    "FlinkDeployment": (
        FLINK,
        """job: {parallelism: 5}, flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"},
           jobManager: {resource: {cpu: 0.5, memory: 2048m}}, taskManager: {resource: {cpu: 2, memory: 4Gi}}""",
        {"jobmanager": (1, {"cpu": "500m", "memory": "2Gi"}), "taskmanager": (3, {"cpu": "2", "memory": "4Gi"})},
    ),
    "FlinkDeployment with a sidecar and a GPU": (
        FLINK,
        """podTemplate: POD1,
           taskManager: {replicas: 2, resources: {requests: {cpu: 2, memory: 1Gi}, limits: {nvidia.com/gpu: 1}}}""",
        {"jobmanager": (1, TWO), "taskmanager": (2, {"cpu": "3", "memory": "1Gi", "nvidia.com/gpu": "1"})},
    ),
}


@pytest.mark.parametrize(("api", "given", "expected"), COMPONENTS.values(), ids=COMPONENTS)
def test_each_component_is_counted_as_its_operator_would_run_it(render, api, given, expected):
    spec, warnings = render(api, given, DIVIDED)
    assert (components(spec), warnings) == (expected, "")
    assert (spec.is_indivisible, spec.replica_count) == (True, 1)
    assert [pod.component for pod in spec.extensions.pods] == [each.name for each in spec.components]


def test_fields_outside_the_template_reach_the_pod(render):
    spec, _ = render(SPARK, "nodeSelector: {pool: a}, executor: {nodeSelector: {disk: ssd}}")
    selectors = [each.replica_requirements.node_claim.node_selector for each in spec.components]
    assert selectors == [{"pool": "a"}, {"pool": "a", "disk": "ssd"}]
    spec, _ = render(VOLCANO, "priorityClassName: system-cluster-critical, tasks: [{replicas: 1, template: POD1}]")
    assert spec.priority == 2_000_000_000


@pytest.mark.parametrize(
    ("api", "given", "expected"),
    [
        (CLONE_SET, f"template: POD1, volumeClaimTemplates: [{CLAIM}]", {"data-w": ("5Gi", 1)}),
        (
            LEADER_WORKER_SET,
            f"replicas: 2, leaderWorkerTemplate: {{size: 3, workerTemplate: POD1, volumeClaimTemplates: [{CLAIM}]}}",
            {"data-w": ("5Gi", 2), "data-w-worker": ("5Gi", 4)},
        ),
        (
            JOB_SET,
            f"""replicatedJobs: [{{name: a, template: {{spec: {{template: POD1}}}}}}],
                volumeClaimPolicies: [{{templates: [{CLAIM}]}}]""",
            {"data-w": ("5Gi", False)},
        ),
        (VOLCANO, "tasks: [{replicas: 2, template: POD1}], volumes: [{volumeClaimName: x}]", {"x": (None, False)}),
    ],
)
def test_claims_are_counted_for_each_pod_or_once(render, api, given, expected):
    assert claims(render(api, given)[0]) == expected


@pytest.mark.parametrize(
    ("api", "given", "problem"),
    [
        (CLONE_SET, "replicas: 2", "spec.template: is missing"),
        (CLONE_SET, "replicas: -1, template: POD1", "spec.replicas: must be"),
        (ROLLOUT, "workloadRef: {kind: Deployment}", "spec.workloadRef.name: required field is missing"),
        (RAY, f"{HEAD}, workerGroupSpecs: many", "spec.workerGroupSpecs: must be a list"),
        (RAY, f"{HEAD}, workerGroupSpecs: [g]", "spec.workerGroupSpecs[0]: must be a mapping"),
        (RAY, f"{HEAD}, workerGroupSpecs: [{{replicas: 1.5}}]", "spec.workerGroupSpecs[0].replicas: must be a whole"),
        (RAY, f"{HEAD}, workerGroupSpecs: [{{replicas: 1}}]", "spec.workerGroupSpecs[0].template: is missing"),
        (
            PYTORCH,
            "pytorchReplicaSpecs: {Worker: {replicas: 3000000000}}",
            "spec.pytorchReplicaSpecs.Worker.replicas: gives",
        ),
        (SPARK, "driver: {memory: lots}", "spec.driver.memory: must be a size"),
        (SPARK, "executor: {coreRequest: -1}", "spec.executor.coreRequest: "),
        (SPARK, "executor: {tolerations: none}", "spec.executor.tolerations: must be a list"),
        (
            FLINK,
            "job: {parallelism: 2}, flinkConfiguration: {taskmanager: {numberOfTaskSlots: 0}}",
            "spec.flinkConfiguration.taskmanager.numberOfTaskSlots: must not be 0",
        ),
    ],
)
def test_a_fault_is_reported_at_its_field(refused, api, given, problem):
    (found,) = refused(manifest(api, given) + policy(api))
    assert found.startswith(f"in.yaml:2: {problem}")


def test_what_a_kind_names_outside_its_templates_follows_it(read):
    given = "imagePullSecrets: [pull], sparkConfigMap: conf, driver: {secrets: [{name: key, path: /k}]}"
    (binding,) = read(manifest(SPARK, given) + policy(SPARK, more="propagateDeps: true")).objects
    needed = [(each.kind, each.name) for each in binding.spec.extensions.dependencies]
    assert needed == [("ConfigMap", "conf"), ("Secret", "key"), ("Secret", "pull")]


def test_too_many_components_are_refused(refused):
    (found,) = refused(manifest(VOLCANO, f"tasks: [{'{template: POD1},' * 65}]"))
    assert "has 65 components, and at most 64" in found


@pytest.mark.parametrize(
    ("api", "given", "placement", "start"),
    [
        (CUSTOM, "job: {pod: POD1}", "{}", "in.yaml:2: spec.job.pod: Thing default/w holds a pod template"),
        (CUSTOM, "db: {replicas: 3}", DIVIDED, "in.yaml:2: spec.db.replicas: the replicas of Thing default/w"),
        (CUSTOM, "step: {image: x}", "{}", "in.yaml:2: spec.step.image: Thing default/w seems to run pods"),
        (CUSTOM, "job: {parallelism: 2}", "{}", "in.yaml:2: spec.job.parallelism: Thing default/w seems to run"),
        ("apps/v1/DaemonSet", "template: POD1", "{}", "in.yaml:1: DaemonSet default/w runs a pod on every node"),
        (RAY, "headGroup: {template: POD1}", "{}", "in.yaml:1: RayCluster default/w has none of the components"),
        (RAY, f"{HEAD}, workerGroups: [{{template: POD1}}]", "{}", "in.yaml:2: spec.workerGroups[0].template: "),
        (CLONE_SET, "template: POD1, hook: POD2", "{}", "in.yaml:2: spec.hook: "),
    ],
)
def test_pods_that_are_not_counted_get_a_warning(render, api, given, placement, start):
    _, warnings = render(api, given, placement)
    assert warnings.startswith(start)
    assert "workload_kinds" in warnings


def test_what_runs_no_pods_or_is_declared_plain_gets_no_warning(render):
    assert render(CUSTOM, "replicas: 3")[1] == ""
    definition = "group: example.com, names: {kind: Thing}, schema: {replicas: {type: integer}, image: {type: string}}"
    assert render("apiextensions.k8s.io/v1/CustomResourceDefinition", definition, DIVIDED)[1] == ""
    plain = kinds_of("workload_kinds: {DaemonSet.apps: {components: []}, RayCluster.ray.io: {components: []}}")
    for api, given in (("apps/v1/DaemonSet", "template: POD1"), (RAY, HEAD)):
        spec, warnings = render(api, given, workload_kinds=plain)
        assert (spec.is_workload, warnings) == (False, "")


def test_only_an_ordinary_divided_job_has_its_completions_divided(render):
    job, api = "parallelism: 3, completions: 10, template: POD1", "batch/v1/Job"
    assert render(api, job, DIVIDED)[0].extensions.completions == 10
    assert render(api, job)[0].extensions.completions is None
    spec, warnings = render(api, f"completionMode: Indexed, {job}", DIVIDED)
    assert spec.extensions.completions is None
    assert "an Indexed Job counts from 0 in every cluster" in warnings
    in_one = DIVIDED[:-1] + ", spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]}"
    assert render(api, f"completionMode: Indexed, {job}", in_one)[1] == ""


def test_the_built_in_kinds_are_valid_as_settings(render):
    copied = load_settings({}, ROOT / "placement/propagation/workloads/built_in.yaml").workload_kinds
    for api, given, expected in COMPONENTS.values():
        assert components(render(api, given, workload_kinds=copied)[0]) == expected


def test_the_manuals_examples_count_a_kafka(read, render):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/workloads.md").read_text(), re.DOTALL)
    (pool,) = [each for each in examples if each.startswith("apiVersion")]
    kinds = {name: kind for each in examples if each != pool for name, kind in kinds_of(each).items()}

    (binding,) = read(f"{pool}---\n{policy('kafka.strimzi.io/v1/KafkaNodePool')}", workload_kinds=kinds).objects
    assert components(binding.spec) == {"kafka": (3, {"cpu": "2", "memory": "8Gi"})}
    assert claims(binding.spec) == {"data-0-events-broker": ("100Gi", 3)}
    assert binding.spec.extensions.volume_claims[0].storage_class_name == "fast"

    older = """kafka: {replicas: 3, resources: {limits: {cpu: 2}}, storage: {size: 1Ti}},
               zookeeper: {replicas: 5, storage: {type: ephemeral}}"""
    spec, _ = render("kafka.strimzi.io/v1beta2/Kafka", older, workload_kinds=kinds)
    assert (components(spec), claims(spec)) == ({"kafka": (3, TWO), "zookeeper": (5, {})}, {"data-w-kafka": ("1Ti", 3)})


@pytest.mark.parametrize(
    ("description", "problem"),
    [
        ("{replica_path: spec.size}", "replica_path: unknown field; did you mean replicas_path?"),
        (
            "{components: [{name: a, pod_template_path: p, foreach: q}]}",
            "foreach: unknown field; did you mean for_each?",
        ),
        ("{replicas_path: 'spec[0]'}", "replicas_path: 'spec[0]' is not a path"),
        ("{components: [{name: a}]}", "components[0]: give pod_template_path or containers"),
        ("{components: [{pod_template_path: spec.pod}]}", "components[0]: give the component a name"),
        ("{components: [{name: a, pod_template_path: item.pod}]}", "components[0]: a path of the component a starts"),
        ("{components: [{name: a, at: null, pod_template_path: item.pod}]}", "no at or for_each says what the item is"),
        ("{components: [], volume_claims: [{name: d, size: item.size}]}", "volume_claims[0]: a path of the claim d"),
        ("{components: [{name: '{a', pod_template_path: spec.pod}]}", "components[0].name: '{a' has a brace"),
        ("{components: [{name: a, pod_template_path: p, replicas: {times: [1]}}]}", "'times' is not an operation"),
        ("{components: [{name: a, pod_template_path: p, replicas: 3x}]}", "components[0].replicas: '3x'"),
        ("{replicas_path: spec.size, components: []}", "replicas_path is for a kind without components"),
    ],
)
def test_a_bad_description_is_refused_at_its_line(tmp_path, description, problem):
    file = tmp_path / "settings.yaml"
    file.write_text(f"workload_kinds:\n  Thing.example.com: {description}\n")
    with pytest.raises(InputError) as raised:
        load_settings({}, file)
    (found,) = map(str, raised.value.problems)
    assert "settings.yaml:2: workload_kinds.Thing.example.com" in found
    assert problem in found


@pytest.mark.parametrize(
    ("description", "spec", "missed"),
    [
        ("replicas_path: spec.sise", "size: 3, template: POD1", "spec.size"),
        ("replicas_path: spec.scael.pods", "scale: {pods: 3}, template: POD1", "spec.scale.pods"),
        ("pod_template_path: spec.server.pod", "server: {instances: 3, pod: POD1}", "spec.server.instances"),
        (
            "components: [{name: a, replicas: [spec.wrokers, 1], pod_template_path: spec.pod}]",
            "workers: 3, pod: POD1",
            "spec.workers",
        ),
        ("replicas_path: spec.size", "size: 3, replicas: 2, template: POD1", None),
        ("replicas_path: spec.replicas", "minReplicas: 2, port: 80, backup: {replicas: 2}, template: POD1", None),
    ],
)
def test_a_count_that_a_description_plainly_misses_is_warned_of(read, description, spec, missed):
    kinds = kinds_of(f"workload_kinds: {{Thing.example.k8s.io: {{{description}}}}}")
    warnings = read(manifest(CUSTOM, spec) + policy(CUSTOM), workload_kinds=kinds).warnings
    assert [each.field for each in warnings] == ([missed] if missed else [])
