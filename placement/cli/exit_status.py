"""The exit statuses other than 0. Scripts depend on them."""

UNPLACED = 1
"""`schedule` or `simulate` finished, and left a binding unplaced."""
DRIFTED = 1
"""`drift` finished, and found a difference."""
DIFFERS = 1
"""`compare` finished, and found a difference."""
BAD_INPUT = 2
"""Bad input or usage, or a name that does not exist."""
FAILURE = 3
"""Any other failure."""
INTERRUPTED = 130
"""Ctrl-C, as shells report it."""
