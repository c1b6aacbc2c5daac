"""A fleet whose pods run, so that a test can judge a decision by what the members end up running.

Each member is a real kube-apiserver with stock admission, a real kube-controller-manager and a real kube-scheduler.
Two parts are stand-ins: the kubelet, which starts no container, and the deployer, which does what Argo CD would.

    def test_a_drain_costs_no_ready_pod(running_fleet, operator):
        a, b = running_fleet.take(2)
        for member in (a, b):
            member.create(objects.node("n1", cpu=8))
        operator.join(a=a, b=b)
        operator.apply(binding("web", 4, 1, EQUAL))
        deployer = running_fleet.deployer(operator.serve().url, a=a, b=b)
        deployer.add("web", objects.workload("Deployment", "web"))
        eventually(lambda: running_fleet.ready("web") == 4)

        recording = running_fleet.record()
        operator.run("drain", "a")
        eventually(lambda: (a.ready("web"), b.ready("web")) == (0, 4))
        assert recording.fewest_ready("web") == 4

A workload is named as `web` in the namespace `default`, and as `shop/web` elsewhere.
"""
