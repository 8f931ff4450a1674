"""Spans from the real OpenInference and OpenLLMetry packages. `record.py` makes them."""
