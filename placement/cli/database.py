"""The `db` commands."""

import typer

from placement.cli.output import show
from placement.cli.session import start


def upgrade(context: typer.Context) -> None:
    """Bring the database's schema up to date."""
    from placement.store.db import database

    settings = start(context)
    done = database.upgrade(settings.database_url.get_secret_value())
    if done.before == done.after:
        show(f"schema {done.after} is up to date")
    elif done.before:
        show(f"schema upgraded from {done.before} to {done.after}")
    else:
        show(f"schema {done.after} created")
    if done.backup:
        show(f"the old database is kept as {done.backup}")
