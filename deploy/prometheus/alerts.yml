# docs/metrics.md says what to do about each.
groups:
  - name: jewel
    rules:
      - alert: JewelDaemonDown
        expr: up{job="jewel"} == 0 or absent(up{job="jewel"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'The Jewel daemon does not answer, so new flows get no rules.'

      - alert: JewelSwitchDown
        expr: jewel_switch_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'The daemon is not connected to {{ $labels.switch }}.'

      - alert: JewelSwitchDegraded
        expr: jewel_switch_ready == 0 and jewel_switch_up == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.switch }} does not hold all that is wanted of it.'

      - alert: JewelSwitchFlapping
        expr: increase(jewel_switch_connects_total[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: 'The connection to {{ $labels.switch }} keeps breaking.'

      - alert: JewelSwapFailed
        expr: increase(jewel_model_swaps_total{result="failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: 'A model swap failed on {{ $labels.switch }}.'

      - alert: JewelReloadFailed
        expr: jewel_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The daemon refused its new configuration and runs the old one.'

      - alert: JewelFlowTableNearlyFull
        expr: jewel_flow_table_use_ratio > 0.85
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The {{ $labels.family }} flow table of {{ $labels.switch }} is {{ $value | humanizePercentage }} full.'

      - alert: JewelVerdictsDropped
        expr: rate(jewel_verdicts_dropped_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Verdicts of {{ $labels.switch }} get no rule: {{ $labels.reason }}.'

      - alert: JewelWritesRefused
        expr: rate(jewel_write_errors_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.switch }} keeps refusing updates.'

      - alert: JewelRulesSlow
        expr: histogram_quantile(0.99, rate(jewel_verdict_latency_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Verdicts of {{ $labels.switch }} wait over 250 ms for their rule.'

      - alert: JewelCollisionsHigh
        expr: |
          sum without (class, path) (rate(jewel_packets_total{path="collided"}[5m]))
            / sum without (class, path) (rate(jewel_packets_total{path=~"early|collided|flow|rule"}[5m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'On {{ $labels.switch }}, {{ $value | humanizePercentage }} of inspected packets find their slot taken.'

      - alert: JewelClassDrift
        expr: jewel_class_drift_ratio > 0.3
        for: 1h
        labels: { severity: info }
        annotations:
          summary: 'The class mix on {{ $labels.switch }} is far from the model’s training mix.'

      - alert: JewelVerdictLogLosingLines
        expr: increase(jewel_verdict_log_dropped_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: 'The verdict log is losing lines of {{ $labels.switch }}.'
