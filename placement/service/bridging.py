"""Checks that a daemon's settings suit its database where Karmada is concerned, and ends a mirror for good."""

from pathlib import Path

from placement.kube.faults import ReadError
from placement.kube.kubeconfig import read_context
from placement.kube.kubeconfig_files import current_context
from placement.model.errors import InputError, PlacementError
from placement.model.mirroring import KARMADA
from placement.service.mirrored_deletions import delete_mirrored
from placement.settings import Settings
from placement.store import bindings, clusters, karmada, members, overview, quotas
from placement.store.db.database import Store
from placement.store.db.transaction import chunks


def with_karmada_resolved(settings: Settings) -> Settings:
    """With an absolute path and a named context, so that `kubectl config use-context` cannot redirect a daemon.

    Raises InputError if the kubeconfig cannot be used.
    """
    if settings.karmada_kubeconfig is None:
        needs_it = [
            name for name in ("shadow", "karmada_context", "karmada_proxied_clusters") if getattr(settings, name)
        ]
        if needs_it:
            raise InputError(f"{needs_it[0]}: needs karmada_kubeconfig (--karmada-kubeconfig FILE)")
        return settings
    path = str(settings.karmada_kubeconfig.expanduser().absolute())
    context = settings.karmada_context or current_context(path)
    try:
        read_context(path, context)
    except ReadError as error:
        place = f"{path}, context {context}" if context else path
        has_none = not context and Path(path).is_file()
        hint = "; if it has no current context, give --karmada-context NAME" if has_none else ""
        raise InputError(f"{place}: {error}{hint}") from None
    return settings.model_copy(update={"karmada_kubeconfig": Path(path), "karmada_context": context})


def require_a_suitable_database(store: Store, settings: Settings) -> None:
    """For a daemon that schedules. Raises InputError."""
    with store.read() as tx:
        bridge = karmada.bridge(tx)
        own_bindings = karmada.count_own_bindings(tx) if settings.shadow else 0
        is_live = bridge is not None and not bridge.shadow and overview.scheduler_active(tx)
    if settings.shadow and is_live:
        raise InputError(
            f"a daemon on database {store.place} writes to Karmada, which would get no results while this one leads; "
            "stop that first, or give --shadow a database to itself"
        )
    if bridge and settings.karmada_kubeconfig is None:
        raise InputError(
            f"database {store.place} mirrors a Karmada, which would get no results while this scheduler leads; "
            "give --karmada-kubeconfig FILE, or end the mirror with `placement db unmirror`"
        )
    if own_bindings:
        raise InputError(
            f"database {store.place} has {own_bindings} binding(s) of its own, whose room supposed decisions would "
            "take; give --shadow a database to itself"
        )


def is_bridged(store: Store) -> bool:
    with store.read() as tx:
        return karmada.bridge(tx) is not None


def unmirror(store: Store) -> tuple[int, int]:
    """Forget Karmada's bindings and quotas, and say how many bindings and clusters there were. Karmada is left alone.

    The clusters stay, as declared ones unless they were joined directly: bindings of our own may run on them.
    """
    with store.write() as tx:
        if overview.scheduler_active(tx):
            raise PlacementError("a scheduler is running on this database; stop it first")
        mirrored = [cluster for cluster in clusters.load(tx) if cluster.mirrored and not cluster.unreadable]
        for member in members.load(tx):
            if member.proxy_path:
                members.delete(tx, member.cluster)
        summarised = {cluster.name for cluster in mirrored} - members.names(tx)
        keys = karmada.mirrored_keys(tx)
        for chunk in chunks(keys, bindings.BINDINGS_A_STEP):
            delete_mirrored(tx, list(bindings.states(tx, chunk).values()), summarised)
        for cluster in mirrored:
            extensions = cluster.status.extensions.replace(mirrored=None).updated(joined=cluster.name not in summarised)
            status = cluster.status.replace(extensions=extensions)
            clusters.put(tx, cluster, cluster.replace(status=status), KARMADA)
        quotas.delete(tx, quotas.mirrored(tx))
        karmada.delete_bridge(tx)
    return len(keys), len(mirrored)
