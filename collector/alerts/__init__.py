"""Incidents, and the notices that tell of them."""
