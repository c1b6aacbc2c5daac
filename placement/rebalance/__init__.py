"""The optimiser: plans for the whole fleet at once. Start with `planner`, which calls the rest in this order.

1. `posing` turns bindings and clusters into a `problem` of plain numbers. `items` does that for one binding.
2. `exact` solves a small problem as an integer program. For a large one, `search` gets prices for scarce room from
   the `relaxation`, and then changes one binding at a time: by `choosing` its cheapest targets, and by `making_way`.
3. `ordering` finds steps that lead to that goal and each have room. It walks a `route`, on which `verifying` has the
   engine verify each step, node by node.
4. `reporting` says what the steps do.

Nothing here reads a clock. Each search is bounded by a count of its work, so the same input gives the same plan.
"""
