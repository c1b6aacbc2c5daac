"""Short ways to build objects. Keyword arguments that are not named here go into `spec`, in camelCase."""

from placement.model.objects import parse_object

DUPLICATED = {"replicaSchedulingType": "Duplicated"}
EQUAL = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}
DYNAMIC = {**EQUAL, "weightPreference": {"dynamicWeight": "AvailableReplicas"}}
AGGREGATED = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}


def weights(**by_cluster):
    rules = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in by_cluster.items()]
    return {**EQUAL, "weightPreference": {"staticWeightList": rules}}


def spread(by="cluster", least=1, most=0):
    field = "spreadByField" if by in ("cluster", "region", "zone", "provider") else "spreadByLabel"
    return {field: by, "minGroups": least, **({"maxGroups": most} if most else {})}


def groups(*clusters):
    """Fallback groups g0, g1, ... from strings of one-letter cluster names."""
    return [{"affinityName": f"g{index}", "clusterNames": list(names)} for index, names in enumerate(clusters)]


def node(name, cpu, used=0, **fields):
    return {"name": name, "allocatable": {"cpu": cpu, "pods": 110}, "requested": {"cpu": used}, **fields}


def cluster(
    name,
    cpu=None,
    used=0,
    *,
    labels=None,
    apis=("apps/v1/Deployment", "v1/ConfigMap"),
    complete=True,
    ready=True,
    inventory=None,
    status=None,
    **spec,
):
    """A declared cluster. With no `cpu` it has no capacity figures; `complete=None` leaves that condition out."""
    conditions = {"Ready": ready, "CompleteAPIEnablements": complete}
    served = {}
    for api in apis:
        version, _, kind = api.rpartition("/")
        served.setdefault(version, []).append({"name": f"{kind.lower()}s", "kind": kind})
    summary = None if cpu is None else {"allocatable": {"cpu": cpu}, "allocated": {"cpu": used}}
    return parse_object(
        {
            "apiVersion": "cluster.karmada.io/v1alpha1",
            "kind": "Cluster",
            "metadata": {"name": name, "labels": labels},
            "spec": spec,
            "status": {
                "apiEnablements": [{"groupVersion": version, "resources": kinds} for version, kinds in served.items()],
                "conditions": [{"type": k, "status": str(v)} for k, v in conditions.items() if v is not None],
                "resourceSummary": summary,
                "extensions": inventory and {"inventory": inventory},
                **(status or {}),
            },
        }
    )


def binding(
    name,
    replicas=None,
    cpu=None,
    strategy=None,
    *,
    namespace="default",
    api=None,
    on=None,
    match=None,
    priority=None,
    placement=None,
    status=None,
    **spec,
):
    """A Deployment's binding, or a ConfigMap's with no `replicas`. `on` gives its targets, `match` its label test."""
    version, _, kind = (api or ("v1/ConfigMap" if replicas is None else "apps/v1/Deployment")).rpartition("/")
    affinity = match and {"labelSelector": {"matchLabels": match}}
    return parse_object(
        {
            "apiVersion": "work.karmada.io/v1alpha2",
            "kind": "ResourceBinding",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {
                "resource": {"apiVersion": version, "kind": kind, "namespace": namespace, "name": name},
                "replicas": replicas,
                "replicaRequirements": None if cpu is None else {"resourceRequest": {"cpu": cpu}},
                "clusters": [{"name": target, "replicas": count} for target, count in on.items()] if on else None,
                "schedulePriority": None if priority is None else {"priority": priority},
                "placement": {"replicaScheduling": strategy, "clusterAffinity": affinity, **(placement or {})},
                **spec,
            },
            "status": status,
        }
    )


def component(name, replicas, cpu, claim=None, **request):
    """An entry of `components`. `claim` is its nodeClaim."""
    requirements = {"resourceRequest": {"cpu": cpu, **request}, "nodeClaim": claim}
    return {"name": name, "replicas": replicas, "replicaRequirements": requirements}


def component_set(name, *components, strategy=EQUAL, **fields):
    """The binding of a workload whose components are never split."""
    extensions = {"indivisible": True, **fields.pop("extensions", {})}
    fields = {"api": "apps/v1/Deployment", "components": list(components), "extensions": extensions} | fields
    return binding(name, None, None, strategy, **fields)


def on_only(*names):
    """A placement that names its clusters."""
    return {"clusterAffinity": {"clusterNames": list(names)}}


def needing(*names, **extensions):
    """The fields of a binding that needs the ConfigMaps of these names."""
    needed = [{"apiVersion": "v1", "kind": "ConfigMap", "name": name} for name in names]
    return {"propagateDeps": True, "extensions": {"dependencies": needed, **extensions}}


def attached(name):
    """A ConfigMap's binding with no placement of its own."""
    document = binding(name).document()
    return parse_object(
        document | {"spec": {"resource": document["spec"]["resource"], "extensions": {"attached": True}}}
    )


def decided(*objects, **options):
    """Schedule these from memory, and give each binding by name."""
    from placement import schedule

    return {each.metadata.name: each for each in schedule(objects, **options)}


def result(*objects, **options):
    """The last binding's reason and targets."""
    last = decided(*objects, **options)[objects[-1].metadata.name]
    return last.condition("Scheduled").reason, last.spec.held


def message(*objects, **options):
    return decided(*objects, **options)[objects[-1].metadata.name].condition("Scheduled").message


def quota(name="team", namespace="default", assignments=None, **overall):
    """A FederatedResourceQuota. `assignments` gives the CPUs of single clusters."""
    assigned = [{"clusterName": each, "hard": {"cpu": cpu}} for each, cpu in (assignments or {}).items()]
    return parse_object(
        {
            "apiVersion": "policy.karmada.io/v1alpha1",
            "kind": "FederatedResourceQuota",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"overall": overall, "staticAssignments": assigned},
        }
    )


def priced(name, cpu, price, **fields):
    """A declared cluster with an hourly price for a core."""
    return cluster(name, cpu, extensions={"prices": {"cpu": str(price)}}, **fields)
