"""The bridge to a live Karmada: its state, what Karmada has of each binding, the last comparison, and their views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)

KARMADA_BINDINGS = """
    SELECT b.namespace, b.name AS binding, b.kind, m.role, m.scheduler_name, m.delivered, m.evicting,
           m.role = 'Decided' AND COALESCE(m.written_revision, 0) <> b.revision AS pending
    FROM mirrors m JOIN bindings b ON b.id = m.binding_id"""

KARMADA_DIFFERENCES = """
    SELECT b.namespace, b.name AS binding, b.kind, d.difference,
           d.difference IN ('DoesNotFit', 'SpreadNotHeld') AS wrong_today,
           d.karmada_targets, d.our_targets, d.why, d.found_at
    FROM differences d JOIN bindings b ON b.id = d.binding_id"""


def _table_by_binding(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("binding_id", ID, nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["binding_id"], ["bindings.id"], name=f"fk_{name}_binding_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("binding_id", name=f"pk_{name}"),
    )


def upgrade() -> None:
    op.add_column("clusters", sa.Column("mirrored", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("members", sa.Column("proxy_path", TEXT, nullable=False, server_default=""))
    op.create_table(
        "bridges",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("shadow", sa.Boolean(), nullable=False),
        sa.Column("current_at", TIME),
        sa.Column("fault", TEXT, nullable=False),
        sa.CheckConstraint("id = 1", name=op.f("ck_bridges_one_row")),
        sa.PrimaryKeyConstraint("id", name="pk_bridges"),
    )
    _table_by_binding(
        "mirrors",
        sa.Column("role", TEXT, nullable=False),
        sa.Column("scheduler_name", TEXT, nullable=False),
        sa.Column("delivered", TEXT, nullable=False),
        sa.Column("evicting", TEXT, nullable=False),
        sa.Column("written_revision", sa.BigInteger()),
    )
    _table_by_binding(
        "differences",
        sa.Column("difference", TEXT, nullable=False),
        sa.Column("karmada_targets", TEXT, nullable=False),
        sa.Column("our_targets", TEXT),
        sa.Column("why", TEXT, nullable=False),
        sa.Column("found_at", TIME, nullable=False),
    )
    op.execute(f"CREATE VIEW karmada_bindings AS {KARMADA_BINDINGS}")
    op.execute(f"CREATE VIEW karmada_differences AS {KARMADA_DIFFERENCES}")
