"""Keeps a collector from sending to itself, and from sending on what it made."""

from __future__ import annotations

import socket
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from checkrein.exporters.otlp.destination import Batch
from checkrein.semconv import attributes, ids
from checkrein.semconv.otlp.records import contents, keep_only
from checkrein.semconv.otlp.values import EXPORTS, Export, read_text, write_attributes


def is_own(endpoint: str, host: str, ports: Collection[int]) -> bool:
    """Whether a request to the endpoint would reach a listener on `host`."""
    url = urlsplit(endpoint)
    if (url.port or (443 if url.scheme == "https" else 80)) not in ports:
        return False
    listening, targets = _addresses(host or "0.0.0.0"), _addresses(url.hostname or "")
    if any(address.is_unspecified for address in targets):  # which connects to this machine
        targets |= _addresses("localhost")
    if any(address.is_unspecified for address in listening):
        listening |= _of_this_machine() | {address for address in targets if address.is_loopback}
    return bool(listening & targets)


def drop_own(export: Export, collector_id: str) -> None:
    """Removes the collector's own records from an export.

    Its verdicts and metrics come back if a destination also sends to it.
    """
    envelopes = contents(export)
    others = [
        e for e in envelopes if read_text(e.resource, attributes.COLLECTOR_ID) != collector_id
    ]
    keep_only(envelopes, others)


class ReturnMark:
    """A mark on what is made for one destination. If it returns, so does all that we forward."""

    def __init__(self, collector_id: str, destination: str) -> None:
        self.value = ids.digest(8, collector_id, destination)

    def put_on(self, export: Export) -> None:
        mark = write_attributes({attributes.COLLECTOR_DESTINATION: self.value})
        for envelope in contents(export):
            envelope.resource.attributes.extend(mark)

    def is_on(self, batch: Batch) -> bool:
        return self.value.encode() in batch.body and any(
            read_text(envelope.resource, attributes.COLLECTOR_DESTINATION) == self.value
            for envelope in contents(EXPORTS[batch.signal].FromString(batch.body))
        )


def _addresses(host: str) -> set[IPv4Address | IPv6Address]:
    if f".{host.lower().rstrip('.')}".endswith(".localhost"):
        return {ip_address("127.0.0.1"), ip_address("::1")}
    try:
        found = {ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):  # delivery will report it
        return set()
    return {getattr(address, "ipv4_mapped", None) or address for address in found}


def _of_this_machine() -> set[IPv4Address | IPv6Address]:
    import psutil  # large, and only for a listener on every address

    found = (one for interface in psutil.net_if_addrs().values() for one in interface)
    families = (socket.AF_INET, socket.AF_INET6)
    return {ip_address(one.address.partition("%")[0]) for one in found if one.family in families}
