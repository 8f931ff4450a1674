# Checkrein's own configuration, for sending verdicts and metrics back to the Collector that feeds it.
version: 1

exporters:
  - name: collector
    endpoint: http://otelcol:4318
    forward: false # or every record would go round for ever
