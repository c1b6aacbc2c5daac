from placement.service.field_changes import field_changes
from tests.builders import binding, cluster, node, on_only


def test_a_list_of_plain_values_is_shown_whole_and_a_removed_field_as_none():
    old, new = binding("web", 1, "1", placement=on_only("a")), binding("web", 1, placement=on_only("a", "b"))
    assert field_changes(old, new) == [
        'spec.replicaRequirements.resourceRequest.cpu: "1" -> (none)',
        'spec.placement.clusterAffinity.clusterNames: ["a"] -> ["a", "b"]',
    ]


def test_named_entries_are_compared_by_name():
    def fleet(*nodes):
        return cluster("a", inventory={"nodes": nodes})

    one, two = node("one", "4"), node("two", "4")
    path = "status.extensions.inventory.nodes"
    assert field_changes(fleet(one, two), fleet(node("two", "8"), one)) == [f'{path}[two].allocatable.cpu: "4" -> "8"']
    assert field_changes(fleet(one, two), fleet(two, one)) == [f"{path}: the same entries in another order"]


def test_a_long_value_is_cut_to_where_it_differs():
    def annotated(middle):
        plain = binding("web")
        return plain.replace(metadata=plain.metadata.replace(annotations={"note": f"{'x' * 500}{middle}{'x' * 500}"}))

    (line,) = field_changes(annotated("OLD"), annotated("NEW"))
    assert ("OLD" in line, "NEW" in line, len(line) < 500) == (True, True, True)


def test_a_dependency_takes_one_line_with_its_kind_and_name():
    def declaring(*kinds):
        return binding(
            "web", extensions={"dependencies": [{"apiVersion": "v1", "kind": kind, "name": "web"} for kind in kinds]}
        )

    assert field_changes(declaring("Secret", "Service"), declaring("ConfigMap", "Service")) == [
        "spec.extensions.dependencies[Secret/web]: removed",
        "spec.extensions.dependencies[ConfigMap/web]: added",
    ]
