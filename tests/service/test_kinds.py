"""Every registered kind is known to the model, the store and the service, and no other kind is taken for one."""

import subprocess
import sys
from typing import get_args

import pytest

from placement.model import kinds
from placement.model.meta import Key
from placement.model.objects import Object
from placement.service import objects, paging
from placement.service.kinds import writer_of
from placement.service.watching import ObjectFilter
from placement.service.writing import Writer
from placement.store.kinds import table_of
from tests.builders import binding, cluster


@pytest.mark.parametrize("kind", kinds.KINDS.values(), ids=kinds.KINDS)
def test_a_registered_kind_has_its_model_its_table_and_its_writer(kind):
    fields = kind.model.model_fields
    assert issubclass(kind.model, get_args(Object))
    assert get_args(fields["kind"].annotation) == (kind.name,)
    assert get_args(fields["api_version"].annotation) == (kind.api_version,)
    assert fields["metadata"].annotation.model_fields["namespace"].is_required() == kind.namespaced
    assert {"name", "document", "checksum"} <= set(table_of(kind.name).table.c.keys())
    assert isinstance(writer_of(kind.name), Writer)


def test_an_unregistered_kind_is_never_taken_for_a_binding(store, settings):
    objects.apply(store, settings, [binding("web", 1)], "ann")
    key, stranger = Key("default", "web"), binding("web", 2).replace(kind="Gadget")
    for attempt in (
        lambda: objects.get(store, "Gadget", key),
        lambda: objects.page(store, "Gadget"),
        lambda: paging.page(store, ObjectFilter("Gadget"), 10),
        lambda: objects.apply(store, settings, [cluster("a"), stranger], "ann"),
        lambda: objects.create(store, settings, stranger, "ann"),
        lambda: objects.update(store, settings, "Gadget", key, lambda _: stranger, "ann"),
        lambda: objects.delete(store, [("Gadget", key)], "ann"),
    ):
        with pytest.raises(kinds.UnregisteredKindError, match="'Gadget' is not registered"):
            attempt()
    assert objects.get(store, "ResourceBinding", key).spec.replicas == 1
    assert objects.page(store, "Cluster").items == []


def test_reading_the_registry_imports_no_model():
    program = "import sys, placement.model.kinds; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
