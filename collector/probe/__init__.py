"""Runs a real harness in a throwaway home, against a scripted model on loopback."""
