"""One module per harness: `SCENARIOS` that only it can play, for the recorder."""
