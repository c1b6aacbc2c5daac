"""The tables by which a workload and its dependencies find each other."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    plain = sa.text("replicas IS NULL")
    resource = ["workload_name", "workload_namespace"]
    op.create_index("ix_bindings_resource", "bindings", resource, sqlite_where=plain, postgresql_where=plain)
    _create_table("needs", "namespace", "name", "api_group", "kind")
    op.create_index("ix_needs_name_namespace", "needs", ["name", "namespace"])
    required_by = _create_table("required_by", "namespace", "name")
    op.create_index("ix_required_by_namespace_name", "required_by", ["namespace", "name"])
    op.bulk_insert(required_by, _imported_entries())


def _create_table(name: str, *columns: str) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("binding_id", ID, nullable=False),
        *(sa.Column(column, TEXT, nullable=False) for column in columns),
        sa.ForeignKeyConstraint(["binding_id"], ["bindings.id"], name=f"fk_{name}_binding_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("binding_id", *columns, name=f"pk_{name}"),
    )


def _imported_entries() -> list[dict[str, object]]:
    """A row for each parent that a stored `requiredBy` names. A damaged document must not stop the upgrade."""
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    document = "CAST(document AS BLOB)" if is_sqlite else "document"  # One bad byte would fail a query for text.
    query = sa.text(f"SELECT id, namespace, {document} FROM bindings WHERE document LIKE :pattern")
    rows = []
    for binding_id, namespace, text in op.get_bind().execute(query, {"pattern": '%"requiredBy":%'}).all():
        try:
            entries = json.loads(text)["spec"]["requiredBy"]
            parents = {(str(entry.get("namespace") or namespace), str(entry["name"])) for entry in entries}
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
        rows += [{"binding_id": binding_id, "namespace": scope, "name": name} for scope, name in sorted(parents)]
    return rows
