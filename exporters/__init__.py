"""Destinations for traces and findings, and the delivery loop that they share."""
