"""Stand-ins for the objects whose rows cannot be decoded, one module a kind.

One damaged row must not stop a daemon or fail a list, and taking it for deleted would remove workloads. So a read
gives a valid object in its place, rebuilt from the row's other columns, its child rows and whatever parts of its
document are still valid. A stand-in has the row's resourceVersion and generation, and the condition `Unreadable`. It
may lack any rule of the real object, so nothing is decided from it and it is never stored.
"""
