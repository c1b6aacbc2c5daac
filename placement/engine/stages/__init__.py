"""The stages of one attempt, in order: filtering, limiting, scoring, tightening, spread, division and minimums.

Filtering answers for the whole fleet, where a cluster is known by its *slot*. The clusters that pass become the
`Candidates`, and from then on a cluster is known by its *position* among those.
"""
