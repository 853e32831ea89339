# Each coordinator sees every agent and counts its own requests. So counts are summed, and states take the maximum.
# Old run servers are reported only by the coordinator that holds the shared folder.
groups:
  - name: a2z
    rules:
      - alert: A2zCoordinatorDown
        expr: up{job="a2z"} == 0 or absent(up{job="a2z"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: 'Prometheus cannot scrape {{ or $labels.instance "any coordinator" }}'
          runbook: docs/runbook.md#coordinator-down

      - alert: A2zProjectWithoutNode
        expr: max by (project) (a2z_project_nodes) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No node serves {{ $labels.project }}
          runbook: docs/runbook.md#project-without-a-node

      - alert: A2zSavesRefused
        expr: max by (project) (a2z_project_diverging) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Saves to {{ $labels.project }} are refused, because its nodes have different databases
          runbook: docs/runbook.md#saves-refused

      - alert: A2zShareLost
        expr: a2z_share_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has lost the shared folder"
          runbook: docs/runbook.md#share-lost

      # Coordinators that cannot reach the folder pass it round, so none of them has lost it for a whole minute.
      # Only those with etcd have an end to their numbers.
      - alert: A2zShareUnheld
        expr: max(a2z_share_held * a2z_share_up and a2z_share_configured == 1 and a2z_request_numbers_left < Inf) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No coordinator works the shared folder
          runbook: docs/runbook.md#share-held-by-nobody

      - alert: A2zNumbersRunningOut
        expr: |
          a2z_etcd_up == 0 and on (instance) (
            a2z_request_numbers_left < 100000
            or a2z_request_numbers_left < on (instance) 1800 * sum by (instance) (rate(a2z_requests_total[5m]))
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is running out of request numbers"
          runbook: docs/runbook.md#numbers-running-out

      - alert: A2zEtcdUnreachable
        expr: a2z_etcd_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd"
          runbook: docs/runbook.md#etcd-unreachable

      # As the others see it, so this also finds one that is scraped but cut off, or that is no target.
      - alert: A2zCoordinatorLost
        expr: max(a2z_coordinators_down) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A coordinator has dropped out of the cluster
          runbook: docs/runbook.md#coordinator-lost

      - alert: A2zNodeDown
        expr: max by (node) (a2z_node_up) == 0 unless max by (node) (a2z_node_drained) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Node {{ $labels.node }} is down
          runbook: docs/runbook.md#node-down

      # On a quiet site, requests wait too long and are turned away well before the queue is half full.
      - alert: A2zQueueFilling
        expr: |
          max by (project) (a2z_queued_requests / on (job, instance) group_left a2z_queue_limit) > 0.5
          or sum by (project) (increase(a2z_rejections_total{reason="overloaded"}[5m])) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Requests for {{ or $labels.project "the site" }} come faster than they are served
          runbook: docs/runbook.md#queue-filling

      # The gauge has the events that came before a counter's first scrape. The counter outlasts its coordinator.
      - alert: A2zTimeouts
        expr: |
          sum by (project, node) (a2z_recent_abnormal_ends{cause="timeout"}) > 0
          or sum by (project, node) (increase(a2z_timeouts_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.project }} passed TimeOut on node {{ $labels.node }}"
          runbook: docs/runbook.md#timeouts

      - alert: A2zAbnormalEnds
        expr: |
          sum by (project, node) (a2z_recent_abnormal_ends) > 0
          or sum by (project, node) (increase(a2z_abnormal_ends_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.project }} had an abnormal end{{ with $labels.node }} on node {{ . }}{{ end }}"
          runbook: docs/runbook.md#abnormal-ends
