"""The API's stated limits. The number of watchers is a setting, and nesting is limited as in files."""

BODY_BYTES = 3 * 1024 * 1024
"""The size of a request's body, and of an object once it is patched."""
OPERATION_BODY_BYTES = 16 * 1024 * 1024
"""The same for an operation of a command, which may come with many objects."""
REQUESTS_OF_ONE_CALLER = 8
"""How many operations of one cost, other than light ones, a token may have running or waiting."""
BODY_SECONDS = 30
"""How long a client may take to send a body."""
PATCH_OPERATIONS = 1000
"""The operations in one JSON patch."""
PAGE_SIZE = 5000
"""The largest page of a list. A higher `limit` is lowered to it."""
SELECTOR_CHARACTERS = 4096
"""The length of a label selector, and of a field selector."""
SELECTOR_TESTS = 64
"""The tests in both selectors together."""
FIELD_MANAGER_CHARACTERS = 128
"""The length of the name under which fields are applied."""
STALLED_SECONDS = 60
"""How long a client may leave a reply unread."""
