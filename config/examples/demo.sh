#!/usr/bin/env bash
# Places the example workloads on the example fleet, in a database that is thrown away. Needs `placement` on PATH.
set -euo pipefail

cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!PLACEMENT_@}"
export PLACEMENT_DATABASE_URL="sqlite:///$scratch/demo.db"

step() {
    printf '\n# %s\n$ placement %s\n' "$1" "${*:2}"
    placement "${@:2}"
}

step "Store five clusters, four workloads with their policies, and two ready-made bindings." \
    apply -f fleet.yaml -f workloads.yaml -f policies.yaml -f bindings.yaml
step "Decide everything that is pending. A daemon would do this as it arrives." sync
step "The fleet. The API list of eu-central is incomplete." get clusters
step "The placements. The old certificate stays on eu-central, and the new one avoids it." get bindings -A
step "Why it stays: eu-central passes only as a sticky target." explain shop/shop-tls-certificate
step "Why the database is on eu-west." explain shop/orders-db-statefulset
step "What would move if us-east were drained? Nothing is written." simulate --drain us-east
step "What happened to the front end so far." history shop/web-deployment
