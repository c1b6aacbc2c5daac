"""The collector's loop, and what it records in the store."""
