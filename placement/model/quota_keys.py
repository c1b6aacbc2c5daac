"""What each key of a ResourceQuota counts.

One thing can have several keys, such as `cpu` and `requests.cpu`. In code it has one name: a request goes by its
resource (`cpu`, `nvidia.com/gpu`, `storage`), a limit has `limits.` before that, and objects are `pods` and
`persistentvolumeclaims`. The keys for one storage class stay as Kubernetes spells them.
"""

from placement.model.quantity import CPU, PODS, is_extended

STORAGE, CLAIMS = "storage", "persistentvolumeclaims"

LIMIT_KEYS = {resource: f"limits.{resource}" for resource in (CPU, "memory", "ephemeral-storage")}
"""The only resources whose limits a quota can bound, each with its key."""

_OF_CLASS = ".storageclass.storage.k8s.io/"
_OBJECT_COUNTS = {PODS: PODS, f"count/{PODS}": PODS, CLAIMS: CLAIMS, f"count/{CLAIMS}": CLAIMS}


def class_keys(storage_class: str) -> tuple[str, str]:
    """The keys for the bytes that the claims of one class request, and for their number."""
    return f"{storage_class}{_OF_CLASS}requests.{STORAGE}", f"{storage_class}{_OF_CLASS}{CLAIMS}"


def counted_by_kubernetes(key: str) -> str:
    """The name of what an API server counts under this key. Empty if no pod or claim is charged to it."""
    if key in _OBJECT_COUNTS:
        return _OBJECT_COUNTS[key]
    if _OF_CLASS in key:
        return key if key in class_keys(key.partition(_OF_CLASS)[0]) else ""
    if key in LIMIT_KEYS.values():
        return key
    resource = key.removeprefix("requests.")
    if resource in LIMIT_KEYS or resource.startswith("hugepages-"):
        return resource
    has_prefix = resource != key
    if has_prefix and (resource == STORAGE or is_extended(resource)):
        return resource
    return ""


def counted(key: str) -> str:
    """As `counted_by_kubernetes`, for a quota in an inventory, which may also use the names in code."""
    name = counted_by_kubernetes(key)
    if name or key.startswith(("count/", "limits.", "requests.")) or ".k8s.io/" in key:
        return name
    return counted_by_kubernetes(f"requests.{key}")


def requested_resource(key: str) -> str:
    """For a federated quota, which counts only what pods request. Empty for any other key."""
    name = counted(key)
    is_about_storage = name in (STORAGE, CLAIMS) or _OF_CLASS in name
    return "" if is_about_storage or name in LIMIT_KEYS.values() else name
