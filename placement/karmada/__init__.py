"""The bridge to a live Karmada: its objects are mirrored into the store, and results are written back.

`bridge.py` is the place to start. Nothing here decides a placement: that is the ordinary scheduler's work.
"""
