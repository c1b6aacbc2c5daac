"""Connections, dialects and transactions."""
