"""Karmada's objects and the plain values that every other layer shares."""
