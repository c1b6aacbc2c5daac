"""The kinds whose pods run to an end. Moving one starts its work again."""

from placement.model.inventory import Workload

_RUN_ONCE = {
    ("batch", "Job"),
    ("batch.volcano.sh", "Job"),
    ("jobset.x-k8s.io", "JobSet"),
    ("kubeflow.org", "MPIJob"),
    ("kubeflow.org", "PyTorchJob"),
    ("kubeflow.org", "TFJob"),
    ("ray.io", "RayJob"),
    ("sparkoperator.k8s.io", "SparkApplication"),
}
_RUN_ON_A_SCHEDULE = {("batch", "CronJob"), ("sparkoperator.k8s.io", "ScheduledSparkApplication")}


def runs_once(workload: Workload) -> bool:
    return (workload.group, workload.kind) in _RUN_ONCE


def runs_on_a_schedule(workload: Workload) -> bool:
    """Such a workload must never be on an old and a new cluster at once, or each would start the same run."""
    return (workload.group, workload.kind) in _RUN_ON_A_SCHEDULE


def is_seen_to_finish(workload: Workload) -> bool:
    """The collector reads the status of a Kubernetes Job, and of no other kind."""
    return (workload.group, workload.kind) == ("batch", "Job")
