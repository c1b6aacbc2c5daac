from collections import Counter

import pytest

from placement.backends.sql.backend import SqlBackend
from placement.engine.decide import Engine
from placement.engine.plugins import profiles

pytest.register_assert_rewrite("tests.scheduler.stateful.invariants", "tests.scheduler.stateful.quotas")


@pytest.fixture
def decisions(monkeypatch):
    """How often the engine was asked about each binding, by name. Clear it before the part that is to be counted."""
    counts, decide = Counter(), Engine.decide

    def counting(self, fleet, request):
        counts[request.state.key.name] += 1
        return decide(self, fleet, request)

    monkeypatch.setattr(Engine, "decide", counting)
    return counts


@pytest.fixture
def with_plugin(monkeypatch):
    """`with_plugin(SomePlugin)` stands in for installing it, and gives the `profiles` setting that turns it on."""

    def install(plugin):
        usual = profiles.plugin_class
        monkeypatch.setattr(profiles, "plugin_class", lambda name, at: plugin if name == "Outside" else usual(name, at))
        return {"default": {"plugins": {"Outside": {}}}}

    return install


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs an action once, between the planning of a batch and its commit."""

    def arrange(action):
        commit, pending = SqlBackend.commit, [action]

        def committing_late(self, batch):
            while pending:
                pending.pop()()
            return commit(self, batch)

        monkeypatch.setattr(SqlBackend, "commit", committing_late)

    return arrange
