"""Makes cluster names from the names of kubeconfig contexts, which cloud tools fill with accounts and regions."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from hashlib import blake2b

_MAX_LENGTH = 63
_CLOUD_CONTEXTS = (
    re.compile(r"arn:aws[-a-z]*:eks:(?P<place>[^:]+):[^:]*:cluster/(?P<name>.+)"),
    re.compile(r"(?:.+@)?(?P<name>[^.@]+)\.(?P<place>[^.]+)\.eksctl\.io"),
    re.compile(r"gke_[^_]+_(?P<place>[^_]+)_(?P<name>[^_]+)"),
)


def choose_names(contexts: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    """A name for each context.

    A context that is a valid name keeps it, taken or not. Any other gets the shortest of its candidates that is free
    and that no other context could claim, so the result does not depend on their order.
    """
    candidates = {context: _candidates(context) for context in contexts}
    claims = Counter(name for names in candidates.values() for name in set(names))
    chosen = {}
    for context, names in candidates.items():
        uncontested = [name for name in names if claims[name] == 1 and name not in taken]
        if names[0] == context:
            chosen[context] = context
        elif uncontested:
            chosen[context] = uncontested[0]
        else:
            chosen[context] = names[-1]
    return chosen


def _candidates(context: str) -> list[str]:
    """Valid names, the most readable first. The last ends in a hash of the context, so no other context has it."""
    slugs = [re.sub(r"[^-a-z0-9]+", "-", text.lower()).strip("-") for text in _descriptions(context)]
    digest = blake2b(context.encode(errors="replace"), digest_size=4).hexdigest()
    stem = slugs[0][: _MAX_LENGTH - len(digest) - 1].rstrip("-") or "cluster"
    valid = [slug for slug in slugs if 0 < len(slug) <= _MAX_LENGTH]
    return [*valid, f"{stem}-{digest}"]


def _descriptions(context: str) -> list[str]:
    """For a cloud's context: the cluster's own name, then that with its region, then the whole."""
    for pattern in _CLOUD_CONTEXTS:
        parts = pattern.fullmatch(context)
        if parts:
            return [parts["name"], f"{parts['name']}-{parts['place']}", context]
    return [context]
