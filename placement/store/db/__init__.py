"""Connections, dialects and transactions. Start at `database.py`, whose Store is all that other packages hold."""
