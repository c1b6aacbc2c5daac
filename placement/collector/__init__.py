"""Reads one member cluster. Never writes to it."""
