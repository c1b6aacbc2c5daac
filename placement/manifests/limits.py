"""How much input is read before it is refused."""

MAX_FILE_BYTES = 256 * 2**20
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 2_000_000
"""What YAML aliases may add to one file. Text counts as one more value for each CHARACTERS_A_VALUE of its length."""
MAX_ALIASED_VALUES_IN_BODY = 50_000
CHARACTERS_A_VALUE = 64

TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
