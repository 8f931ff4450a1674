route:
  receiver: on-call
  # One notification for a bad release, however many obligations it breaks.
  group_by: [alertname, harness, harness_version]
  group_wait: 10s

receivers:
  # Add your pager here. Until then, alerts show only on Alertmanager's own page.
  - name: on-call
