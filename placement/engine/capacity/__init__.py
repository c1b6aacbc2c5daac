"""How many more replicas each cluster would admit and schedule. Start with `ledger`, which holds the rest together,
and `vacancy`, which asks it.

A pod meets a member in this order, and so does a demand here:

1. `admission` changes or refuses the pod, by the `rules` of its namespace and its RuntimeClass.
2. `quotas` and `claim_quotas` bound what its namespace may have.
3. `nodes` counts the places for it. That uses `node_table` (free resources), `node_labels` (taints and selectors)
   and `exclusion` (host ports and anti-affinity). `obstacles` says what rules nodes out.
   `totals` stands in where nodes are not listed.
4. `volumes` and `provisioning` find storage for those of its `claims` that have none.

`offers` and `node_set` read a cluster's figures. Reservations count against all of the above: `loads` turns one into
pods of the member's size, and `packing` puts those on nodes and records their `placings`. `vacating` does the
reverse for pods that are supposed gone. `node_loops` has the compiled loops that count and pack.

The components of a set share the nodes. `set_fit` says whether they would all be bound. `set_shares` and
`set_departures` tell them apart in figures that are only sums.
"""
