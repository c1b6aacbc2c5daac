"""The three kinds that the API serves, and their paths."""

from dataclasses import dataclass

from placement.model.objects import API_VERSIONS


@dataclass(frozen=True, slots=True)
class Resource:
    kind: str
    namespaced: bool
    short_names: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return API_VERSIONS[self.kind]

    @property
    def group(self) -> str:
        return self.api_version.partition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.partition("/")[2]

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"

    @property
    def is_binding(self) -> bool:
        return self.kind != "Cluster"

    @property
    def everywhere_path(self) -> str:
        """Where all objects of the kind are listed, whatever their namespace."""
        return f"/apis/{self.api_version}/{self.plural}"

    @property
    def collection_path(self) -> str:
        if self.namespaced:
            return f"/apis/{self.api_version}/namespaces/{{namespace}}/{self.plural}"
        return self.everywhere_path

    @property
    def object_path(self) -> str:
        return f"{self.collection_path}/{{name}}"

    @property
    def gvk(self) -> dict[str, str]:
        return {"group": self.group, "version": self.version, "kind": self.kind}


RESOURCES = (
    Resource("Cluster", namespaced=False),
    Resource("ResourceBinding", namespaced=True, short_names=("rb",)),
    Resource("ClusterResourceBinding", namespaced=False, short_names=("crb",)),
)
GROUP_VERSIONS = {
    api_version: tuple(resource for resource in RESOURCES if resource.api_version == api_version)
    for api_version in API_VERSIONS.values()
}
BY_KIND = {resource.kind: resource for resource in RESOURCES}
