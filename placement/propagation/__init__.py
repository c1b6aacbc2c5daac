"""Turns workloads and policies into bindings. Start at `propagate.py`.

Nothing here knows where a resource was read from. A problem names a resource or a policy, and a field of it.
"""
