"""One module per harness: `scrub(recording, replacements)` takes out the vendor's prompts."""
