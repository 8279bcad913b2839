# For `promtool test rules`. Each case has a switch that must alert, and one close to it that must not.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a daemon that stops answering
    interval: 1m
    input_series:
      - { series: 'up{job="jewel", instance="gone"}', values: 1 0x10 }
      - { series: 'up{job="jewel", instance="restarted"}', values: 1 1 1 0 1x7 }
      - { series: 'up{job="other"}', values: 0x11 }
    alert_rule_test:
      - alertname: JewelDaemonDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: jewel, instance: gone }
            exp_annotations: &daemonDown
              summary: The Jewel daemon does not answer, so new flows get no rules.

  - name: a daemon that service discovery has lost
    interval: 1m
    alert_rule_test:
      - alertname: JewelDaemonDown
        eval_time: 3m
        exp_alerts:
          - { exp_labels: { severity: critical, job: jewel }, exp_annotations: *daemonDown }

  - name: a switch that is down is not also called degraded
    interval: 1m
    input_series:
      - { series: 'jewel_switch_up{switch="down"}', values: 0x10 }
      - { series: 'jewel_switch_ready{switch="down"}', values: 0x10 }
      - { series: 'jewel_switch_up{switch="degraded"}', values: 1x10 }
      - { series: 'jewel_switch_ready{switch="degraded"}', values: 0x10 }
      - { series: 'jewel_switch_up{switch="fine"}', values: 1x10 }
      - { series: 'jewel_switch_ready{switch="fine"}', values: 1x10 }
    alert_rule_test:
      - { alertname: JewelSwitchDown, eval_time: 1m, exp_alerts: [] }
      - alertname: JewelSwitchDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, switch: down }
            exp_annotations:
              summary: 'The daemon is not connected to down.'
      - alertname: JewelSwitchDegraded
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, switch: degraded }
            exp_annotations:
              summary: 'degraded does not hold all that is wanted of it.'

  - name: many reconnections, but not one
    interval: 1m
    input_series:
      - { series: 'jewel_switch_connects_total{switch="a"}', values: 1+1x15 }
      - { series: 'jewel_switch_connects_total{switch="b"}', values: 1x7 2x7 }
    alert_rule_test:
      - alertname: JewelSwitchFlapping
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a }
            exp_annotations:
              summary: 'The connection to a keeps breaking.'

  - name: a swap that failed, but not a model that was refused
    interval: 1m
    input_series:
      - { series: 'jewel_model_swaps_total{switch="a", result="failed"}', values: 0 0 1x30 }
      - { series: 'jewel_model_swaps_total{switch="b", result="refused"}', values: 0 0 1x30 }
    alert_rule_test:
      - alertname: JewelSwapFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a, result: failed }
            exp_annotations:
              summary: 'A model swap failed on a.'
      - { alertname: JewelSwapFailed, eval_time: 20m, exp_alerts: [] }

  - name: a configuration that stays wrong
    interval: 1m
    input_series:
      - { series: 'jewel_config_last_reload_successful{instance="a"}', values: 1 0x10 }
      - { series: 'jewel_config_last_reload_successful{instance="b"}', values: 1 0 0 1x8 }
    alert_rule_test:
      - alertname: JewelReloadFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: 'The daemon refused its new configuration and runs the old one.'

  - name: one full table of two
    interval: 1m
    input_series:
      - { series: 'jewel_flow_table_use_ratio{switch="a", family="ipv4"}', values: 0.8x12 }
      - { series: 'jewel_flow_table_use_ratio{switch="a", family="ipv6"}', values: 0.9x12 }
    alert_rule_test:
      - alertname: JewelFlowTableNearlyFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a, family: ipv6 }
            exp_annotations:
              summary: 'The ipv6 flow table of a is 90% full.'

  - name: lasting losses, but not one burst
    interval: 1m
    input_series:
      - { series: 'jewel_verdicts_dropped_total{switch="a", reason="queue_full"}', values: 0+10x15 }
      - { series: 'jewel_verdicts_dropped_total{switch="b", reason="queue_full"}', values: 0x9 5000x5 }
      - { series: 'jewel_write_errors_total{switch="a"}', values: 0+10x15 }
      - { series: 'jewel_write_errors_total{switch="b"}', values: 0x9 5000x5 }
    alert_rule_test:
      - alertname: JewelVerdictsDropped
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a, reason: queue_full }
            exp_annotations:
              summary: 'Verdicts of a get no rule: queue_full.'
      - alertname: JewelWritesRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a }
            exp_annotations:
              summary: 'a keeps refusing updates.'

  - name: 5% of writes are slow, but not 0.5%
    interval: 1m
    input_series:
      - { series: 'jewel_verdict_latency_seconds_bucket{switch="a", le="0.25"}', values: 0+950x15 }
      - { series: 'jewel_verdict_latency_seconds_bucket{switch="a", le="1"}', values: 0+1000x15 }
      - { series: 'jewel_verdict_latency_seconds_bucket{switch="a", le="+Inf"}', values: 0+1000x15 }
      - { series: 'jewel_verdict_latency_seconds_bucket{switch="b", le="0.25"}', values: 0+995x15 }
      - { series: 'jewel_verdict_latency_seconds_bucket{switch="b", le="1"}', values: 0+1000x15 }
      - { series: 'jewel_verdict_latency_seconds_bucket{switch="b", le="+Inf"}', values: 0+1000x15 }
    alert_rule_test:
      - alertname: JewelRulesSlow
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a }
            exp_annotations:
              summary: 'Verdicts of a wait over 250 ms for their rule.'

  - name: collisions count against inspected packets only
    interval: 1m
    input_series:
      - { series: 'jewel_packets_total{switch="a", class="web", path="collided"}', values: 0+100x20 }
      - { series: 'jewel_packets_total{switch="a", class="dns", path="rule"}', values: 0+900x20 }
      - { series: 'jewel_packets_total{switch="a", path="ignored"}', values: 0+99000x20 }
      - { series: 'jewel_packets_total{switch="b", class="web", path="collided"}', values: 0+40x20 }
      - { series: 'jewel_packets_total{switch="b", class="dns", path="rule"}', values: 0+960x20 }
      - { series: 'jewel_packets_total{switch="idle", class="web", path="collided"}', values: 7x20 }
    alert_rule_test:
      - alertname: JewelCollisionsHigh
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a }
            exp_annotations:
              summary: 'On a, 10% of inspected packets find their slot taken.'

  - name: an hour of drift, but not half an hour
    interval: 1m
    input_series:
      - { series: 'jewel_class_drift_ratio{switch="a"}', values: 0.4x70 }
      - { series: 'jewel_class_drift_ratio{switch="b"}', values: 0.1x35 0.9x34 }
    alert_rule_test:
      - alertname: JewelClassDrift
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: info, switch: a }
            exp_annotations:
              summary: 'The class mix on a is far from the model’s training mix.'

  - name: lines lost now, but not long ago
    interval: 1m
    input_series:
      - { series: 'jewel_verdict_log_dropped_total{switch="a"}', values: 0x15 3x5 }
      - { series: 'jewel_verdict_log_dropped_total{switch="b"}', values: 0 3x20 }
    alert_rule_test:
      - alertname: JewelVerdictLogLosingLines
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, switch: a }
            exp_annotations:
              summary: 'The verdict log is losing lines of a.'
