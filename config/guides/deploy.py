"""A small stand-in for Argo CD or Flux, for following the guides. Do not run it in production.

    python config/guides/deploy.py http://127.0.0.1:8080 FOLDER CONTEXT...

Every second it asks where each manifest of the folder should run. It applies the manifest to those clusters, with the
replicas that must run there now, and deletes it from the others. Each cluster must be named as its context is.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import httpx
import yaml

Manifest = dict[str, Any]


def manifests_in(folder: Path) -> list[Manifest]:
    documents = (each for file in sorted(folder.glob("*.yaml")) for each in yaml.safe_load_all(file.read_text()))
    return [each for each in documents if each and not each["apiVersion"].startswith("policy.karmada.io/")]


def wanted_by_cluster(server: httpx.Client, manifest: Manifest) -> dict[str, Manifest] | None:
    """None after any error. A missing cluster means deletion, so nothing may be done without the whole list."""
    metadata = manifest["metadata"]
    binding = {"namespace": metadata["namespace"], "binding": f"{metadata['name']}-{manifest['kind'].lower()}"}
    try:
        targets = server.get("/flux/inputs", params=binding).raise_for_status().json()["inputs"]
    except httpx.HTTPError:
        return None
    return {target["cluster"]: with_replicas(manifest, target.get("replicas")) for target in targets}


def with_replicas(manifest: Manifest, replicas: int | None) -> Manifest:
    return manifest if replicas is None else manifest | {"spec": manifest["spec"] | {"replicas": replicas}}


def deploy(context: str, manifest: Manifest, wanted: Manifest | None) -> bool:
    """Apply what is wanted in one cluster, with its namespace, or else delete the manifest there."""
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": manifest["metadata"]["namespace"]}}
    action, items = (["apply"], [namespace, wanted]) if wanted else (["delete", "--ignore-not-found"], [manifest])
    given = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    return subprocess.run(["kubectl", "--context", context, *action, "-f", "-"], input=given, text=True).returncode == 0


def main(url: str, folder: str, *contexts: str) -> None:
    server, deployed = httpx.Client(base_url=url, trust_env=False), {}
    while True:
        for manifest in manifests_in(Path(folder)):
            wanted = wanted_by_cluster(server, manifest)
            for context in contexts if wanted is not None else ():
                place = context, manifest["kind"], manifest["metadata"]["name"]
                is_up_to_date = place in deployed and deployed[place] == wanted.get(context)
                if not is_up_to_date and deploy(context, manifest, wanted.get(context)):
                    deployed[place] = wanted.get(context)
        time.sleep(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
