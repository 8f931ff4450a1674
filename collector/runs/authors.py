"""Who sent a record, and whose records may be judged together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from checkrein.semconv import attributes, ids
from checkrein.semconv.dialects.native.common import is_an_alias, is_native
from checkrein.semconv.dialects.records import SpanStub
from checkrein.semconv.events import Evaluation, Event, Loss

_LONGEST_NAME = 255


class Author(NamedTuple):
    """A record's sender. Only the token is proven. A machine is what it says that it is."""

    token: str | None = None
    machine_id: str | None = None
    host: str | None = None
    is_a_shim: bool = False  # of a harness
    stays: bool = False  # a harness's session has one machine, and a service's may have many

    @classmethod
    def of(cls, resource: Mapping[str, str]) -> Author:
        machine_id, host = (
            resource.get(name, "")[:_LONGEST_NAME]
            for name in (attributes.MACHINE_ID, attributes.HOST_NAME)
        )
        return cls(resource.get(attributes.TOKEN_NAME), machine_id or None, host.lower() or None)

    @property
    def machine(self) -> str | None:
        """A short digest, if it names one."""
        name = self.machine_id or self.host
        return name and ids.digest(6, name)

    def having_sent(self, records: Iterable[Event | SpanStub]) -> Author:
        own = [one for one in records if not isinstance(one, SpanStub) and is_of_a_harness(one)]
        return self._replace(is_a_shim=any(map(_is_of_a_harness_shim, own)), stays=bool(own))

    def is_one_with(self, other: Author) -> bool:
        """The same token, on the same machine."""
        if self.token != other.token:
            return False
        if self.machine_id and other.machine_id:
            return self.machine_id == other.machine_id
        return self.host == other.host and bool(self.host or self.machine_id == other.machine_id)


# Each with its resource, if it has a named token.
Authors: TypeAlias = dict[Author, dict[str, str]]


def is_of_a_harness(event: Event) -> bool:
    return _is_of_a_harness_shim(event) or is_native(event) or is_an_alias(event)


def _is_of_a_harness_shim(event: Event) -> bool:
    """The relay notes losses in the SDK's sessions too."""
    return event.from_shim and event.source != "sdk" and type(event) is not Loss


def is_a_remark(record: Event | SpanStub) -> bool:
    """Whether it tells of a run from outside, and so may come from any machine."""
    return type(record) is Evaluation and not record.from_shim


def may_share(some: Collection[Author], others: Collection[Author]) -> bool:
    """Whether the records of both may be in one case."""
    if len({one.token for side in (some, others) for one in side}) > 1:
        return False
    if not any(one.stays for side in (some, others) for one in side):
        return True
    shims = [[one for one in side if one.is_a_shim] for side in (some, others)]
    if all(shims):
        return _on_one_machine(*shims)
    return (
        _on_one_machine(some, others)
        or _is_a_second_account(some, of=others)
        or _is_a_second_account(others, of=some)
    )


def _is_a_second_account(some: Collection[Author], of: Collection[Author]) -> bool:
    """A shim's account stands, and its harness's own may come by a gateway that names itself."""
    is_the_harnesss = all(one.stays and not one.is_a_shim for one in some if one.machine)
    rest = [one for one in of if not one.is_a_shim]
    return is_the_harnesss and len(rest) < len(of) and _on_one_machine(some, rest)


def _on_one_machine(some: Collection[Author], others: Collection[Author]) -> bool:
    these, those = ({one.machine_id for one in side if one.machine_id} for side in (some, others))
    if these and those:
        return not these.isdisjoint(those)
    these, those = ({one.host for one in side if one.host} for side in (some, others))
    if these and those:
        return any(_is_one_host(this, that) for this in these for that in those)
    # A harness's own telemetry need not name its host, but a shim always does.
    return not (_hides_from(some, others) or _hides_from(others, some))


def _hides_from(some: Collection[Author], others: Collection[Author]) -> bool:
    is_hostless = any(one.is_a_shim and not one.host for one in some)
    return is_hostless and any(one.machine for one in others)


def _is_one_host(this: str, that: str) -> bool:
    # One may give it with its domain, and the other without.
    return this == that or this == that.partition(".")[0] or that == this.partition(".")[0]
