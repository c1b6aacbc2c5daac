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
    """A context that is a valid name keeps it, taken or not. Others get the shortest that no one else could claim."""
    options = {context: _candidates(context) for context in contexts}
    claims = Counter(name for names in options.values() for name in set(names))
    return {
        context: context
        if names[0] == context
        else next((name for name in names if claims[name] == 1 and name not in taken), names[-1])
        for context, names in options.items()
    }


def _candidates(context: str) -> list[str]:
    cloud = next(filter(None, (pattern.fullmatch(context) for pattern in _CLOUD_CONTEXTS)), None)
    readable = [cloud["name"], f"{cloud['name']}-{cloud['place']}", context] if cloud else [context]
    slugs = [re.sub(r"[^-a-z0-9]+", "-", text.lower()).strip("-") for text in readable]
    digest = blake2b(context.encode(errors="replace"), digest_size=4).hexdigest()
    unique = f"{slugs[0][: _MAX_LENGTH - len(digest) - 1].rstrip('-') or 'cluster'}-{digest}"
    return [*(slug for slug in slugs if 0 < len(slug) <= _MAX_LENGTH), unique]
