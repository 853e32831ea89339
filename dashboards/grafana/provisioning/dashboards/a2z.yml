apiVersion: 1
providers:
  - name: a2z
    folder: a2z
    type: file
    options:
      path: /var/lib/grafana/dashboards/a2z
