import io

import zstandard

from checkrein.collector.scan import spill
from checkrein.collector.store.packing import pack_events, unpack_events
from checkrein.semconv.events import Notice
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.shims.home import Home
from checkrein.shims.identity.resource import Identity


def test_records_reach_the_disk_redacted(throwaway_home, monkeypatch):
    monkeypatch.setattr(spill, "_LOOSE_BYTES", 1)
    scratch = io.BytesIO()
    file = spill.SpillFile(Redactor(b"key"), scratch, Identity(Home.find()))
    file.add(Notice(id="n", time_ns=1, text="ghp_" + "a1B2" * 9))
    file.spill_if_large()
    assert b'"text":"[redacted:github-token:' in zstandard.decompress(scratch.getvalue())


def test_a_value_of_the_wrong_type_is_stored_as_it_was_judged():
    records = [
        b'{"kind":"job","id":"a","time_ns":1,"sequence":1,"exit_code":"7"}',
        b'{"kind":"job","id":"b","time_ns":1,"sequence":2,"exit_code":"seven"}',
    ]
    events, stored = zip(*map(spill.decode, records), strict=True)
    job, loss = events
    assert (job.exit_code, loss.reason) == (7, "a record has a value of the wrong type")
    assert unpack_events(pack_events(stored)) == list(events)
