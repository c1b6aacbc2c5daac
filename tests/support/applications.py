"""Short ways to write the manifests of an application, and its policy."""

import yaml


def manifest(api, name, **fields):
    version, _, kind = api.rpartition("/")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def policy(*selected, name="p", **spec):
    """It selects each of these manifests by name."""
    selectors = [{key: each[key] for key in ("apiVersion", "kind")} | each["metadata"] for each in selected]
    return manifest("policy.karmada.io/v1alpha1/PropagationPolicy", name, spec={"resourceSelectors": selectors, **spec})


def ingress(name, backend, secret):
    paths = [{"backend": {"service": {"name": backend}}}]
    spec = {"rules": [{"http": {"paths": paths}}], "tls": [{"secretName": secret}]}
    return manifest("networking.k8s.io/v1/Ingress", name, spec=spec)


def written(path, *documents):
    """The path, once these models or manifests are in it."""
    path.write_text(yaml.safe_dump_all(each if isinstance(each, dict) else each.document() for each in documents))
    return path
