# Your Collector gives Checkrein a copy of all traces and logs. Your backend gets what it got before.
#
#   agents -> Collector -> backend
#                 `-> Checkrein
#
# For verdicts in the backend too, give Checkrein checkrein-returning.yaml.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_GRPC:-localhost:4317}"}
      http: {endpoint: "${env:LISTEN_HTTP:-localhost:4318}"}

processors:
  batch:

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
  otlp_http/checkrein:
    endpoint: ${env:CHECKREIN_URL}
    headers: {authorization: "Bearer ${env:CHECKREIN_TOKEN}"}
    retry_on_failure: {max_elapsed_time: 0s} # never give up

service:
  # Put no sampler or filter before Checkrein: what it does not see is `unknown`.
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/backend, otlp_http/checkrein]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/backend, otlp_http/checkrein]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/backend]
