"""The scheduling loop's backend in memory, for previews."""
