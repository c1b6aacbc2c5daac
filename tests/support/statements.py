"""One cache of compiled SQL for all tests. Each opens its own store, which would compile every statement anew."""

from sqlalchemy import Engine, event


class _ByDialectName(dict):
    """SQLAlchemy's keys begin with the dialect, of which each store has its own."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


def share_compiled_statements() -> None:
    cache = _ByDialectName()
    event.listen(Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=cache))
