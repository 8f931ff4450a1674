"""Attribute names, the evaluation schema and the dialects that map OTLP to it. No I/O."""
