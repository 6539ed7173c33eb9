# Alerts on the output of `pulumi-pendra metrics`. List this file under `rule_files` in Prometheus' config, and
# run the command every minute or so, for example from cron for the node exporter's textfile collector:
#
#   npx pulumi-pendra metrics --all --output /var/lib/node_exporter/pendra.prom
groups:
  - name: pendra
    rules:
      - alert: PendraNothingServing
        expr: pendra_fleet_serving_members == 0 and (pendra_fleet_size > 0 or pendra_fleet_min_size > 0)
        # A new GPU takes some minutes to boot and to download its models.
        for: 15m
        labels: { severity: page }
        annotations:
          summary: "No member of {{ $labels.fleet }} in {{ $labels.stack }} is serving."

      - alert: PendraGpuDown
        expr: pendra_gpu_health{health!~"healthy|connected|booting|loading"}
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.resource }} in {{ $labels.stack }} is {{ $labels.health }}, and may be billing."

      - alert: PendraGpuNotReplaced
        expr: pendra_problems{kind="stopped"} > 0
        for: 20m
        labels: { severity: ticket }
        annotations:
          summary: "GPUs that have stopped, and that no `pulumi up` has replaced: {{ $value }}."

      - alert: PendraQueueAtMax
        expr: >-
          sum without (resource, rental_id) (pendra_gpu_queued_requests) > 0
          and pendra_fleet_size >= pendra_fleet_max_size
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "{{ $value }} requests wait for {{ $labels.fleet }} in {{ $labels.stack }}, which can't grow."

      - alert: PendraBudgetRunningOut
        expr: pendra_budget_exhaustion_timestamp_seconds - time() < 3 * 24 * 3600
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: This month's GPU budget runs out within three days, and Pendra then refuses to rent.

      - alert: PendraOrphan
        expr: pendra_problems{kind=~"orphan|lost"} > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "GPUs that bill outside every stack: {{ $value }}. `pulumi-pendra status --all` names them."

      # While this fires, the alerts above may be silent for lack of data.
      - alert: PendraReadingsStopped
        expr: >-
          pendra_read_success == 0
          or time() - pendra_read_timestamp_seconds > 600
          or absent(pendra_read_timestamp_seconds)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: '`pulumi-pendra metrics` has stopped, or can''t read {{ or $labels.source "anything" }}.'
