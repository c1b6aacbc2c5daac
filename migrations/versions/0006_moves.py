"""Moves: a target's decided share beside what must run now, how its pods fare, and the view `moves`."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)

DESIRED = "CASE t.state WHEN 'Active' THEN COALESCE(t.desired, t.replicas) ELSE 0 END"

PLACEMENTS = f"""
    SELECT b.namespace, b.name AS binding, b.kind, t.cluster, t.replicas, t.state,
           COALESCE(b.reason = 'Success', FALSE) AS scheduled, b.api_version, b.workload_name AS workload,
           b.priority, w.ready AS ready_replicas, s.completions, b.indivisible, {DESIRED} AS desired_replicas
    FROM targets t
    JOIN bindings b ON b.id = t.binding_id
    LEFT JOIN workloads w ON w.cluster = t.cluster AND w.namespace = b.workload_namespace
         AND w.name = b.workload_name AND w.api_group = b.api_group AND w.kind = b.kind
    LEFT JOIN completion_shares s ON s.binding_id = t.binding_id AND s.cluster = t.cluster
    WHERE t.state <> 'Nominated'"""

MOVES = """
    SELECT b.namespace, b.name AS binding, b.kind, m.cause, m.leaving, m.arriving, m.replicas_left, m.since,
           m.progressed_at, m.stalled, m.waiting_for
    FROM moves_under_way m JOIN bindings b ON b.id = m.binding_id"""


def upgrade() -> None:
    op.add_column("targets", sa.Column("desired", sa.Integer()))
    op.add_column("targets", sa.Column("started", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("targets", sa.Column("unready_since", TIME))
    op.create_table(
        "moves_under_way",
        sa.Column("binding_id", ID, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("leaving", TEXT, nullable=False),
        sa.Column("arriving", TEXT, nullable=False),
        sa.Column("replicas_left", sa.BigInteger(), nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("progressed_at", TIME, nullable=False),
        sa.Column("stalled", sa.Boolean(), nullable=False),
        sa.Column("waiting_for", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["binding_id"], ["bindings.id"], name="fk_moves_under_way_binding_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("binding_id", name="pk_moves_under_way"),
    )
    op.execute(f"CREATE VIEW moves AS {MOVES}")
    # Replacing the view in place keeps its grants, and the admin's own views that read it.
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"CREATE OR REPLACE VIEW placements AS {PLACEMENTS}")
    else:
        op.execute("DROP VIEW placements")
        op.execute(f"CREATE VIEW placements AS {PLACEMENTS}")
