"""Turns workloads and policies into bindings."""
