"""Finds out whether each shim is installed and delivering, and says how to mend it."""
