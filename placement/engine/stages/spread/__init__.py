"""Chooses clusters that meet the spread constraints. `selection` leads; the other modules are its ways of choosing.

A *domain* is what a constraint spreads by, such as `region`, and a *group* is one of its values, such as `eu-west-1`.
A *selection* is a set of candidates to divide among, and its *holders* are those that then get a replica.
"""
