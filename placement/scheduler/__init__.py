"""The one scheduling loop, and the Backend that it runs over."""
