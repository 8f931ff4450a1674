version: 1

listen:
  public_url: http://localhost:4319

exporters:
  - name: jaeger
    endpoint: http://jaeger:4317
    protocol: grpc
    signals: [traces] # Jaeger takes no logs or metrics
    verdicts: broken

alerts:
  receivers:
    - name: alertmanager
      type: alertmanager
      url: http://alertmanager:9093
