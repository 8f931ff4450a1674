"""Tests on the real, pinned harnesses, and the recorder that feeds the offline tests."""
