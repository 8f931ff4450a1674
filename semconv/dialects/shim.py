"""What Checkrein's own shims send: the inverse of `encoding`."""

from __future__ import annotations

from checkrein.semconv import attributes, encoding
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.structured import restore_structure
from checkrein.semconv.events import KINDS, Event
from checkrein.semconv.fields import gather

_KIND_OF_OPERATION = {operation: kind for kind, operation in encoding.OPERATIONS.items()}


def read(record: Record) -> list[Event]:
    carried = record.attributes
    if attributes.EVENT_ID not in carried:
        return []
    if record.is_span:
        kind = _KIND_OF_OPERATION.get(str(carried.get(attributes.OPERATION)), "")
    else:
        kind = record.name.removeprefix(encoding.EVENT_PREFIX)
    if (model := KINDS.get(kind)) is None:
        # From a newer relay. Its number still counts, or it would look like a loss.
        model = KINDS["step"]
    fields = gather(model, restore_structure(carried))
    if attributes.END_TIME in carried:
        fields["end_ns"] = carried[attributes.END_TIME]
    return record.build(model, fields)
