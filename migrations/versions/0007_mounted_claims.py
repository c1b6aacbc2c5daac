"""The bound claims that a workload's pods mount in a cluster. The next listing of each member fills them in."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("workloads", sa.Column("claims", TEXT))
