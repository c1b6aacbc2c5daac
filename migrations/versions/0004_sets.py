"""The table that says which sets have applied a binding. No stored binding is in any."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "binding_sets",
        sa.Column("binding_id", ID, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("scope", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["binding_id"], ["bindings.id"], name="fk_binding_sets_binding_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("binding_id", "name", "scope", name="pk_binding_sets"),
    )
    op.create_index("ix_binding_sets_name", "binding_sets", ["name"])
