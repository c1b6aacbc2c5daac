"""What needs an API server that a test may stop, or that keeps fields which today's Karmada does not have."""

from tests.support.commands import run_cli
from tests.support.programs import eventually


def test_fields_of_a_newer_karmada_stop_only_a_binding_whose_placement_has_one(karmada, bridge):
    karmada.cluster("a", powerSource="wind")
    karmada.binding("beside", 2, carbonBudget=5)
    karmada.binding("within", 2, on={"a": 1}, placement=karmada.placement(onlyAtNight=True))
    daemon = bridge()
    karmada.wait_for("beside", a=2)
    assert karmada.get("beside")["spec"]["carbonBudget"] == 5
    assert "spec.carbonBudget" in daemon.output()
    eventually(lambda: karmada.scheduled("within")["reason"] == "SchedulerError")
    assert "spec.placement.onlyAtNight: unknown field" in karmada.scheduled("within")["message"]
    assert karmada.targets("within") == {"a": 1}


def test_a_result_that_is_decided_in_an_outage_is_written_after_it(karmada, bridge, operator, settled, sqlite_url):
    karmada.clusters("a", "b")
    karmada.binding("web", 2, on={"a": 2})
    karmada.report("web", a=2)
    daemon = bridge(probe_timeout_seconds=1)
    settled()
    karmada.server.stop()
    operator.run("drain", "a", "--no-wait")
    eventually(lambda: "Cannot follow Karmada" in daemon.output())
    pending = eventually(lambda: operator.sql("SELECT binding, delivered FROM karmada_bindings WHERE pending"))
    assert pending == [("web", '{"a":2}')]
    compared = run_cli("compare", env={"PLACEMENT_DATABASE_URL": sqlite_url})
    assert (compared.returncode, "Karmada cannot be followed" in compared.stderr) == (3, True)

    karmada.server.start()
    karmada.wait_for("web", a=2, b=2)
    assert karmada.get("web")["metadata"]["generation"] == 2
