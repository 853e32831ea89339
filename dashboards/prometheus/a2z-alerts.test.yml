# promtool test rules a2z-alerts.test.yml. There is a sample each minute, and a and b are two coordinators.
rule_files: [a2z-alerts.yml]

tests:
  - name: nothing fires when all is well
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x20 }
      - { series: 'up{job="other", instance="c"}', values: 0x20 }
      - { series: 'a2z_share_up{instance="a"}', values: 1x20 }
      # Z restarts, Y is drained and switched off, and only one coordinator has lost X.
      - { series: 'a2z_node_up{instance="a", node="Z"}', values: 1 0 1x18 }
      - { series: 'a2z_node_up{instance="a", node="Y"}', values: 0x20 }
      - { series: 'a2z_node_drained{instance="a", node="Y"}', values: 1x20 }
      - { series: 'a2z_node_up{instance="a", node="X"}', values: 1x20 }
      - { series: 'a2z_node_up{instance="b", node="X"}', values: 0x20 }
      - { series: 'a2z_project_nodes{instance="a", project="Sales"}', values: 1x20 }
      - { series: 'a2z_project_nodes{instance="b", project="Sales"}', values: 0x20 }
      - { series: 'a2z_project_diverging{instance="a", project="Sales"}', values: 0x20 }
      # Each coordinator has a queue of its own.
      - { series: 'a2z_queue_limit{instance="a"}', values: 100x20 }
      - { series: 'a2z_queue_limit{instance="b"}', values: 100x20 }
      - { series: 'a2z_queued_requests{instance="a", project="Sales"}', values: 40 90 40x18 }
      - { series: 'a2z_queued_requests{instance="b", project="Sales"}', values: 40x20 }
      - { series: 'a2z_rejections_total{instance="a", project="", reason="invalid"}', values: 0+5x20 }
      # Old events, and a restart.
      - { series: 'a2z_timeouts_total{instance="a", project="Sales", node="Z"}', values: 3x9 0x10 }
      - { series: 'a2z_abnormal_ends_total{instance="a", project="Sales", node="Z"}', values: 3x9 0x10 }
      - { series: 'a2z_recent_abnormal_ends{instance="a", cause="timeout"}', values: 0x20 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: [] }

  - name: lasting faults
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x5 }
      - { series: 'up{job="a2z", instance="b"}', values: 1 0x4 }
      - { series: 'a2z_share_up{instance="a"}', values: 1 0x4 }
      - { series: 'a2z_share_up{instance="c"}', values: 1x5 }
      - { series: 'a2z_node_up{instance="a", node="Z"}', values: 1 0x4 }
      - { series: 'a2z_node_up{instance="c", node="Z"}', values: 1 0x4 }
      - { series: 'a2z_node_drained{instance="a", node="Z"}', values: 0x5 }
      - { series: 'a2z_project_nodes{instance="a", project="Sales"}', values: 1 0x4 }
      - { series: 'a2z_project_diverging{instance="a", project="Orders"}', values: 0 1x4 }
      - { series: 'a2z_queue_limit{instance="a"}', values: 100x5 }
      - { series: 'a2z_queued_requests{instance="a", project="Sales"}', values: 0 60x4 }
      - { series: 'a2z_rejections_total{instance="a", project="Orders", reason="overloaded"}', values: 0 1x4 }
    promql_expr_test:
      - expr: sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { value: 1, labels: '{alertname="A2zCoordinatorDown", severity="critical", job="a2z", instance="b"}' }
          - { value: 1, labels: '{alertname="A2zShareLost", severity="critical", instance="a"}' }
          - { value: 1, labels: '{alertname="A2zNodeDown", severity="warning", node="Z"}' }
          - { value: 1, labels: '{alertname="A2zProjectWithoutNode", severity="critical", project="Sales"}' }
          - { value: 1, labels: '{alertname="A2zSavesRefused", severity="critical", project="Orders"}' }
          - { value: 1, labels: '{alertname="A2zQueueFilling", severity="warning", project="Sales"}' }
          - { value: 1, labels: '{alertname="A2zQueueFilling", severity="warning", project="Orders"}' }

  - name: a handover, a standby and a busy coordinator that has etcd are no fault
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x5 }
      - { series: 'a2z_share_configured{instance="a"}', values: 1x5 }
      - { series: 'a2z_request_numbers_left{instance="a"}', values: 2000000x5 }
      - { series: 'a2z_share_up{instance="a"}', values: 1x5 }
      - { series: 'a2z_share_held{instance="a"}', values: 1 1 0x3 }
      - { series: 'a2z_etcd_up{instance="a"}', values: 1x5 }
      - { series: 'a2z_requests_total{instance="a"}', values: 0+600000x5 }
      - { series: 'a2z_coordinators_down{instance="a"}', values: 0 0 1 0x2 }
      - { series: 'a2z_share_configured{instance="b"}', values: 1x5 }
      - { series: 'a2z_request_numbers_left{instance="b"}', values: 2000000x5 }
      - { series: 'a2z_share_up{instance="b"}', values: 1x5 }
      - { series: 'a2z_share_held{instance="b"}', values: 0 0 0 1x2 }
      - { series: 'a2z_etcd_up{instance="b"}', values: 1 1 0 1x2 }
    promql_expr_test:
      - expr: sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []

  - name: coordinators that cannot reach the folder pass it round
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x5 }
      - { series: 'a2z_share_configured{instance="a"}', values: 1x5 }
      - { series: 'a2z_request_numbers_left{instance="a"}', values: 2000000x5 }
      - { series: 'a2z_share_up{instance="a"}', values: 0 1 1 0 1 }
      - { series: 'a2z_share_held{instance="a"}', values: 1 0 0 1 0 }
      - { series: 'a2z_share_configured{instance="b"}', values: 1x5 }
      - { series: 'a2z_request_numbers_left{instance="b"}', values: 2000000x5 }
      - { series: 'a2z_share_up{instance="b"}', values: 1 0 1 1 0 }
      - { series: 'a2z_share_held{instance="b"}', values: 0 1 0 0 1 }
    promql_expr_test:
      - expr: sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { value: 1, labels: '{alertname="A2zShareUnheld", severity="critical"}' }

  - name: without etcd a lost folder is one alert
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x5 }
      - { series: 'a2z_share_configured{instance="a"}', values: 1x5 }
      - { series: 'a2z_request_numbers_left{instance="a"}', values: Inf Inf Inf Inf }
      - { series: 'a2z_share_up{instance="a"}', values: 0x5 }
      - { series: 'a2z_share_held{instance="a"}', values: 1x5 }
    promql_expr_test:
      - expr: sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { value: 1, labels: '{alertname="A2zShareLost", severity="critical", instance="a"}' }

  - name: with no shared folder, nobody need hold it
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x5 }
      - { series: 'a2z_share_configured{instance="a"}', values: 0x5 }
      - { series: 'a2z_request_numbers_left{instance="a"}', values: 2000000x5 }
      - { series: 'a2z_share_up{instance="a"}', values: 1x5 }
      - { series: 'a2z_share_held{instance="a"}', values: 0x5 }
    promql_expr_test:
      - expr: sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []

  - name: three are cut off from etcd, of which b has few numbers and c uses them fast
    interval: 1m
    input_series:
      - { series: 'up{job="a2z", instance="a"}', values: 1x5 }
      - { series: 'a2z_etcd_up{instance="a"}', values: 0x5 }
      - { series: 'a2z_request_numbers_left{instance="a"}', values: 2000000-600x5 }
      - { series: 'a2z_requests_total{instance="a"}', values: 0+600x5 }
      - { series: 'a2z_etcd_up{instance="b"}', values: 0x5 }
      - { series: 'a2z_request_numbers_left{instance="b"}', values: 90000x5 }
      - { series: 'a2z_etcd_up{instance="c"}', values: 0x5 }
      - { series: 'a2z_request_numbers_left{instance="c"}', values: 2000000-240000x5 }
      - { series: 'a2z_requests_total{instance="c"}', values: 0+240000x5 }
      - { series: 'a2z_coordinators_down{instance="d"}', values: 3x5 }
      - { series: 'a2z_coordinators_down{instance="e"}', values: 3x5 }
    promql_expr_test:
      - expr: sum without (alertstate) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { value: 1, labels: '{alertname="A2zEtcdUnreachable", severity="warning", instance="a"}' }
          - { value: 1, labels: '{alertname="A2zEtcdUnreachable", severity="warning", instance="b"}' }
          - { value: 1, labels: '{alertname="A2zEtcdUnreachable", severity="warning", instance="c"}' }
          - { value: 1, labels: '{alertname="A2zNumbersRunningOut", severity="critical", instance="b"}' }
          - { value: 1, labels: '{alertname="A2zNumbersRunningOut", severity="critical", instance="c"}' }
          - { value: 1, labels: '{alertname="A2zCoordinatorLost", severity="warning"}' }

  - name: no coordinator is scraped
    interval: 1m
    alert_rule_test:
      - alertname: A2zCoordinatorDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: a2z }
            exp_annotations:
              summary: Prometheus cannot scrape any coordinator
              runbook: docs/runbook.md#coordinator-down

  - name: the first timeout fires, outlasts its coordinator, and clears
    interval: 1m
    input_series:
      - { series: 'a2z_timeouts_total{instance="a", project="Sales", node="Z"}', values: 0 1 stale }
      - { series: 'a2z_abnormal_ends_total{instance="a", project="Sales", node="Z"}', values: 0 1 stale }
    alert_rule_test:
      - alertname: A2zTimeouts
        eval_time: 1m
        exp_alerts: &timeout
          - exp_labels: { severity: warning, project: Sales, node: Z }
            exp_annotations: { summary: Sales passed TimeOut on node Z, runbook: docs/runbook.md#timeouts }
      - { alertname: A2zTimeouts, eval_time: 5m, exp_alerts: *timeout }
      - { alertname: A2zTimeouts, eval_time: 12m, exp_alerts: [] }
      - alertname: A2zAbnormalEnds
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, project: Sales, node: Z }
            exp_annotations: { summary: Sales had an abnormal end on node Z, runbook: docs/runbook.md#abnormal-ends }

  - name: a timeout between a restart and the next scrape leaves the counter where it was
    interval: 1m
    input_series:
      - { series: 'a2z_timeouts_total{instance="a", project="Sales", node="Z"}', values: 1x5 }
      - { series: 'a2z_recent_abnormal_ends{instance="a", project="Sales", node="Z", cause="timeout"}', values: _ _ 1 }
    alert_rule_test:
      - { alertname: A2zTimeouts, eval_time: 1m, exp_alerts: [] }
      - { alertname: A2zTimeouts, eval_time: 2m, exp_alerts: *timeout }

  - name: abnormal ends that are recorded at start-up have a counter that was never 0
    interval: 1m
    input_series:
      - { series: 'a2z_abnormal_ends_total{instance="a", project="Sales"}', values: _ 4 }
      - { series: 'a2z_recent_abnormal_ends{instance="a", project="Sales", cause="coordinator_stopped"}', values: _ 4 }
    alert_rule_test:
      - { alertname: A2zTimeouts, eval_time: 1m, exp_alerts: [] }
      - alertname: A2zAbnormalEnds
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, project: Sales }
            exp_annotations: { summary: Sales had an abnormal end, runbook: docs/runbook.md#abnormal-ends }
