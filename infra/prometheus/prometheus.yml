rule_files: [alerts.yml]

scrape_configs:
  - job_name: backbrief
    scrape_interval: 1m
    scrape_timeout: 30s
    authorization:
      # backbrief token create prometheus --scope metrics > backbrief.token
      credentials_file: backbrief.token
    static_configs:
      # Every `web` reports the whole fleet, so list only one.
      - targets: ["127.0.0.1:8765"]
