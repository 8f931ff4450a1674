# Checkrein comes first, so your Collector and backend get no secrets and, by default, no content.
#
#   agents -> Checkrein -> Collector -> backend
#
# Start Checkrein with: checkrein serve --export http://localhost:14318
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_GRPC:-localhost:14317}"}
      http: {endpoint: "${env:LISTEN_HTTP:-localhost:14318}"}

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
    # With no queue or batching here, an outage is passed back, and waits on Checkrein's disk.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}

service:
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_http/backend]}
    logs: {receivers: [otlp], exporters: [otlp_http/backend]}
    metrics: {receivers: [otlp], exporters: [otlp_http/backend]}
