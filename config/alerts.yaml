# Prometheus alert rules. They expect every daemon to be scraped under job="placement".
# Each daemon reports the same figures for the fleet, so the rules take their maximum.
groups:
  - name: placement
    rules:
      - alert: PlacementDown
        expr: absent(up{job="placement"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No placement daemon answers, or none can reach the database.
          description: Workloads stay where they are. Check /readyz and the database.

      - alert: PlacementNoScheduler
        expr: max(placement_scheduler_active) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No daemon holds the scheduler's lease.
          description: Nothing is decided and nothing fails over. Start a daemon with the scheduler role.

      - alert: PlacementQueueStuck
        expr: max(placement_queue_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A binding has waited {{ $value | humanizeDuration }} for a decision.
          description: Read the active scheduler's log, and compare placement_queue_depth over time.

      - alert: PlacementEvictionsPaused
        expr: max(placement_evictions_paused) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: More than half of the fleet is not ready, so failover has stopped.
          description: Check the daemons' own network and credentials first. `placement drain` still works.

      - alert: PlacementBindingsUnplaced
        expr: max by (reason) (placement_unplaced_bindings{reason!="Undecided"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} bindings are not placed as asked: {{ $labels.reason }}."
          description: "`placement get bindings -A` lists them, and `placement explain NAME` says why."

      - alert: PlacementMoveStalled
        expr: max(placement_stalled_moves) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} moves have stalled, and their old replicas are still running."
          description: The view `moves` says what each waits for. `placement drain --abort CLUSTER` takes a drain's back.

      - alert: PlacementDecisionErrors
        expr: sum(increase(placement_decisions_total{result="SchedulerError"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A decision failed with an error.
          description: The binding keeps its targets. Its Scheduled condition and the log name the cause.

      - alert: PlacementClusterNotReady
        expr: max by (cluster) (placement_cluster_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} is not ready.
          description: The reason of its Ready condition tells unreachable, unhealthy and bad credentials apart.

      - alert: PlacementClusterStale
        expr: max by (cluster) (placement_cluster_staleness_seconds) > 300  # As capacity_max_age_seconds.
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} has no recent capacity figures.
          description: Under the default profile it takes nothing new. Its CapacityCurrent condition says why.

      - alert: PlacementCollectionFailing
        expr: sum by (cluster, step) (increase(placement_collection_failures_total[15m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.step }} step keeps failing on cluster {{ $labels.cluster }}.
          description: The cluster's conditions name the cause. Check the member role and the kubeconfig.

      - alert: PlacementApiErrors
        expr: sum(increase(placement_api_requests_total{code="500"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The API answered with an internal error.
          description: The daemon's log has the cause, under "Request failed".

      - alert: PlacementKarmadaNotFollowed
        expr: max(placement_karmada_current) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No daemon follows Karmada, so its bindings get no decisions.
          description: "`placement compare` and the web page give the cause. What is delivered stays as it is."

      - alert: PlacementKarmadaLacksResults
        expr: min_over_time(placement_karmada_pending[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Karmada has lacked some result of ours for 15 minutes.
          description: The view karmada_bindings has them as pending. The condition WriteRefused gives any refusal.
