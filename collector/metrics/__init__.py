"""What a collector counts, for Prometheus and for OTLP."""
