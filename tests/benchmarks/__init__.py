"""`make bench`: Checkrein beside its peers, in one run."""
