"""A team learns no name of another namespace's bindings, wherever it looks."""

import pytest

from placement.api.discretion import discreet_text
from tests.api.serving import BINDINGS, TABLE, bearer
from tests.builders import EQUAL, binding, cluster, on_only

PREEMPTS = {"priority": 9, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}
WEB = f"{BINDINGS}/web"


def everything_shown(api, since, headers):
    paths = (WEB, BINDINGS, f"{WEB}/status", f"{WEB}/explain", "/ui/bindings", "/ui/moves", "/ui/bindings/default/web")
    replies = [api.get(path, headers=headers) for path in paths]
    replies += [
        api.get(BINDINGS, params={"includeObject": "Object"}, headers=headers | TABLE),
        api.get(BINDINGS, params={"watch": "true", "resourceVersion": since, "timeoutSeconds": 1}, headers=headers),
        api.merge(WEB, {"metadata": {"labels": {"seen": "yes"}}}, headers),
    ]
    assert {reply.status_code for reply in replies} == {200}
    return " ".join(reply.text for reply in replies)


def preempted(api):
    api.apply(cluster("a", 4), binding("web", 4, 1, EQUAL))
    api.settle()
    api.apply(binding("merger-plan", 4, 1, namespace="bank", **PREEMPTS))


def preempting(api):
    api.apply(cluster("a", 4), binding("merger-plan", 4, 1, EQUAL, namespace="bank"))
    api.settle()
    api.apply(binding("web", 4, 1, **PREEMPTS))


def exchanging_room(api):
    def place(web_on, theirs_on):
        fields = {"strategy": EQUAL, "extensions": {"disruption": {"maxUnavailable": 1}}}
        theirs = binding("merger-plan", 4, 1, namespace="bank", placement=on_only(theirs_on), **fields)
        api.apply(binding("web", 4, 1, placement=on_only(web_on), **fields), theirs)

    api.apply(cluster("a", 4), cluster("b", 4))
    place("a", "b")
    api.settle()
    place("b", "a")


@pytest.mark.parametrize("meeting", [preempted, preempting, exchanging_room])
def test_only_a_caller_with_no_limit_sees_the_other_name(api, meeting):
    team = bearer(api.token("team", "writer", "default"))
    meeting(api)
    since = api.revision()
    assert "merger" not in api.get(f"{WEB}/explain", headers=team).text
    api.settle()
    assert "merger" not in everything_shown(api, since, team)
    assert "merger-plan" in everything_shown(api, since, {})


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Preempted by bank/x on a, b.", "Preempted by a binding of another namespace on a, b."),
        ("Preempted by shop/x.y on a.", "Preempted by shop/x.y on a."),
        (
            "Placed. Preempted bank/x, shop/y, shop. Next",
            "Placed. Preempted shop/y, 2 bindings of other namespaces. Next",
        ),
        ("Preempted shop/y, bank/cut-of", "Preempted shop/y, a binding of another namespace"),
    ],
)
def test_its_own_names_stay(message, shown):
    assert discreet_text(message, ["shop"]) == shown
