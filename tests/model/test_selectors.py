import pytest

from placement.model.errors import InputError
from placement.model.selectors import Requirement, parse_label_selector
from placement.model.taints import Taint, Toleration, repels

LABELS = {"env": "prod", "size": "10", "empty": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("env=prod", True),
        ("env == prod, size", True),
        ("env!=prod", False),
        ("absent!=x", True),
        ("env in (dev, prod),!absent", True),
        ("env notin (dev,prod)", False),
        ("empty=", True),
        ("absent=", False),
    ],
)
def test_kubectl_selectors(text, matches):
    assert parse_label_selector(text).matches(LABELS) is matches


@pytest.mark.parametrize("text", ["=x", "a=b,", "a in b", "a=b=c", "a b", "a=$", "-a"])
def test_a_bad_selector_is_refused(text):
    with pytest.raises(InputError, match="label selector"):
        parse_label_selector(text)


@pytest.mark.parametrize(
    ("key", "operator", "matches"), [("size", "Gt", True), ("size", "Lt", False), ("env", "Gt", False)]
)
def test_node_requirements_compare_numbers(key, operator, matches):
    assert Requirement(key=key, operator=operator, values=("9",)).matches(LABELS) is matches


@pytest.mark.parametrize(
    ("toleration", "tolerates"),
    [
        ({"operator": "Exists"}, True),
        ({"key": "gpu", "operator": "Exists"}, True),
        ({"key": "gpu", "value": "a"}, True),
        ({"key": "gpu", "value": "b"}, False),
        ({"key": "gpu", "value": "a", "effect": "NoExecute"}, False),
        ({"key": "other", "operator": "Exists"}, False),
    ],
)
def test_tolerations(toleration, tolerates):
    assert repels(Taint(key="gpu", value="a", effect="NoSchedule"), [Toleration(**toleration)]) is not tolerates
