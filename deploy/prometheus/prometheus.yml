# Works as it is beside one daemon. In a Prometheus that you have already, add the job and the rule file.
rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard expect this name. /metrics needs no token.
  - job_name: jewel
    scrape_interval: 15s
    # With api.tls, add `scheme: https` and `tls_config: { ca_file: FILE }`.
    static_configs:
      - targets: ['127.0.0.1:8470']
