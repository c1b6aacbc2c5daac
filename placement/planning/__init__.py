"""Turns one binding and the time into a plan: evictions, moves, fail-back, preemption and their outcome."""
