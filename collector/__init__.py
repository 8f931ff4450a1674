"""Receives OTLP, checks obligations, and stores and shows the results."""
