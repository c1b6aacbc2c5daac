import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from placement.collector.names import choose_names
from placement.model.base import check_dns_label

EKS = "arn:aws:eks:{}:123456789012:cluster/Prod_1"


@pytest.mark.parametrize(
    ("contexts", "taken", "expected"),
    [
        (["kind-dev"], ["kind-dev"], ["kind-dev"]),
        ([EKS.format("us-east-1")], [], ["prod-1"]),
        ([EKS.format("us-east-1")], ["prod-1"], ["prod-1-us-east-1"]),
        ([EKS.format("us-east-1"), EKS.format("eu-west-1")], [], ["prod-1-us-east-1", "prod-1-eu-west-1"]),
        ([EKS.format("us-east-1"), "prod-1"], [], ["prod-1-us-east-1", "prod-1"]),
        (["gke_shop_europe-west1_edge", "ann@lab.us-west-2.eksctl.io"], [], ["edge", "lab"]),
        (["kubernetes-admin@kubernetes"], [], ["kubernetes-admin-kubernetes"]),
    ],
)
def test_names_are_as_short_as_they_can_be(contexts, taken, expected):
    assert list(choose_names(contexts, taken).values()) == expected


@seed(1)
@given(st.lists(st.text(max_size=90) | st.text("aA-_.", max_size=3), unique=True))
def test_any_contexts_get_valid_and_distinct_names(contexts):
    names = choose_names(contexts, ()).values()
    assert len({check_dns_label(name) for name in names}) == len(contexts)
