"""What runs in and beside a harness: taps, translators, the spool and the relay."""
