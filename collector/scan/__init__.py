"""Checks the sessions that harnesses have kept on this machine, and stores their runs."""
