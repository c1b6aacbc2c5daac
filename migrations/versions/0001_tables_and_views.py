"""The first schema: every table, and the views that admins query."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_tables()
    op.execute("INSERT INTO revisions (id, latest, pruned) VALUES (1, 1, 0)")  # To a client, 0 means "any revision".
    for name, query in _views(op.get_bind().dialect.name == "postgresql").items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _create_tables() -> None:
    op.create_table(
        "bindings",
        sa.Column("id", ID, nullable=False),
        sa.Column("namespace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("api_version", TEXT, nullable=False),
        sa.Column("api_group", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("workload_namespace", TEXT, nullable=False),
        sa.Column("workload_name", TEXT, nullable=False),
        sa.Column("replicas", sa.Integer()),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("affinity_group", TEXT),
        sa.Column("anti_affinity_group", TEXT),
        sa.Column("eligibility", TEXT, nullable=False),
        sa.Column("footprint", TEXT, nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("message", TEXT),
        sa.Column("since", TIME),
        sa.Column("waits_for", TEXT),
        sa.Column("extends", sa.Boolean(), server_default="0", nullable=False),
        sa.Column("review_at", TIME),
        sa.Column("document", TEXT, nullable=False),
        sa.CheckConstraint("waits_for IN ('capacity', 'eligibility')", name="ck_bindings_waits_for"),
        sa.PrimaryKeyConstraint("id", name="pk_bindings"),
        sa.UniqueConstraint("namespace", "name", name="uq_bindings_namespace_name"),
    )
    op.create_index("ix_bindings_eligibility", "bindings", ["eligibility"])
    op.create_index("ix_bindings_review_at", "bindings", ["review_at"])
    op.create_index(
        "ix_bindings_waiting",
        "bindings",
        ["namespace", "name"],
        sqlite_where=sa.text("reason IS NULL OR reason <> 'Success'"),
        postgresql_where=sa.text("reason IS NULL OR reason <> 'Success'"),
    )
    op.create_index("ix_bindings_waits_for", "bindings", ["waits_for"])
    op.create_table(
        "blind_spells",
        sa.Column("began", TIME, nullable=False),
        sa.Column("ended", TIME, nullable=False),
        sa.PrimaryKeyConstraint("began", name="pk_blind_spells"),
    )
    op.create_table(
        "clusters",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("joined", sa.Boolean(), nullable=False),
        sa.Column("ready", sa.Boolean(), nullable=False),
        sa.Column("maintenance", TEXT, nullable=False),
        sa.Column("provider", TEXT, nullable=False),
        sa.Column("region", TEXT, nullable=False),
        sa.Column("api_endpoint", TEXT, nullable=False),
        sa.Column("kubernetes_version", TEXT, nullable=False),
        sa.Column("document", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_clusters"),
    )
    op.create_table(
        "deleted_clusters",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("deleted_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_deleted_clusters"),
    )
    op.create_table(
        "followed_clusters",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("document", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_followed_clusters"),
    )
    op.create_table(
        "history",
        sa.Column("id", ID, nullable=False),
        sa.Column("namespace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("decided_at", TIME, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("message", TEXT, nullable=False),
        sa.Column("targets_before", TEXT, nullable=False),
        sa.Column("targets_after", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_history"),
    )
    op.create_index("ix_history_decided_at", "history", ["decided_at"])
    op.create_index("ix_history_namespace_name_id", "history", ["namespace", "name", "id"])
    op.create_table(
        "leases",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("holder", TEXT, nullable=False),
        sa.Column("renewed_at", TIME, nullable=False),
        sa.Column("held_until", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_leases"),
    )
    op.create_table(
        "revision_log",
        sa.Column("revision", ID, autoincrement=False, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("event", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("namespace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("document", TEXT, nullable=False),
        sa.Column("old_labels", TEXT),
        sa.CheckConstraint("event IN ('ADDED', 'MODIFIED', 'DELETED')", name="ck_revision_log_event"),
        sa.PrimaryKeyConstraint("revision", name="pk_revision_log"),
    )
    op.create_table(
        "revisions",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("latest", sa.BigInteger(), nullable=False),
        sa.Column("pruned", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("id = 1", name="ck_revisions_one_row"),
        sa.PrimaryKeyConstraint("id", name="pk_revisions"),
    )
    op.create_table(
        "tokens",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("namespaces", TEXT),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME),
        sa.CheckConstraint("role IN ('reader', 'writer', 'admin')", name="ck_tokens_role"),
        sa.PrimaryKeyConstraint("name", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
    )
    op.create_table(
        "api_enablements",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("group_version", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("resource", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_api_enablements_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "group_version", "kind", name="pk_api_enablements"),
    )
    op.create_table(
        "binding_labels",
        sa.Column("binding_id", ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["binding_id"], ["bindings.id"], name="fk_binding_labels_binding_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("binding_id", "key", name="pk_binding_labels"),
    )
    op.create_table(
        "capacities",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("resource", TEXT, nullable=False),
        sa.Column("allocatable", sa.BigInteger(), nullable=False),
        sa.Column("allocated", sa.BigInteger(), nullable=False),
        sa.Column("allocating", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_capacities_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "resource", name="pk_capacities"),
    )
    op.create_table(
        "cluster_labels",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_cluster_labels_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "key", name="pk_cluster_labels"),
    )
    op.create_table(
        "conditions",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("message", TEXT, nullable=False),
        sa.Column("since", TIME),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_conditions_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "type", name="pk_conditions"),
    )
    op.create_table(
        "inventories",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("document", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_inventories_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", name="pk_inventories"),
    )
    op.create_table(
        "members",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("uid", TEXT),
        sa.Column("kubeconfig", TEXT, nullable=False),
        sa.Column("context", TEXT, nullable=False),
        sa.Column("probed_at", TIME),
        sa.Column("probe_ok", sa.Boolean()),
        sa.Column("differs_since", TIME),
        sa.Column("listed_at", TIME),
        sa.Column("measured_at", TIME),
        sa.Column("holder", TEXT),
        sa.Column("held_until", TIME),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_members_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", name="pk_members"),
        sa.UniqueConstraint("uid", name="uq_members_uid"),
    )
    op.create_table(
        "nodes",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("ready", sa.Boolean(), nullable=False),
        sa.Column("cordoned", sa.Boolean(), nullable=False),
        sa.Column("labels", TEXT, nullable=False),
        sa.Column("taints", TEXT, nullable=False),
        sa.Column("allocatable", TEXT, nullable=False),
        sa.Column("requested", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_nodes_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "name", name="pk_nodes"),
    )
    op.create_table(
        "queue",
        sa.Column("binding_id", ID, nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("queued_at", TIME, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["binding_id"], ["bindings.id"], name="fk_queue_binding_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("binding_id", name="pk_queue"),
    )
    op.create_index("ix_queue_order", "queue", [sa.text("priority DESC"), "position"])
    op.create_table(
        "targets",
        sa.Column("binding_id", ID, nullable=False),
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("replicas", sa.Integer(), nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("reserved", TEXT),
        sa.Column("assumed", TEXT),
        sa.Column("grown_at", TIME),
        sa.Column("waited", sa.Double(), nullable=False),
        sa.Column("not_observed", sa.Boolean(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("nominated", sa.Integer(), nullable=False),
        sa.CheckConstraint("state IN ('Active', 'Draining', 'Nominated')", name="ck_targets_state"),
        sa.CheckConstraint("replicas >= 0 AND nominated >= 0", name="ck_targets_replicas"),
        sa.ForeignKeyConstraint(["binding_id"], ["bindings.id"], name="fk_targets_binding_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("binding_id", "cluster", name="pk_targets"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_targets_cluster", "targets", ["cluster"])
    op.create_table(
        "workloads",
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("namespace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("api_group", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("replicas", sa.Integer(), nullable=False),
        sa.Column("ready", sa.Integer(), nullable=False),
        sa.Column("pending", sa.Integer(), nullable=False),
        sa.Column("unbound", sa.Integer(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("pending_since", TIME),
        sa.Column("requested", TEXT, nullable=False),
        sa.Column("nodes", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_workloads_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "namespace", "name", "api_group", "kind", name="pk_workloads"),
    )
    op.create_index("ix_workloads_name_namespace", "workloads", ["name", "namespace"])


def _views(postgresql: bool) -> dict[str, str]:
    def entries(column: str) -> str:
        """A JSON object of amounts as the rows `entry.key` and `entry.value`."""
        return f"json_each_text(CAST({column} AS json)) AS entry" if postgresql else f"json_each({column}) AS entry"

    def member(column: str, key: str) -> str:
        if postgresql:
            return f"CAST({column} AS json) ->> {key}"
        return f"(SELECT value FROM json_each({column}) WHERE key = {key})"

    def number(units: str) -> str:
        return f"CAST(COALESCE({units}, '0') AS DOUBLE PRECISION)"

    def shown(units: str, resource: str) -> str:
        """CPU is stored in thousandths and shown in cores."""
        return f"CAST({units} AS DOUBLE PRECISION) / CASE {resource} WHEN 'cpu' THEN 1000 ELSE 1 END"

    return {
        "cluster_overview": """
            SELECT c.name AS cluster, c.ready, c.provider, c.region, c.kubernetes_version,
                   m.measured_at AS collected_at, m.probed_at, c.joined, c.maintenance, c.api_endpoint,
                   (SELECT COUNT(*) FROM targets t WHERE t.cluster = c.name AND t.state <> 'Nominated') AS bindings
            FROM clusters c LEFT JOIN members m ON m.cluster = c.name""",
        "cluster_conditions": "SELECT cluster, type, status, reason, message, since FROM conditions",
        "cluster_apis": "SELECT cluster, group_version, kind, resource FROM api_enablements",
        # A joined cluster's unbound pods hold no node, and those that were placed here are in `reserved` already.
        "cluster_capacity": f"""
            SELECT cluster, resource, {shown("allocatable", "resource")} AS allocatable,
                   {shown("used", "resource")} AS used, {shown("reserved", "resource")} AS reserved,
                   {shown("allocatable - used - reserved", "resource")} AS free,
                   {shown("allocating", "resource")} AS pending
            FROM (
                SELECT a.cluster, a.resource, a.allocatable, a.allocating, COALESCE(r.units, 0) AS reserved,
                       a.allocated + CASE WHEN c.joined THEN 0 ELSE a.allocating END AS used
                FROM capacities a
                JOIN clusters c ON c.name = a.cluster
                LEFT JOIN (
                    SELECT t.cluster, entry.key AS resource, SUM({number("entry.value")}) AS units
                    FROM targets t, {entries("t.reserved")}
                    GROUP BY t.cluster, entry.key
                ) r ON r.cluster = a.cluster AND r.resource = a.resource
            ) figures""",
        "cluster_nodes": "SELECT cluster, name AS node, ready, cordoned, labels, taints FROM nodes",
        "node_capacity": f"""
            SELECT cluster, node, resource, {shown("allocatable", "resource")} AS allocatable,
                   {shown("used", "resource")} AS used,
                   {shown("CASE WHEN usable THEN allocatable - used ELSE 0 END", "resource")} AS free
            FROM (
                SELECT n.cluster, n.name AS node, entry.key AS resource, n.ready AND NOT n.cordoned AS usable,
                       {number("entry.value")} AS allocatable, {number(member("n.requested", "entry.key"))} AS used
                FROM nodes n, {entries("n.allocatable")}
            ) figures""",
        "labels": """
            SELECT 'Cluster' AS kind, '' AS namespace, cluster AS name, key, value FROM cluster_labels
            UNION ALL
            SELECT CASE b.namespace WHEN '' THEN 'ClusterResourceBinding' ELSE 'ResourceBinding' END,
                   b.namespace, b.name, l.key, l.value
            FROM binding_labels l JOIN bindings b ON b.id = l.binding_id""",
        "binding_overview": """
            SELECT b.namespace, b.name AS binding, b.api_version, b.kind, b.workload_name AS workload, b.replicas,
                   b.priority, COALESCE(b.reason = 'Success', FALSE) AS scheduled, b.reason, b.message, b.since,
                   (SELECT COUNT(*) FROM targets t WHERE t.binding_id = b.id AND t.state = 'Active') AS clusters
            FROM bindings b""",
        "placements": """
            SELECT b.namespace, b.name AS binding, b.kind, t.cluster, t.replicas, t.state,
                   COALESCE(b.reason = 'Success', FALSE) AS scheduled, b.api_version, b.workload_name AS workload,
                   b.priority, w.ready AS ready_replicas
            FROM targets t
            JOIN bindings b ON b.id = t.binding_id
            LEFT JOIN workloads w ON w.cluster = t.cluster AND w.namespace = b.workload_namespace
                 AND w.name = b.workload_name AND w.api_group = b.api_group AND w.kind = b.kind
            WHERE t.state <> 'Nominated'""",
        "reservations": f"""
            SELECT b.namespace, b.name AS binding, t.cluster, entry.key AS resource,
                   {shown("entry.value", "entry.key")} AS reserved, t.grown_at AS since
            FROM targets t JOIN bindings b ON b.id = t.binding_id, {entries("t.reserved")}""",
        "unscheduled_bindings": """
            SELECT namespace, name AS binding, reason, message, since, kind, replicas, priority
            FROM bindings WHERE reason <> 'Success'""",
        "pending_bindings": """
            SELECT b.namespace, b.name AS binding, q.priority, q.cause, q.actor, q.queued_at
            FROM queue q JOIN bindings b ON b.id = q.binding_id""",
        "decision_history": """
            SELECT namespace, name AS binding, decided_at, cause, actor, reason, message, targets_before,
                   targets_after, id
            FROM history""",
        "active_scheduler": "SELECT holder, renewed_at, held_until FROM leases WHERE name = 'scheduler'",
    }
