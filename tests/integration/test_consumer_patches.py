"""A real API server accepts manifests that are patched from the route's entries, as config/consumers patches them."""

import pytest

import placement
from tests.api.serving import ARGO, Api
from tests.builders import cluster, weights
from tests.support import objects
from tests.support.applications import manifest, policy, written
from tests.support.running.deployer import ignoring_min_replicas, with_replicas

APIS = ["apps/v1/Deployment", "batch/v1/Job", "batch/v1/CronJob"]
PLACEMENT = {"replicaScheduling": weights(a=2, b=1)}


def in_default(api, name, **spec):
    return manifest(api, name, spec=spec) | {"metadata": {"name": name, "namespace": "default"}}


@pytest.fixture
def entry_for(sqlite_url, tmp_path):
    """Places a workload with two thirds of it on the cluster a, and gives that cluster's entry."""
    api = Api(sqlite_url)

    def place(workload, *others):
        api.apply(cluster("a", apis=APIS), cluster("b", apis=APIS))
        file = written(tmp_path / "app.yaml", workload, *others, policy(workload, placement=PLACEMENT))
        api.apply(*placement.load([file]).objects)
        api.settle()
        asked = {"namespace": "default", "binding": f"{workload['metadata']['name']}-{workload['kind'].lower()}"}
        return api.post(ARGO, json={"input": {"parameters": asked}}).json()["output"]["parameters"][0]

    yield place
    api.shut_down()


def test_a_job_gets_its_share_of_the_parallelism_and_the_completions(member, entry_for):
    job = objects.job("import")
    job["spec"] |= {"parallelism": 3, "completions": 9}
    stored = member.apply(with_replicas(job, entry_for(job)))["spec"]
    assert (stored["parallelism"], stored["completions"]) == (2, 6)


def test_a_cron_job_gets_its_share_in_its_job_template(member, entry_for):
    template = {"spec": objects.job("report")["spec"] | {"parallelism": 3}}
    cron_job = in_default("batch/v1/CronJob", "report", schedule="0 3 * * *", jobTemplate=template)
    stored = member.apply(with_replicas(cron_job, entry_for(cron_job)))["spec"]
    assert stored["jobTemplate"]["spec"]["parallelism"] == 2


def test_an_autoscaler_gets_its_share_of_the_minimum_up_to_its_maximum(member, entry_for):
    web = objects.workload("Deployment", "web")
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    limits = {"minReplicas": 6, "maxReplicas": 10}
    autoscaler = in_default("autoscaling/v2/HorizontalPodAutoscaler", "web", scaleTargetRef=scaled, **limits)
    entry = entry_for(web, autoscaler)

    def stored_minimum(patched):
        return member.apply(patched)["spec"]["minReplicas"]

    assert with_replicas(web, entry) == web
    assert stored_minimum(with_replicas(autoscaler, entry)) == 4
    assert stored_minimum(with_replicas(autoscaler, entry | {"minReplicas": 14})) == 10
    assert stored_minimum(ignoring_min_replicas(autoscaler, entry)) == 6
