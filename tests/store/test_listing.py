"""Lists and the log give the same answers, in the same order, on both databases."""

import itertools
import random

import orjson

from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.model.selectors import parse_label_selector
from placement.model.targets import BindingState
from placement.store import bindings, clusters, listing, log
from tests.builders import binding, cluster

# A language's collation would pass over the punctuation.
NAMES = ["a", "a-b", "a-z", "a0", "aa", "ab", "b-1", "b1"]
SELECTORS = ["", "env=prod", "env!=prod", "env", "!env", "env in (dev,prod),tier", "tier notin (gold),env=", "no=ne"]


def labelled(given, labels):
    return given.replace(metadata=given.metadata.replace(labels=labels))


def cluster_scoped(name):
    document = binding(name).document() | {"kind": "ClusterResourceBinding", "metadata": {"name": name}}
    return parse_object(document)


def test_pages_hold_what_the_selector_matches_in_byte_order(store):
    chance = random.Random(1)
    choices = {"env": ["dev", "prod", ""], "tier": ["gold", "iron"]}
    objects = [*map(cluster, NAMES), *map(cluster_scoped, NAMES)]
    objects += [binding(name, namespace=namespace) for name, namespace in itertools.product(NAMES, NAMES[:3])]
    objects = [
        labelled(each, {key: chance.choice(values) for key, values in choices.items() if chance.random() < 0.7})
        for each in chance.sample(objects, len(objects))
    ]
    with store.write() as tx:
        for each in objects:
            if each.kind == "Cluster":
                clusters.put(tx, None, each)
            else:
                bindings.put(tx, [(None, BindingState(each))])

        scopes = [("Cluster", None), ("ClusterResourceBinding", None), ("ResourceBinding", None)]
        for (kind, namespace), words in itertools.product([*scopes, ("ResourceBinding", "a-b")], SELECTORS):
            selector, keys = parse_label_selector(words), []
            while page := listing.page(
                tx, kind, namespace=namespace, selector=selector, after=keys[-1] if keys else None, limit=3
            ):
                keys += [key for key, _ in page]
            wanted = [each for each in objects if each.kind == kind and namespace in (None, each.key.namespace)]
            assert keys == sorted(each.key for each in wanted if selector.matches(each.metadata.labels))


def test_a_name_is_only_ever_text(store):
    with store.write() as tx:
        bindings.put(tx, [(None, BindingState(binding("web")))])
        assert [key for key, _ in listing.page(tx, "ResourceBinding", name="web")] == [Key("default", "web")]
        assert listing.page(tx, "ClusterResourceBinding", namespace="default", name="web") == []
        assert listing.page(tx, "ResourceBinding", namespace="", name="web") == []
        for name in ("w%", "web' OR '1'='1", "web\0", "\udcff"):
            assert listing.page(tx, "ResourceBinding", name=name) == []


def test_the_log_has_each_change_with_the_labels_that_it_replaced(store):
    web = BindingState(labelled(binding("web"), {"env": "dev"}))
    bare = BindingState(binding("web"))
    with store.write() as tx:
        start = tx.revision
        clusters.put(tx, None, cluster("a"))
        bindings.put(tx, [(None, bare)])
        bindings.put(tx, [(bare, web)])
        bindings.put(tx, [(web, web)])
        bindings.put(tx, [(web, bare)])
        bindings.delete(tx, bare)
        events = log.since(tx, start, limit=10, kind="ResourceBinding", namespace="default")
        assert [(event.event, event.old_labels) for event in events] == [
            ("ADDED", None),
            ("MODIFIED", {}),
            ("MODIFIED", None),
            ("MODIFIED", {"env": "dev"}),
            ("DELETED", None),
        ]
        assert all(orjson.loads(each.document)["metadata"]["resourceVersion"] == str(each.revision) for each in events)
        assert log.since(tx, start, limit=1, documents=False) == [(start + 1, "ADDED", "Cluster", ("", "a"), "", None)]
        assert log.since(tx, start, limit=10, namespace="other") == log.since(tx, 10**30, limit=10) == []
