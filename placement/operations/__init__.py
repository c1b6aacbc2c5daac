"""What commands ask of the store, as values that can be sent to a server.

A command builds an operation and hands it to its hub, which either runs it on the database or posts it to
`/operations/NAME`. The same `run` checks the caller's rights and does the work in both cases. Only fields with defaults
may be added to an operation or a result, since a command and its server may be of different releases.
"""
