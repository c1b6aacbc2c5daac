"""A custom resource whose manifest asks for persistent storage gets `holdsData`. The cases are model-labelled."""

import pytest
import yaml

from placement import Settings
from tests.support import objects
from tests.support.applications import manifest, policy

CUSTOM = "example.com/v1/Database"
CLAIM = "{resources: {requests: {storage: 5Gi}}}"
POD = "{spec: {containers: [{name: main}], volumes: [VOLUME]}}"
MOUNTING = POD.replace("VOLUME", "{name: v, persistentVolumeClaim: {claimName: data}}")
EPHEMERAL = POD.replace("VOLUME", "{name: v, ephemeral: {volumeClaimTemplate: {spec: CLAIM}}}")


@pytest.fixture
def rendered(read):
    """The spec of the binding for a manifest with this `spec`, which is YAML."""

    def render(spec, api=CUSTOM, extensions=None, **options):
        given = manifest(api, "db")
        selecting = yaml.safe_dump(policy(given, extensions=extensions or {}))
        text = f"{yaml.safe_dump(given)}spec: {spec.replace('CLAIM', CLAIM)}\n---\n{selecting}"
        (binding,) = read(text, **options).objects
        return binding.spec

    return render


@pytest.mark.parametrize(
    "spec",
    [
        "{kafka: {storage: {type: persistent-claim}}}",
        "{storage: {type: jbod, volumes: [{id: 0, type: ephemeral}, {id: 1, type: persistent-claim, size: 9Gi}]}}",
        "{kafka: {storage: {type: ephemeral}}, zookeeper: {storage: {type: persistent-claim, size: 9Gi}}}",
        "{instances: 3, storage: {size: 1Gi}}",
        "{walStorage: {size: 1Gi}}",
        "{volume: {size: 10Gi}}",
        "{storage: {volumeClaimTemplate: {spec: CLAIM}}}",
        "{nodeSets: [{count: 3, volumeClaimTemplates: [{spec: CLAIM}]}]}",
        "{persistence: {storage: 20Gi}}",
        "{pxc: {volumeSpec: {persistentVolumeClaim: CLAIM}}}",
        "{instances: [{dataVolumeClaimSpec: CLAIM}]}",
        "{tikv: {requests: {storage: 1073741824}}}",
        "{storage: {journal: {size: 8Gi}}}",
        "{file_storage_size: 2Gi}",
        "{diskSizeGB: 20}",
        "{storageClassName: fast}",
        "{values: {persistence: {enabled: yes}}}",
        "{values: {persistence: {existingClaim: data}}}",
        "{mongodb: {persistent: true}}",
        "{enabled: false, storage: {size: 1Gi}}",
        "{sparkConf: {spark.kubernetes.driver.volumes.persistentVolumeClaim.d.options.claimName: data}}",
        f"{{template: {MOUNTING}}}",
    ],
)
def test_a_request_for_storage_is_found_by_its_shape(rendered, spec):
    assert rendered(spec).extensions.holds_data


@pytest.mark.parametrize(
    "spec",
    [
        "{size: 3, resources: {requests: {memory: 1Gi, ephemeral-storage: 5Gi}}}",
        "{kafka: {storage: {type: ephemeral, sizeLimit: 5Gi, size: 5Gi}}}",
        "{storage: {emptyDir: {sizeLimit: 5Gi}}}",
        "{storage: {ephemeral: {volumeClaimTemplate: {spec: CLAIM}}}}",
        "{ephemeralVolumeSource: {volumeClaimTemplate: {spec: CLAIM}}}",
        f"{{template: {EPHEMERAL}}}",
        "{persistence: {storage: '0'}}",
        "{persistence: {storage: 0Gi}}",
        "{persistence: {enabled: no, size: 8Gi, storageClass: fast}}",
        "{persistenceEnabled: false, storage: {size: 2Gi}}",
        "{volumeClaimTemplates: [], existingClaim: '', storageClassName: null}",
        "{persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}",
        "{storage: {s3: {bucket: b, storageClass: standard}}, backup: {storageClass: GLACIER}}",
        "{storage: {type: s3, size: 1Ti}, objectStorage: {size: 1Ti}}",
        "{storage: {cacheSize: 1Gi}, retentionSize: 10GB}",
        "{resourceQuotas: [{storage: 1Ti}], hard: {requests.storage: 1Ti}, limits: {storage: 1Ti}}",
        "{rootVolume: {size: 100}}",
        "{jwt: {claimName: email}, sessionPersistence: {enabled: true}}",
        "{1: 2, null: [[3]], '': {}, '-': {size: 1Gi}, storage: [null, true], spec: {type: pvc}}",
        "null",
    ],
)
def test_what_only_looks_like_one_is_not(rendered, spec):
    assert "holdsData" not in rendered(spec).extensions.document()


@pytest.mark.parametrize(
    "api", ["v1/ConfigMap", "storage.k8s.io/v1/VolumeAttachment", "v1/ResourceQuota", "example.com/v1/DatabaseTemplate"]
)
def test_kubernetes_own_kinds_and_templates_for_others_hold_none(read, api):
    given = manifest(api, "db", spec={"storage": {"size": "1Gi"}})
    for_all = policy(given) | {"kind": "ClusterPropagationPolicy"}
    (binding,) = read(yaml.safe_dump_all([given, for_all])).objects
    assert not binding.spec.extensions.holds_data


def test_a_stateful_set_is_left_to_its_claims(rendered):
    spec = yaml.safe_dump(
        objects.workload("StatefulSet", "db", volumes=objects.mounts("data"))["spec"], default_flow_style=True
    )
    extensions = rendered(spec, "apps/v1/StatefulSet").extensions
    assert ([claim.name for claim in extensions.volume_claims], extensions.holds_data) == (["data"], False)


def test_a_counted_custom_resource_holds_data_unless_its_volume_is_ephemeral(rendered):
    specs = [rendered(f"{{template: {pod}}}", "argoproj.io/v1alpha1/Rollout") for pod in (MOUNTING, EPHEMERAL)]
    assert [(spec.is_workload, spec.extensions.holds_data) for spec in specs] == [(True, True), (True, False)]


def test_a_description_finds_storage_under_any_name(rendered):
    claims = [{"name": "data", "size": "spec.room"}]
    described = {"components": [{"name": "db", "containers": [{"requests": {"cpu": 1}}], "volume_claims": claims}]}
    kinds = Settings(workload_kinds={"Database.example.com": described}).workload_kinds
    assert not rendered("{room: 5Gi}").extensions.holds_data
    assert rendered("{room: 5Gi}", workload_kinds=kinds).extensions.holds_data


def test_the_policy_overrules_the_manifest_either_way(rendered):
    assert rendered("{}", extensions={"holdsData": True}).extensions.holds_data
    assert not rendered("{storage: 1Gi}", extensions={"holdsData": False}).extensions.holds_data
