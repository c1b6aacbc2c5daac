"""Each binding's state, in a column and in the view `binding_overview`."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

ROWS_A_STEP = 5000
CONDITIONS_IN_ORDER = (
    "WriteRefused",
    "EvictionBlocked",
    "MoveStalled",
    "Overcommitted",
    "Shortfall",
    "NotObserved",
    "SpreadRelaxed",
    "Finished",
)

BINDING_OVERVIEW = """
    SELECT b.namespace, b.name AS binding, b.api_version, b.kind, b.workload_name AS workload, b.replicas,
           b.priority, COALESCE(b.reason = 'Success', FALSE) AS scheduled, b.reason, b.message, b.since,
           (SELECT COUNT(*) FROM targets t WHERE t.binding_id = b.id AND t.state = 'Active') AS clusters,
           b.overcommitted,
           CASE WHEN b.state IN ('Scheduled', 'Moving', 'Suspended', 'Pending', 'Overcommitted', 'Shortfall',
                                 'NotObserved', 'SpreadRelaxed')
                 AND EXISTS (SELECT 1 FROM targets t LEFT JOIN clusters c ON c.name = t.cluster
                             WHERE t.binding_id = b.id AND t.state = 'Active' AND NOT COALESCE(c.ready, FALSE))
                THEN 'ClusterDown' ELSE b.state END AS state
    FROM bindings b"""


def upgrade() -> None:
    is_postgresql = op.get_bind().dialect.name == "postgresql"
    op.add_column("bindings", sa.Column("state", TEXT, nullable=False, server_default="Scheduled"))
    _fill_states(is_postgresql)
    notable = sa.text("state <> 'Scheduled'")
    op.create_index("ix_bindings_state", "bindings", ["state"], sqlite_where=notable, postgresql_where=notable)
    # Replacing the view in place keeps its grants, and the admin's own views that read it.
    if is_postgresql:
        op.execute(f"CREATE OR REPLACE VIEW binding_overview AS {BINDING_OVERVIEW}")
    else:
        op.execute("DROP VIEW binding_overview")
        op.execute(f"CREATE VIEW binding_overview AS {BINDING_OVERVIEW}")


def _fill_states(is_postgresql: bool) -> None:
    """Only the rows whose state is not the column's default are written."""
    document = "document" if is_postgresql else "CAST(document AS BLOB)"
    query = sa.text(f"SELECT id, {document} FROM bindings WHERE id > :after ORDER BY id LIMIT {ROWS_A_STEP}")
    update = sa.text("UPDATE bindings SET state = :state WHERE id = :id")
    connection, after = op.get_bind(), -1
    while rows := connection.execute(query, {"after": after}).all():
        states = [{"id": its_id, "state": _state_in(stored)} for its_id, stored in rows]
        if others := [each for each in states if each["state"] != "Scheduled"]:
            connection.execute(update, others)
        after = rows[-1][0]


def _state_in(stored: str | bytes) -> str:
    try:
        return _state_of(json.loads(stored))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return "Unreadable"


def _state_of(binding: dict[str, Any]) -> str:
    spec, status = binding["spec"], binding.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    scheduled = conditions.get("Scheduled")
    if spec.get("suspension", {}).get("scheduling"):
        return "Suspended"
    if scheduled is None or 0 < scheduled.get("observedGeneration", 0) < binding["metadata"].get("generation", 0):
        return "Pending"
    if scheduled["status"] != "True":
        return str(scheduled.get("reason") or "Unschedulable")
    for kind in CONDITIONS_IN_ORDER:
        if kind in conditions and conditions[kind]["status"] == "True":
            return kind
    is_moving = status.get("extensions", {}).get("moving") or spec.get("gracefulEvictionTasks")
    return "Moving" if is_moving else "Scheduled"
