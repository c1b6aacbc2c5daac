"""The API's stated limits. The number of watchers is a setting, and nesting is limited as in files."""

BODY_BYTES = 3 * 1024 * 1024
BODY_SECONDS = 30
PATCH_OPERATIONS = 1000
PAGE_SIZE = 5000
SELECTOR_CHARACTERS = 4096
SELECTOR_TESTS = 64
STALLED_SECONDS = 60
"""How long a client may leave a reply unread."""
