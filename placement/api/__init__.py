"""The HTTP API, which follows the conventions of Kubernetes so that kubectl and its client libraries work with it.

A request passes the `gate`, which identifies the caller, and then reaches a route that `app` has registered. A route
checks the caller's rights (`service/access.py`), calls the service layer, and builds a reply. Any exception becomes a
`Status` object in `status`.
"""
