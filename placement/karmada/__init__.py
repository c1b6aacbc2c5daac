"""The bridge to a live Karmada: its objects are mirrored into the store, and results are written back.

`bridge.py` is the place to start. Nothing here decides a placement: that is the ordinary scheduler's work.

Say that 4 replicas are moving from `a` to `b`. Then b=4 is *held*, and a=4,b=4 is *listed*. *Wanted* is as much of the
listed as Karmada can take, and *delivered* is its `spec.clusters`, which stays a=4 until our write has arrived.
"""
