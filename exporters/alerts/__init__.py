"""Tells Alertmanager, Slack and webhooks of incidents."""
