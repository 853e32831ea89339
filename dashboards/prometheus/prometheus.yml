global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - a2z-alerts.yml

scrape_configs:
  # The alerts and the dashboards rely on this name.
  - job_name: a2z
    authorization:
      # A copy of the file in the coordinator's data folder, kept beside this one.
      credentials_file: metrics-token
    static_configs:
      # Each coordinator's own --admin address, never a load balancer's. Those of one cluster have the same token:
      #   - targets: ["web1:8421", "web2:8421"]
      - targets: ["127.0.0.1:8421"]
