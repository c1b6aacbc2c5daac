"""The read-only web pages. They are built on the API, which knows nothing of them."""
