"""Reliability tests that take too long for `make test`. KILLS sets how many kills each makes."""
