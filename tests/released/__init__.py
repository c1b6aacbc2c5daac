"""What the first release offered and stored, and the tests that hold later code to it. See README.md here."""

from pathlib import Path

import yaml

RECORDED = Path(__file__).with_name("recorded")

_RBAC = yaml.safe_load_all((RECORDED / "member-rbac.yaml").read_text())
MEMBER_RULES = next(document["rules"] for document in _RBAC if document["kind"] == "ClusterRole")
"""The released collector's rights in a member: it may list, and not watch."""
