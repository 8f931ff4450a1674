"""Users' own obligations: rules in CEL, Python ones from entry points, and their fixtures."""
