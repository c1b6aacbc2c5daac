"""The tables. A `document` is the whole object as JSON; the other columns repeat what admins filter or join on."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    UniqueConstraint,
    text,
    types,
)

from placement.store.times import UtcTime

Id = BigInteger().with_variant(Integer, "sqlite")
# Byte order, which is SQLite's and Python's, whatever locale the PostgreSQL database was made with.
Text = types.Text().with_variant(types.Text(collation="C"), "postgresql")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)


def _cluster() -> Column[str]:
    return Column("cluster", Text, ForeignKey("clusters.name", ondelete="CASCADE"), primary_key=True)


def _binding() -> Column[int]:
    return Column("binding_id", Id, ForeignKey("bindings.id", ondelete="CASCADE"), primary_key=True)


def _quota() -> tuple[Column[str], Column[str], ForeignKeyConstraint]:
    key = Column("namespace", Text, primary_key=True), Column("name", Text, primary_key=True)
    return *key, ForeignKeyConstraint(["namespace", "name"], ["quotas.namespace", "quotas.name"], ondelete="CASCADE")


def _last_written() -> Column[int]:
    """The revision that last wrote the row, so that a reader can fetch only what changed."""
    return Column("revision", BigInteger, nullable=False, server_default="0")


def _checksum() -> Column[int]:
    """Of the document as it was written; see `store/documents.py`. Null in a row from before the column."""
    return Column("checksum", BigInteger)


# One row. Every writer locks it first and holds it to commit, so revision order is commit order.
revisions = Table(
    "revisions",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("latest", BigInteger, nullable=False),
    Column("pruned", BigInteger, nullable=False),  # The log is whole after this revision.
    CheckConstraint("id = 1", name="one_row"),
)

revision_log = Table(
    "revision_log",
    metadata,
    Column("revision", Id, primary_key=True, autoincrement=False),
    Column("at", UtcTime, nullable=False),
    Column("event", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("document", Text, nullable=False),
    Column("old_labels", Text),  # Only where the write changed them: a watch by label needs both sides.
    _checksum(),
    CheckConstraint("event IN ('ADDED', 'MODIFIED', 'DELETED')", name="event"),
)

clusters = Table(
    "clusters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),  # Who last edited its labels or spec.
    Column("joined", Boolean, nullable=False),
    Column("ready", Boolean, nullable=False),
    Column("maintenance", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("region", Text, nullable=False),
    Column("api_endpoint", Text, nullable=False),
    Column("kubernetes_version", Text, nullable=False),
    Column("document", Text, nullable=False),
    _checksum(),
    Column("mirrored", Boolean, nullable=False, server_default="0"),
)

# Who deleted each cluster, for the history of the bindings that then move.
deleted_clusters = Table(
    "deleted_clusters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("actor", Text, nullable=False),
    Column("deleted_at", UtcTime, nullable=False),
)

# The collector's own state for each joined cluster. Writing it takes no revision.
members = Table(
    "members",
    metadata,
    _cluster(),
    Column("uid", Text, unique=True),  # Of the kube-system namespace.
    Column("kubeconfig", Text, nullable=False),
    Column("context", Text, nullable=False),
    Column("probed_at", UtcTime),
    Column("probe_ok", Boolean),  # The last probe alone, before any threshold.
    Column("differs_since", UtcTime),  # Since when probes have disagreed with the Ready condition.
    Column("listed_at", UtcTime),  # The last attempt to list nodes and pods.
    Column("measured_at", UtcTime),  # The last listing that succeeded.
    Column("holder", Text),
    Column("held_until", UtcTime),  # Not read: a member is held for as long as its holder's row of `leases` lasts.
    Column("proxy_path", Text, nullable=False, server_default=text("''")),  # Of Karmada's cluster proxy, or empty.
)

cluster_labels = Table(
    "cluster_labels",
    metadata,
    _cluster(),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

conditions = Table(
    "conditions",
    metadata,
    _cluster(),
    Column("type", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("since", UtcTime),
)

api_enablements = Table(
    "api_enablements",
    metadata,
    _cluster(),
    Column("group_version", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("resource", Text, nullable=False),
)

# The cluster's resourceSummary, in integer units.
capacities = Table(
    "capacities",
    metadata,
    _cluster(),
    Column("resource", Text, primary_key=True),
    Column("allocatable", BigInteger, nullable=False),
    Column("allocated", BigInteger, nullable=False),
    Column("allocating", BigInteger, nullable=False),
)

prices = Table(
    "prices",
    metadata,
    _cluster(),
    Column("resource", Text, primary_key=True),
    Column("per_unit", Double, nullable=False),  # By the hour, for one integer unit.
)

# No key points at clusters, here or in the next table: what happened outlives them.
capacity_samples = Table(
    "capacity_samples",
    metadata,
    Column("sampled_at", UtcTime, primary_key=True),
    Column("cluster", Text, primary_key=True),
    Column("resource", Text, primary_key=True),
    Column("allocatable", Double, nullable=False),  # These four are as in the view `cluster_capacity`.
    Column("used", Double, nullable=False),
    Column("reserved", Double, nullable=False),
    Column("pending", Double, nullable=False),
    sqlite_with_rowid=False,
)

cluster_changes = Table(
    "cluster_changes",
    metadata,
    Column("id", Id, primary_key=True),
    Column("cluster", Text, nullable=False, index=True),
    Column("changed_at", UtcTime, nullable=False),
    Column("recorded_at", UtcTime, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("value_before", Text),
    Column("value_after", Text),
    Column("reason", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("actor", Text, nullable=False),
)

nodes = Table(
    "nodes",
    metadata,
    _cluster(),
    Column("name", Text, primary_key=True),
    Column("ready", Boolean, nullable=False),
    Column("cordoned", Boolean, nullable=False),
    Column("labels", Text, nullable=False),
    Column("taints", Text, nullable=False),
    Column("allocatable", Text, nullable=False),  # JSON: resource to integer units.
    Column("requested", Text, nullable=False),
    Column("host_ports", Text, nullable=False, server_default="[]"),  # JSON: those that its pods have taken.
    _last_written(),
    Index(None, "cluster", "revision"),
)

# A joined cluster's quotas and storage, as the JSON of an Inventory with no nodes.
inventories = Table("inventories", metadata, _cluster(), Column("document", Text, nullable=False), _last_written())

workloads = Table(
    "workloads",
    metadata,
    _cluster(),
    Column("namespace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("api_group", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("replicas", Integer, nullable=False),
    Column("ready", Integer, nullable=False),
    Column("pending", Integer, nullable=False),
    Column("unbound", Integer, nullable=False),
    Column("finished", Boolean, nullable=False),
    Column("pending_since", UtcTime),
    Column("requested", Text, nullable=False),
    Column("nodes", Text, nullable=False),
    Column("claims", Text),  # Names with a space between them, or NULL for none.
    Index(None, "name", "namespace"),
)

bindings = Table(
    "bindings",
    metadata,
    Column("id", Id, primary_key=True),
    Column("namespace", Text, nullable=False),  # Empty for a ClusterResourceBinding.
    Column("name", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("api_version", Text, nullable=False),  # This and the next four are of spec.resource.
    Column("api_group", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("workload_namespace", Text, nullable=False),
    Column("workload_name", Text, nullable=False),
    Column("replicas", Integer),  # Null for a plain resource.
    Column("priority", Integer, nullable=False),
    Column("affinity_group", Text),
    Column("anti_affinity_group", Text),
    Column("eligibility", Text, nullable=False, index=True),  # BindingSpec.eligibility_digest.
    Column("footprint", Text, nullable=False),  # JSON: what one replica takes up.
    Column("reason", Text),  # This and the next two are of the Scheduled condition; null until it is decided.
    Column("message", Text),
    Column("since", UtcTime),
    Column("waits_for", Text, index=True),  # The kind of change that is worth a retry.
    Column("extends", Boolean, nullable=False, server_default="0"),  # It would take a cluster that newly qualifies.
    Column("review_at", UtcTime, index=True),  # When one of its timers is due.
    Column("document", Text, nullable=False),
    Column("overcommitted", Boolean, nullable=False, server_default="0"),  # It has the condition Overcommitted.
    Column("indivisible", Boolean, nullable=False, server_default="0"),  # Its replicas are whole sets of components.
    Column("lacks", Text),  # JSON: how much room it waits for. Null where any more room is worth a retry.
    _checksum(),
    Column("request", Text),  # JSON: what one replica counts for. Null for a plain resource or a Job that has ended.
    Column("state", Text, nullable=False, server_default="Scheduled"),  # `own_state` of `model/states.py`.
    UniqueConstraint("namespace", "name"),
    CheckConstraint("waits_for IN ('capacity', 'eligibility')", name="waits_for"),
)
_WAITING = text("reason IS NULL OR reason <> 'Success'")
Index("ix_bindings_waiting", bindings.c.namespace, bindings.c.name, sqlite_where=_WAITING, postgresql_where=_WAITING)

_NOTABLE = text("state <> 'Scheduled'")
Index("ix_bindings_state", bindings.c.state, sqlite_where=_NOTABLE, postgresql_where=_NOTABLE)

_PLAIN = text("replicas IS NULL")
Index(
    "ix_bindings_resource",
    bindings.c.workload_name,
    bindings.c.workload_namespace,
    sqlite_where=_PLAIN,
    postgresql_where=_PLAIN,
)

# The resources in a binding's `extensions.dependencies`.
needs = Table(
    "needs",
    metadata,
    _binding(),
    Column("namespace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("api_group", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Index(None, "name", "namespace"),
)

# The bindings in a binding's `requiredBy`. No key points at them: an imported entry may name one that is not stored.
required_by = Table(
    "required_by",
    metadata,
    _binding(),
    Column("namespace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Index(None, "namespace", "name"),
)

# The sets that a binding was applied in. `scope` is the namespace that the apply was limited to, or empty.
binding_sets = Table(
    "binding_sets",
    metadata,
    _binding(),
    Column("name", Text, primary_key=True, index=True),
    Column("scope", Text, primary_key=True),
)

# A copy of `status.extensions.completions`, for the view `placements`.
completion_shares = Table(
    "completion_shares",
    metadata,
    _binding(),
    Column("cluster", Text, primary_key=True),
    Column("completions", Integer, nullable=False),
)

# A copy of `status.extensions.moving`, for the view `moves`.
moves_under_way = Table(
    "moves_under_way",
    metadata,
    _binding(),
    Column("cause", Text, nullable=False),
    Column("leaving", Text, nullable=False),  # JSON: cluster to the replicas that are still to go.
    Column("arriving", Text, nullable=False),  # JSON: cluster to its share.
    Column("replicas_left", BigInteger, nullable=False),
    Column("since", UtcTime, nullable=False),
    Column("progressed_at", UtcTime, nullable=False),
    Column("stalled", Boolean, nullable=False),
    Column("waiting_for", Text, nullable=False),
)

binding_labels = Table(
    "binding_labels",
    metadata,
    _binding(),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# No key points at clusters: a target outlives its cluster until it has somewhere else to go.
targets = Table(
    "targets",
    metadata,
    _binding(),
    Column("cluster", Text, primary_key=True, index=True),
    Column("replicas", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("reserved", Text),  # JSON: resource to integer units. Null for nothing, as is `assumed`.
    Column("assumed", Text),
    Column("grown_at", UtcTime),
    Column("waited", Double, nullable=False),
    Column("not_observed", Boolean, nullable=False),
    Column("finished", Boolean, nullable=False),
    Column("nominated", Integer, nullable=False),
    Column("desired", Integer),  # Null where the decision is `replicas`, and for a target that is not active.
    Column("started", Boolean, nullable=False, server_default="0"),
    Column("unready_since", UtcTime),
    CheckConstraint("state IN ('Active', 'Draining', 'Nominated')", name="state"),
    CheckConstraint("replicas >= 0 AND nominated >= 0", name="replicas"),
    sqlite_with_rowid=False,
)

queue = Table(
    "queue",
    metadata,
    _binding(),
    Column("priority", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),  # The binding's revision when it was queued: oldest first.
    Column("requests", Integer, nullable=False),  # Raised when it is queued again, so that no request is lost.
    Column("queued_at", UtcTime, nullable=False),
    Column("cause", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("retry", Boolean, nullable=False, server_default="0"),  # It only tries again, and goes after new work.
)
Index("ix_queue_order", queue.c.priority.desc(), queue.c.retry, queue.c.position)

quotas = Table(
    "quotas",
    metadata,
    Column("namespace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("mirrored", Boolean, nullable=False),
    Column("document", Text, nullable=False),
    _checksum(),
)

quota_labels = Table(
    "quota_labels",
    metadata,
    *_quota(),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

quota_caps = Table(
    "quota_caps",
    metadata,
    *_quota(),
    Column("cluster", Text, primary_key=True),  # Empty for the whole fleet.
    Column("resource", Text, primary_key=True),
    Column("hard", BigInteger, nullable=False),  # In integer units, as is `used`.
    Column("used", BigInteger, nullable=False),
)

# The latest rebalance. No key points at bindings: a step says that it was dropped because its binding was deleted.
planned_steps = Table(
    "planned_steps",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("targets_before", Text, nullable=False),  # JSON: cluster to replicas.
    Column("targets_after", Text, nullable=False),
    Column("affinity_name", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("request", Text, nullable=False),  # JSON: resource to integer units.
    Column("actor", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("since", UtcTime, nullable=False),
    Column("why", Text, nullable=False),
    Index(None, "state", "number"),
    Index(None, "namespace", "name"),
)

# No key points at bindings: history outlives them.
history = Table(
    "history",
    metadata,
    Column("id", Id, primary_key=True),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("decided_at", UtcTime, nullable=False, index=True),
    Column("cause", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("targets_before", Text, nullable=False),  # JSON: cluster to replicas.
    Column("targets_after", Text, nullable=False),
    Index(None, "namespace", "name", "id"),
)

# Each cluster as it was when the scheduler last queued the bindings that its changes concern.
followed_clusters = Table(
    "followed_clusters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("document", Text, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("renewed_at", UtcTime, nullable=False),
    Column("held_until", UtcTime, nullable=False),
)

# Times that count towards no toleration: no scheduler ran, or most of the fleet was unready.
blind_spells = Table(
    "blind_spells",
    metadata,
    Column("began", UtcTime, primary_key=True),
    Column("ended", UtcTime, nullable=False),
)

# One row, once a bridge has run on this database.
bridges = Table(
    "bridges",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("shadow", Boolean, nullable=False),
    Column("current_at", UtcTime),  # When the mirror was last known to be up to date.
    Column("fault", Text, nullable=False),  # Why it is not, or empty.
    CheckConstraint("id = 1", name="one_row"),
)

# What Karmada has of each mirrored binding.
mirrors = Table(
    "mirrors",
    metadata,
    _binding(),
    Column("role", Text, nullable=False),
    Column("scheduler_name", Text, nullable=False),
    Column("delivered", Text, nullable=False),  # JSON: cluster to replicas, as in its spec.clusters.
    Column("evicting", Text, nullable=False),  # The same for its eviction tasks.
    Column("written_revision", BigInteger),  # The revision of ours that Karmada has all of, if it has the latest.
)

# The last comparison with Karmada.
differences = Table(
    "differences",
    metadata,
    _binding(),
    Column("difference", Text, nullable=False),
    Column("karmada_targets", Text, nullable=False),  # JSON: cluster to replicas.
    Column("our_targets", Text),  # Null for a binding that we do not decide.
    Column("why", Text, nullable=False),
    Column("found_at", UtcTime, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("namespaces", Text),  # JSON list; null for all.
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
    Column("max_priority", Integer),  # Null for no limit.
    CheckConstraint("role IN ('reader', 'writer', 'admin')", name="role"),
)
