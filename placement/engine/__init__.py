"""Decides placements from a fleet snapshot. Pure: no I/O and no clock."""
