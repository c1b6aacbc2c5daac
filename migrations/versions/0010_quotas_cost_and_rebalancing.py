"""Federated quotas, prices, capacity and clusters over time, rebalances, and a token's highest priority."""

import json
import math
import re
from fractions import Fraction
from functools import cache
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)

ROWS_A_STEP = 5000
MAX_AMOUNT = 2**60
QUANTITY = re.compile(r"(.+?)([KMGTPE]i|[numkMGTPE]?)")
SUFFIXES = {suffix: Fraction(1024**power) for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)} | {
    suffix: Fraction(1000) ** power
    for power, suffix in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), -3)
}


def upgrade() -> None:
    is_postgresql = op.get_bind().dialect.name == "postgresql"
    op.add_column("tokens", sa.Column("max_priority", sa.Integer()))
    op.add_column("bindings", sa.Column("request", TEXT))
    _create_quota_tables()
    _create_cluster_tables()
    _create_planned_steps()
    _fill_requests(is_postgresql)
    _record_present_conditions()
    for name, query in _views(is_postgresql).items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _required(kind: sa.types.TypeEngine[Any], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _create_quota_tables() -> None:
    def of_a_quota(table: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint(
            ["namespace", "name"],
            ["quotas.namespace", "quotas.name"],
            name=f"fk_{table}_namespace_name",
            ondelete="CASCADE",
        )

    op.create_table(
        "quotas",
        *_required(TEXT, "namespace", "name"),
        *_required(sa.BigInteger(), "revision", "generation"),
        *_required(sa.Boolean(), "mirrored"),
        *_required(TEXT, "document"),
        sa.Column("checksum", sa.BigInteger()),
        sa.PrimaryKeyConstraint("namespace", "name", name="pk_quotas"),
    )
    op.create_table(
        "quota_labels",
        *_required(TEXT, "namespace", "name", "key", "value"),
        of_a_quota("quota_labels"),
        sa.PrimaryKeyConstraint("namespace", "name", "key", name="pk_quota_labels"),
    )
    op.create_table(
        "quota_caps",
        *_required(TEXT, "namespace", "name", "cluster", "resource"),
        *_required(sa.BigInteger(), "hard", "used"),
        of_a_quota("quota_caps"),
        sa.PrimaryKeyConstraint("namespace", "name", "cluster", "resource", name="pk_quota_caps"),
    )


def _create_cluster_tables() -> None:
    op.create_table(
        "prices",
        *_required(TEXT, "cluster", "resource"),
        *_required(sa.Double(), "per_unit"),
        sa.ForeignKeyConstraint(["cluster"], ["clusters.name"], name="fk_prices_cluster", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cluster", "resource", name="pk_prices"),
    )
    op.create_table(
        "capacity_samples",
        *_required(TIME, "sampled_at"),
        *_required(TEXT, "cluster", "resource"),
        *_required(sa.Double(), "allocatable", "used", "reserved", "pending"),
        sa.PrimaryKeyConstraint("sampled_at", "cluster", "resource", name="pk_capacity_samples"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "cluster_changes",
        *_required(ID, "id"),
        *_required(TEXT, "cluster"),
        *_required(TIME, "changed_at", "recorded_at"),
        *_required(TEXT, "kind", "subject"),
        sa.Column("value_before", TEXT),
        sa.Column("value_after", TEXT),
        *_required(TEXT, "reason", "message", "actor"),
        sa.PrimaryKeyConstraint("id", name="pk_cluster_changes"),
    )
    op.create_index("ix_cluster_changes_cluster", "cluster_changes", ["cluster"])
    op.create_index("ix_cluster_changes_recorded_at", "cluster_changes", ["recorded_at"])


def _create_planned_steps() -> None:
    op.create_table(
        "planned_steps",
        sa.Column("number", ID, autoincrement=False, nullable=False),
        *_required(TEXT, "namespace", "name"),
        *_required(sa.BigInteger(), "generation"),
        *_required(TEXT, "targets_before", "targets_after", "affinity_name", "reason", "request", "actor", "state"),
        *_required(TIME, "since"),
        *_required(TEXT, "why"),
        sa.PrimaryKeyConstraint("number", name="pk_planned_steps"),
    )
    op.create_index("ix_planned_steps_state_number", "planned_steps", ["state", "number"])
    op.create_index("ix_planned_steps_namespace_name", "planned_steps", ["namespace", "name"])


def _fill_requests(is_postgresql: bool) -> None:
    """From each workload's footprint. A Job that has ended on all its targets keeps a null."""
    footprint = "b.footprint" if is_postgresql else "CAST(b.footprint AS BLOB)"
    its_targets = "SELECT 1 FROM targets t WHERE t.binding_id = b.id AND t.state = 'Active'"
    workloads = sa.text(f"""
        SELECT b.id, {footprint} FROM bindings b
        WHERE b.id > :after AND b.replicas IS NOT NULL
          AND (EXISTS ({its_targets} AND NOT t.finished) OR NOT EXISTS ({its_targets}))
        ORDER BY b.id LIMIT {ROWS_A_STEP}""")
    update = sa.text("UPDATE bindings SET request = :request WHERE id = :id")
    connection, after = op.get_bind(), -1
    while rows := connection.execute(workloads, {"after": after}).all():
        connection.execute(update, [{"id": its_id, "request": _request(stored)} for its_id, stored in rows])
        after = rows[-1][0]


@cache
def _request(footprint: str | bytes) -> str | None:
    """The sum over the pods of one replica, in integer units. None for a footprint that is damaged."""
    request: dict[str, int] = {}
    try:
        first = json.loads(footprint)
        for component in (first, *first.get("others", ())):
            asked = component["requirements"].get("resourceRequest", {}) | {"pods": "1"}
            for resource, text in asked.items():
                units = request.get(resource, 0) + _units(resource, text) * component.get("pods", 1)
                request[resource] = min(units, MAX_AMOUNT)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return json.dumps({resource: units for resource, units in request.items() if units}, separators=(",", ":"))


def _units(resource: str, text: str) -> int:
    found = QUANTITY.fullmatch(text)
    if not found:
        raise ValueError(text)
    return math.ceil(Fraction(found[1]) * SUFFIXES[found[2]] * (1000 if resource == "cpu" else 1))


def _record_present_conditions() -> None:
    """So that an outage which is under way keeps its start once it has ended."""
    op.execute("""
        INSERT INTO cluster_changes
            (cluster, changed_at, recorded_at, kind, subject, value_after, reason, message, actor)
        SELECT cluster, since, CURRENT_TIMESTAMP, 'Condition', type, status, reason, message, ''
        FROM conditions WHERE since IS NOT NULL ORDER BY since, cluster, type""")


def _views(is_postgresql: bool) -> dict[str, str]:
    if is_postgresql:
        resources = "json_each_text(CAST(b.request AS json)) AS entry"
        seen = "CAST(w.requested AS json) ->> entry.key"
    else:
        resources = "json_each(b.request) AS entry"
        seen = "(SELECT value FROM json_each(w.requested) WHERE key = entry.key)"

    def shown(units: str) -> str:
        """CPU is stored in thousandths and shown in cores."""
        return f"CAST({units} AS DOUBLE PRECISION) / CASE resource WHEN 'cpu' THEN 1000 ELSE 1 END"

    # The pods of an autoscaled workload may be far more than its share, and the cluster is paid for all of them.
    workload_usage = f"""
        SELECT namespace, binding, kind, workload, cluster, resource, {shown("requested")} AS requested,
               {shown("running")} AS running,
               per_unit * CASE WHEN running > requested THEN running ELSE requested END AS cost
        FROM (
            SELECT b.namespace, b.name AS binding, b.kind, b.workload_name AS workload, t.cluster,
                   entry.key AS resource, t.replicas * CAST(entry.value AS DOUBLE PRECISION) AS requested,
                   CASE WHEN c.joined THEN CAST(COALESCE({seen}, '0') AS DOUBLE PRECISION) END AS running,
                   COALESCE(p.per_unit, (SELECT 0.0 FROM prices WHERE cluster = t.cluster LIMIT 1)) AS per_unit
            FROM targets t
            JOIN bindings b ON b.id = t.binding_id
            CROSS JOIN {resources}
            LEFT JOIN clusters c ON c.name = t.cluster
            LEFT JOIN prices p ON p.cluster = t.cluster AND p.resource = entry.key
            LEFT JOIN workloads w ON w.cluster = t.cluster AND w.namespace = b.workload_namespace
                 AND w.name = b.workload_name AND w.api_group = b.api_group AND w.kind = b.kind
            WHERE t.state <> 'Nominated' AND NOT t.finished
        ) figures"""
    quota_usage = f"""
        SELECT namespace, name AS quota, NULLIF(cluster, '') AS cluster, resource, {shown("hard")} AS hard,
               {shown("used")} AS used, {shown("hard - used")} AS free
        FROM quota_caps"""
    # Of a binding's started steps, only the last can still be under way.
    rebalance_steps = """
        SELECT s.number AS step, s.namespace, s.name AS binding, s.reason, s.targets_before, s.targets_after,
               CASE WHEN s.state <> 'Started' THEN s.state
                    WHEN m.cause = 'Rebalanced' AND NOT EXISTS (
                        SELECT 1 FROM planned_steps later WHERE later.namespace = s.namespace AND later.name = s.name
                           AND later.number > s.number AND later.state = 'Started') THEN 'Moving'
                    ELSE 'Done' END AS state,
               s.since, s.why, s.actor
        FROM planned_steps s
        LEFT JOIN bindings b ON b.namespace = s.namespace AND b.name = s.name
        LEFT JOIN moves_under_way m ON m.binding_id = b.id"""
    return {
        "workload_usage": workload_usage,
        "quota_usage": quota_usage,
        "capacity_history": """
            SELECT sampled_at, cluster, resource, allocatable, used, reserved, allocatable - used - reserved AS free,
                   pending
            FROM capacity_samples""",
        "cluster_events": """
            SELECT cluster, changed_at, kind, subject, value_before, value_after, reason, message, actor, id
            FROM cluster_changes""",
        "rebalance_steps": rebalance_steps,
    }
