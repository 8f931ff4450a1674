"""One entry of the configuration's `exporters`."""

from checkrein.collector.obligations.policy import Section


class Exporter(Section):
    """A destination."""
