"""What a workload asks of a cluster, as one value."""

from functools import lru_cache
from typing import NamedTuple

import orjson

from placement.model.binding import Binding, ReplicaRequirements
from placement.model.extensions import VolumeClaim
from placement.model.quantity import Amounts


class Demand(NamedTuple):
    """What one replica of a binding takes up in a cluster. Equal demands hash alike, so one can key a cache."""

    namespace: str
    requirements: ReplicaRequirements
    claims: tuple[VolumeClaim, ...] = ()

    @classmethod
    def of(cls, binding: Binding) -> "Demand":
        spec = binding.spec
        return cls(binding.workload_namespace, spec.requirements, spec.extensions.volume_claims)

    @property
    def request(self) -> Amounts:
        """The resources of one replica, with the number of its pods under `pods`."""
        return self.requirements.request


@lru_cache(maxsize=16384)
def encode_demand(demand: Demand) -> str:
    """As the column `bindings.footprint` holds it."""
    document = {
        "namespace": demand.namespace,
        "requirements": demand.requirements.document(),
        "claims": [claim.document() for claim in demand.claims],
    }
    return orjson.dumps(document, option=orjson.OPT_SORT_KEYS).decode()


@lru_cache(maxsize=16384)
def decode_demand(stored: str) -> Demand:
    document = orjson.loads(stored)
    claims = tuple(VolumeClaim.model_validate(claim) for claim in document["claims"])
    return Demand(document["namespace"], _decode_requirements(orjson.dumps(document["requirements"])), claims)


@lru_cache(maxsize=16384)  # Demands in different namespaces share these.
def _decode_requirements(stored: bytes) -> ReplicaRequirements:
    return ReplicaRequirements.model_validate(orjson.loads(stored))
