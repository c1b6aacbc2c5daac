"""Host ports and revisions of nodes, overcommitted bindings, what a waiting one lacks, retries, and checksums."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

BINDING_OVERVIEW = """
    SELECT b.namespace, b.name AS binding, b.api_version, b.kind, b.workload_name AS workload, b.replicas,
           b.priority, COALESCE(b.reason = 'Success', FALSE) AS scheduled, b.reason, b.message, b.since,
           (SELECT COUNT(*) FROM targets t WHERE t.binding_id = b.id AND t.state = 'Active') AS clusters,
           b.overcommitted
    FROM bindings b"""


def upgrade() -> None:
    op.add_column("nodes", sa.Column("host_ports", TEXT, nullable=False, server_default="[]"))
    op.add_column("bindings", sa.Column("overcommitted", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("bindings", sa.Column("lacks", TEXT))
    op.add_column("queue", sa.Column("retry", sa.Boolean(), nullable=False, server_default="0"))
    for table in ("nodes", "inventories"):
        op.add_column(table, sa.Column("revision", sa.BigInteger(), nullable=False, server_default="0"))
    for table in ("revision_log", "clusters", "bindings"):
        op.add_column(table, sa.Column("checksum", sa.BigInteger()))
    op.create_index("ix_nodes_cluster_revision", "nodes", ["cluster", "revision"])
    op.drop_index("ix_queue_order", "queue")
    op.create_index("ix_queue_order", "queue", [sa.text("priority DESC"), "retry", "position"])

    op.execute("UPDATE queue SET retry = TRUE WHERE cause = 'Retried'")
    _set_where_document_has("overcommitted", '"type":"Overcommitted"')
    # A binding with a minimum for each cluster is concerned by every cluster that newly qualifies.
    _set_where_document_has("extends", '"minReplicas":')

    # Replacing the view in place keeps its grants, and the admin's own views that read it.
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"CREATE OR REPLACE VIEW binding_overview AS {BINDING_OVERVIEW}")
    else:
        op.execute("DROP VIEW binding_overview")
        op.execute(f"CREATE VIEW binding_overview AS {BINDING_OVERVIEW}")


def _set_where_document_has(column: str, text: str) -> None:
    statement = sa.text(f"UPDATE bindings SET {column} = TRUE WHERE document LIKE :pattern")
    op.execute(statement.bindparams(pattern=f"%{text}%"))
