"""The view `drift`: where the recorded targets and the collected pods differ."""

from alembic import op

revision = "0008"
down_revision = "0007"

# Each replica is exactly one pod, which keeps running.
ONE_POD_A_REPLICA = """
    '/Pod', '/ReplicationController', 'apps/Deployment', 'apps/ReplicaSet', 'apps/StatefulSet',
    'apps.kruise.io/CloneSet', 'apps.kruise.io/StatefulSet', 'argoproj.io/Rollout'"""
# Sets of components that keep running, and whose pods the collector can always trace.
TRACED_SETS = """
    'flink.apache.org/FlinkDeployment', 'leaderworkerset.x-k8s.io/LeaderWorkerSet', 'ray.io/RayCluster',
    'ray.io/RayService'"""
# Their pods end, and the collector does not read whether the workload has finished.
END_UNSEEN = """
    'batch.volcano.sh/Job', 'jobset.x-k8s.io/JobSet', 'kubeflow.org/MPIJob', 'kubeflow.org/PyTorchJob',
    'kubeflow.org/TFJob', 'ray.io/RayJob', 'sparkoperator.k8s.io/SparkApplication'"""
ON_A_SCHEDULE = "'batch/CronJob', 'sparkoperator.k8s.io/ScheduledSparkApplication'"

KIND = "b.api_group || '/' || b.kind"
ITS_PODS = """
    w.name = b.workload_name AND w.namespace = b.workload_namespace AND w.api_group = b.api_group AND w.kind = b.kind"""
FIGURES_ARE_CURRENT = "c.ready AND m.measured_at IS NOT NULL AND COALESCE(listed.status, 'True') = 'True'"
# No column says so. A search of the text, unlike parsing it, cannot fail on a damaged document, and a user's own text
# cannot match because its quotes are escaped. The backslash keeps SQLAlchemy from reading a parameter.
IS_AUTOSCALED = r"""REPLACE(b.document, '"autoscaled"\:true', '') <> b.document"""

# Each target, and each other cluster that has pods of a binding's workload.
PLACES = f"""
    SELECT t.binding_id, t.cluster, t.replicas AS recorded, COALESCE(w.replicas, 0) AS running,
           COALESCE(w.ready, 0) AS ready, t.finished OR COALESCE(w.finished, FALSE) AS finished, t.started
    FROM targets t
    JOIN bindings b ON b.id = t.binding_id
    LEFT JOIN workloads w ON w.cluster = t.cluster AND {ITS_PODS}
    WHERE t.state <> 'Nominated'
    UNION ALL
    SELECT b.id, w.cluster, NULL, w.replicas, w.ready, w.finished, FALSE
    FROM bindings b JOIN workloads w ON {ITS_PODS}
    WHERE w.replicas > 0 AND NOT EXISTS (
        SELECT 1 FROM targets t WHERE t.binding_id = b.id AND t.cluster = w.cluster AND t.state <> 'Nominated')"""

# A Job that has started may be between two pods. Any other kind is known to be traced once a pod of it is seen.
SHOULD_SHOW_PODS = f"""
    CASE WHEN {KIND} IN ({ONE_POD_A_REPLICA}, {TRACED_SETS}) THEN TRUE
         WHEN {KIND} = 'batch/Job' THEN NOT p.started
         WHEN {KIND} IN ({END_UNSEEN}, {ON_A_SCHEDULE}) THEN FALSE
         ELSE EXISTS (SELECT 1 FROM workloads w WHERE {ITS_PODS} AND w.replicas > 0)
    END"""

# The first test that holds decides, and NULL is no difference. `b.replicas` is null for a plain resource.
DIFFERENCE = f"""
    CASE WHEN p.running = 0 AND (b.replicas IS NULL OR p.finished) THEN NULL
         WHEN NOT ({FIGURES_ARE_CURRENT}) THEN 'Unknown'
         WHEN p.recorded IS NULL THEN 'NoTarget'
         WHEN p.running = p.recorded OR b.replicas IS NULL THEN NULL
         WHEN p.running = 0 THEN CASE WHEN {SHOULD_SHOW_PODS} THEN 'NoPods' END
         WHEN {KIND} IN ({ON_A_SCHEDULE}) OR (b.indivisible AND p.recorded > 0) OR {IS_AUTOSCALED} THEN NULL
         WHEN p.running > p.recorded THEN 'MorePods'
         WHEN {KIND} IN ({ONE_POD_A_REPLICA}) THEN 'FewerPods'
    END"""

DRIFT = f"""
    SELECT * FROM (
        SELECT b.namespace, b.name AS binding, b.kind, b.workload_name AS workload, p.cluster,
               {DIFFERENCE} AS difference, p.recorded AS replicas, p.running AS pods, p.ready AS ready_pods,
               m.measured_at AS collected_at
        FROM ({PLACES}) p
        JOIN bindings b ON b.id = p.binding_id
        JOIN clusters c ON c.name = p.cluster AND c.joined
        LEFT JOIN members m ON m.cluster = p.cluster
        LEFT JOIN conditions listed ON listed.cluster = p.cluster AND listed.type = 'CapacityCurrent'
    ) compared
    WHERE difference IS NOT NULL"""


def upgrade() -> None:
    op.execute(f"CREATE VIEW drift AS {DRIFT}")
