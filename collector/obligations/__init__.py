"""Every obligation."""
