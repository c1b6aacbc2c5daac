# Every setting, at its default. Use a file like this with `placement --config FILE` or PLACEMENT_CONFIG=FILE.
# A flag wins over a variable, and a variable over the file. A setting's variable is PLACEMENT_ and its name in
# capitals. Give every process that shares a database the same scheduling settings.

# --- Database and logs

# sqlite:///FILE, or postgresql://USER:PASSWORD@HOST:PORT/NAME. Keep a password in PLACEMENT_DATABASE_URL, not here.
# The default is placement/placement.db under $XDG_STATE_HOME, or under ~/.local/state.
# database_url: postgresql://placement@db.example.com/placement

# The history of decisions, clusters and capacity is pruned at this age. Each binding's latest entry stays.
history_retention_days: 90
# How often the view capacity_history gets a sample.
capacity_sample_seconds: 300
# How far back a watch can resume.
log_retention_seconds: 3600
# debug, info, warning or error. At info, commands other than `serve` log only warnings, unless given --log-level.
log_level: info
# json or text. If this is not set, commands other than `serve` use text.
log_format: json

# --- Working through a server

# The API through which commands such as `get` and `apply` work. They then need no database.
server: ""
# The token for it. Keep it in PLACEMENT_TOKEN, not here.
token: ""
# A PEM file with the authority that signed the server's certificate, if the system does not trust that.
certificate_authority: null

# --- The daemon

# What `placement serve` runs. As a variable: PLACEMENT_ROLES=api,scheduler
roles: [collector, scheduler, api]
# Any address but loopback needs tokens.
listen: 127.0.0.1:8080
# PEM files. With both, the API serves HTTPS.
tls_cert_file: null
tls_key_file: null
# Ask for tokens on loopback too, as behind a proxy.
require_tokens: false
# Open watches for each daemon.
max_watchers: 500
# How long a simulation, a rebalance's planning or an export may run for a client. At most 3000.
heavy_request_seconds: 300
# How long a silent scheduler keeps its lease before another takes over.
lease_seconds: 10

# --- Collecting from joined clusters

# A probe reads readiness, the version and the API list.
probe_interval_seconds: 10
probe_timeout_seconds: 8
# Ready changes only after probes have shown the new state for this long.
ready_threshold_seconds: 30
# A listing reads nodes, pods, quotas and storage. A member that cannot be watched is listed this often, and a watch
# that has nothing to report proves this often that it is alive.
listing_interval_seconds: 60
# A member that is watched is listed afresh at least this often.
relist_interval_seconds: 3600
listing_timeout_seconds: 120
# How many clusters one process collects at once.
collector_concurrency: 64

# --- Scheduling

# The profile of bindings whose schedulerName is empty or default-scheduler: default, karmada, or one of your own.
default_profile: default
# Profiles of your own, by name. For example:
#   cautious:
#     extends: default
#     plugins:
#       APIEnablement: {sticky: Always}
profiles: {}
# Bindings decided and committed together; at most 5000.
batch_size: 1000
# A joined cluster whose last good listing is older than this takes nothing new.
capacity_max_age_seconds: 300
# A reservation whose pods never show up ends after this long. Keep it above your deployment tool's polling period.
reservation_timeout_seconds: 2700
# How long room that preemption freed is kept for the preemptor. Victims may shrink only at the next poll.
nomination_timeout_seconds: 2700

# --- Failover

# How long a cluster may be not ready before bindings with failover.cluster leave it.
failover_toleration_seconds: 300
# How long a replaced target keeps draining where the replacement's pods cannot be traced.
# A move that makes no step for this long has stalled.
grace_period_seconds: 600
# How long a binding avoids a cluster where it failed. It doubles with each failure, up to the maximum.
backoff_seconds: 60
max_backoff_seconds: 86400
# The limit on moves that no user's edit caused.
moves_per_minute: 120
# The limit on moves off clusters that are down. If only moves_per_minute is set, that value counts here too.
failovers_per_minute: 6000

# --- A live Karmada

# With this, `placement serve` mirrors that control plane and is one of its schedulers. See docs/bridge.md.
karmada_kubeconfig: null
# Empty for the file's current context.
karmada_context: ""
# The bindings with this schedulerName are ours. With default-scheduler, stop Karmada's own scheduler first.
scheduler_name: placement
# Decide every binding and write nothing to Karmada. `placement compare` shows the result.
shadow: false
# The limit on requests that write to Karmada. A new binding takes two, and two more for its events.
karmada_writes_per_second: 500
# The members to read node by node through Karmada's cluster proxy: names, or patterns such as "gpu-*" and "*".
karmada_proxied_clusters: []

# --- Reading manifests

# Workload kinds beyond the built-in ones, as Kind.group, with the paths to their replicas and pod template.
# The paths shown are the defaults. docs/workloads.md also shows how to describe a kind of several components.
#   GameServerSet.example.com:
#     replicas_path: spec.replicas
#     pod_template_path: spec.template
workload_kinds: {}
# Custom kinds that have no namespace, such as ClusterIssuer.cert-manager.io. A kind whose CustomResourceDefinition is
# among the files need not be listed.
cluster_scoped_kinds: []
