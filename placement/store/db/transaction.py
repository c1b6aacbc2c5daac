"""One transaction: its time, its revisions, and the bulk paths that both databases share."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, CursorResult, Executable, Table, and_

from placement.model.meta import Key
from placement.store.db.dialects import Dialect, Row

T = TypeVar("T")
Result = CursorResult[*tuple[Any, ...]]

_ROWS_A_STATEMENT = 5000
_FEW = 16  # For so few values, building the dialect's form would take longer than running the query.


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Consecutive pieces of at most `size` items."""
    return (items[start : start + size] for start in range(0, len(items), size))


class Transaction:
    """Made by `Store.read` and `Store.write`. The rows of one bulk call must all have the same keys.

    A writer must not pause for seconds between two statements: on PostgreSQL it would be taken for a frozen process
    and cut off. Long work goes in chunks.
    """

    def __init__(self, dialect: Dialect, connection: Connection, revision: int, now: datetime, *, writes: bool) -> None:
        self.dialect = dialect
        self.connection = connection
        self.revision = revision
        self.now = now
        self._writes = writes

    def execute(self, statement: Executable, params: Row | Sequence[Row] | None = None) -> Result:
        return self.connection.execute(statement, params)

    def next_revision(self) -> int:
        """A number for one change. It is used up only if the transaction commits, so the log has no gaps."""
        if not self._writes:
            raise RuntimeError("a revision can only be taken inside Store.write")
        self.revision += 1
        return self.revision

    def among(self, column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
        """As `column.in_(values)`, for any number of values."""
        listed = list(values)
        if 0 < len(listed) <= _FEW:
            return column.in_(listed)
        return self.dialect.among([column], [(value,) for value in listed])

    def among_rows(self, columns: Sequence[ColumnElement[Any]], rows: Iterable[Sequence[Any]]) -> ColumnElement[bool]:
        """Whether the columns, taken together, equal one of the rows."""
        listed = list(rows)
        if len(listed) == 1:
            return and_(*(column == value for column, value in zip(columns, listed[0], strict=True)))
        return self.dialect.among(columns, listed)

    def among_keys(self, table: Table, keys: Iterable[Key]) -> ColumnElement[bool]:
        """Whether a row's namespace and name are one of the keys."""
        return self.among_rows([table.c.namespace, table.c.name], keys)

    def insert_many(self, table: Table, rows: Sequence[Row]) -> None:
        for chunk in chunks(rows, _ROWS_A_STATEMENT):
            self.dialect.insert_many(self.connection, table, chunk, "")

    def insert_for_each(self, table: Table, listing: str, rows: Sequence[Row]) -> None:
        """Each row holds a list of texts for the column `listing`. The database makes a row of it for each."""
        per_statement = max(1, _ROWS_A_STATEMENT * len(rows) // max(1, sum(len(row[listing]) for row in rows)))
        for chunk in chunks(rows, per_statement):
            self.dialect.insert_for_each(self.connection, table, listing, chunk)

    def upsert_many(self, table: Table, rows: Sequence[Row]) -> None:
        """Insert, or set the given columns where the primary key exists. No key may come twice."""
        keys = table.primary_key.columns.keys()
        target = ", ".join(f'"{name}"' for name in keys)
        for chunk in chunks(rows, _ROWS_A_STATEMENT):
            changes = ", ".join(f'"{name}" = excluded."{name}"' for name in chunk[0] if name not in keys)
            action = f"UPDATE SET {changes}" if changes else "NOTHING"
            self.dialect.insert_many(self.connection, table, chunk, f"ON CONFLICT ({target}) DO {action}")

    def update_many(self, table: Table, rows: Sequence[Row]) -> None:
        """Set the given columns of the rows that have these primary keys."""
        for chunk in chunks(rows, _ROWS_A_STATEMENT):
            self.dialect.update_many(self.connection, table, chunk)

    def delete_many(self, table: Table, keys: Sequence[Sequence[Any]]) -> None:
        """Delete by primary key, each given in the order of its columns."""
        for chunk in chunks(keys, _ROWS_A_STATEMENT):
            self.execute(table.delete().where(self.among_rows(list(table.primary_key), chunk)))
