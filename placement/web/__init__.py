"""The read-only web pages. They are built on the API's gate and services, and the API knows nothing of them.

The daemon hands `pages.SITE` to the server.
"""
