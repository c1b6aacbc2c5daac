"""Checks the schema's version and runs the migrations."""

import logging
import threading
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, inspect

from placement.model.errors import PlacementError
from placement.store.db.dialects import Dialect

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).resolve().parents[2]
_IN_WHEEL = _PACKAGE / "migrations"
_IN_CHECKOUT = _PACKAGE.parent / "migrations"
MIGRATIONS = _IN_WHEEL if (_IN_WHEEL / "env.py").exists() else _IN_CHECKOUT

_alembic = threading.Lock()  # Alembic keeps the running migration in module globals.


@dataclass(frozen=True, slots=True)
class Upgrade:
    """Schema versions. `before` is None for a database that was empty."""

    before: str | None
    after: str
    backup: Path | None = None


def versions() -> list[str]:
    """Oldest first. They are read from the file names, because importing Alembic would slow every command."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def prepare(dialect: Dialect, connection: Connection, *, asked: bool) -> Upgrade:
    """Leave the schema current, or raise why not. `asked` says that the user asked for an upgrade."""
    latest = versions()[-1]
    if _checked_version(dialect, connection, asked) == latest:
        return Upgrade(latest, latest)
    with _alembic, dialect.migrating(connection):
        found = _checked_version(dialect, connection, asked)  # Another process may have had the lock first.
        if found == latest:
            return Upgrade(latest, latest)
        backup = dialect.back_up(found) if found else None
        _migrate(connection)
    if backup and not asked:
        logger.warning("Upgraded the database", extra={"before": found, "after": latest, "backup": str(backup)})
    return Upgrade(found, latest, backup)


def _checked_version(dialect: Dialect, connection: Connection, asked: bool) -> str | None:
    """The stored version, or None for an empty database. Raises if it is neither current nor ours to upgrade."""
    if "alembic_version" not in inspect(connection).get_table_names():
        return None
    found: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    known = versions()
    if found is not None and found not in known:
        raise PlacementError(
            f"database {dialect.place} has schema {found}, which is newer than this release's {known[-1]} or belongs"
            " to another program; upgrade placement, or use another database"
        )
    is_older = found in known[:-1]
    may_upgrade = asked or dialect.upgrades_itself
    if is_older and not may_upgrade:
        raise PlacementError(
            f"database {dialect.place} has schema {found} and this release needs {known[-1]};"
            " back it up, stop the daemons and run `placement db upgrade`"
        )
    return found


def _migrate(connection: Connection) -> None:
    """Run the missing migrations inside the transaction that the connection has open."""
    from alembic import command
    from alembic.config import Config

    logging.getLogger("alembic").setLevel(logging.WARNING)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))  # Alembic interpolates "%".
    command.upgrade(config, "head")
