"""A life in which prices change, and rebalances are begun, overtaken by events and aborted."""

from placement.service import rebalancing
from tests.builders import AGGREGATED, DYNAMIC
from tests.scheduler.stateful.operations import Operations


class Rebalancing(Operations):
    def weighted(self):
        return super().weighted() | {self.apply: 20, self.rebalance: 10, self.abort_rebalance: 1, self.calm: 8}

    def calm(self):
        """Most clusters recover and catch up, since a rebalance leaves a fleet in turmoil alone."""
        for name in self.rng.sample(sorted(self.pods), len(self.pods) - 1):
            self.twins.edit_cluster(name, taints=[], extensions={"maintenance": "None"})
            self.set_health(name, recovers=True)
            self.report_on(name)
        self.twins.advance(50)

    def price(self):
        for name in sorted(self.pods):
            self.twins.edit_cluster(name, extensions={"prices": {"cpu": str(self.rng.randint(1, 9))}})

    def rebalance(self):
        live = self.twins.live
        if not rebalancing.standing(live.store).pending:
            self.price()
            self.twins.restart(downtime=0)
            proposal = rebalancing.propose(live.store, live.settings, rebalancing.Selection())
            rebalancing.begin(live.store, proposal.steps, "tester")
            self.twins.copy_the_store()

    def abort_rebalance(self):
        self.twins.restart(downtime=0)
        rebalancing.abort(self.twins.live.store, "tester")
        self.twins.copy_the_store()

    def _rules(self):
        """Static weights leave cost no say, so most bindings get none. Small ones leave room to move."""
        rules = super()._rules()
        return rules | {"strategy": self.rng.choice([DYNAMIC, AGGREGATED, rules["strategy"]]), "cpu": 1}
