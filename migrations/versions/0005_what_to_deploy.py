"""What the view `placements` needs to say what to deploy: a Job's share of completions, and which counts are sets."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

PLACEMENTS = """
    SELECT b.namespace, b.name AS binding, b.kind, t.cluster, t.replicas, t.state,
           COALESCE(b.reason = 'Success', FALSE) AS scheduled, b.api_version, b.workload_name AS workload,
           b.priority, w.ready AS ready_replicas, s.completions, b.indivisible
    FROM targets t
    JOIN bindings b ON b.id = t.binding_id
    LEFT JOIN workloads w ON w.cluster = t.cluster AND w.namespace = b.workload_namespace
         AND w.name = b.workload_name AND w.api_group = b.api_group AND w.kind = b.kind
    LEFT JOIN completion_shares s ON s.binding_id = t.binding_id AND s.cluster = t.cluster
    WHERE t.state <> 'Nominated'"""


def upgrade() -> None:
    """No released version stored either, so there is nothing to fill in."""
    op.add_column("bindings", sa.Column("indivisible", sa.Boolean(), nullable=False, server_default="0"))
    op.create_table(
        "completion_shares",
        sa.Column("binding_id", ID, nullable=False),
        sa.Column("cluster", TEXT, nullable=False),
        sa.Column("completions", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["binding_id"], ["bindings.id"], name="fk_completion_shares_binding_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("binding_id", "cluster", name="pk_completion_shares"),
    )
    # Replacing the view in place keeps its grants, and the admin's own views that read it.
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"CREATE OR REPLACE VIEW placements AS {PLACEMENTS}")
    else:
        op.execute("DROP VIEW placements")
        op.execute(f"CREATE VIEW placements AS {PLACEMENTS}")
