"""The configuration's `alerts`."""

from checkrein.collector.obligations.policy import Section


class Alerts(Section):
    """What is alerted, and where."""
