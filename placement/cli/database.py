"""The `db` commands."""

import typer

from placement.cli.output import counted, show
from placement.cli.session import open_store, start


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


def unmirror(context: typer.Context) -> None:
    """Forget the Karmada that this database mirrors. Nothing changes in Karmada, and the clusters stay."""
    from placement.service import bridging

    with open_store(start(context)) as store:
        bindings, clusters = bridging.unmirror(store)
    show(f"{counted(bindings, 'binding')} forgotten; {counted(clusters, 'cluster')} no longer mirrored")
