"""The store: each run's report, and the evidence that it was judged on."""

from checkrein.collector.store.database import Store

__all__ = ["Store"]
