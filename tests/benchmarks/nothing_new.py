"""What it costs to look again at something that has not changed."""

import time
from unittest.mock import patch

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.runs import EventSet
from checkrein.collector.service.rounds import POLL_SECONDS
from checkrein.semconv.dialects import events_of
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.shims.home import Home
from checkrein.shims.relay.loop import Relay
from checkrein.shims.translation import limits
from tests.accuracy.sources import HOMES
from tests.benchmarks.throughput import scratch
from tests.support.spooling import spool_event
from tests.support.stories import Story, broken

_SESSIONS, _SIZES = 30, range(300_000, 1_500_000)
_WINDOW_SECONDS = 30


def _hear_from(home, transcripts, hook):
    for path in transcripts:
        event = {"session_id": path.stem, "transcript_path": str(path), "hook_event_name": hook}
        spool_event(home, "claude-code", event, time.time_ns())


def _share_of_a_core(relay):
    cpu, began = time.process_time(), time.monotonic()
    while time.monotonic() - began < _WINDOW_SECONDS:
        relay.drain()
        time.sleep(POLL_SECONDS)
    return (time.process_time() - cpu) / _WINDOW_SECONDS


def waiting():
    title = f"A relay with {_SESSIONS} real sessions and nothing new"
    found = sorted(HOMES.glob("tuning/*/.claude/projects/*/*.jsonl"))
    if len(real := [path for path in found if path.stat().st_size in _SIZES]) < _SESSIONS:
        yield title, "not measured: run `make accuracy` first"
        return
    with scratch() as folder:
        home = Home(folder / "home").create()
        relay = Relay(home, Redactor(home.redaction_key()))
        copies = {folder / one.name: one for one in real[:: len(real) // _SESSIONS][:_SESSIONS]}
        for copy in copies:
            copy.touch()
        _hear_from(home, copies, "SessionStart")
        relay.drain()
        for copy, path in copies.items():
            copy.write_bytes(path.read_bytes())
        for _ in range(2):  # the last rows are held back for a moment
            _hear_from(home, copies, "Notification")
            relay.drain()
            time.sleep(2)
        assert len(relay.outbox.open_sessions()) == _SESSIONS
        first, later = _share_of_a_core(relay), _share_of_a_core(relay)
    yield title, f"{first:.2%} of a core for {_WINDOW_SECONDS} s, then {later:.2%}"


def cut():
    output = "\n".join(f"line {number} of the log: {number**3:020}" for number in range(250_000))
    story = Story().shell("cat big.log", output, told=output[:30_000]).answer()
    with patch.object(limits, "MAX_TEXT", len(output)):  # as in standard spans
        exports = list(story.exports())
    evaluator, took = Evaluator(Config()), []
    Story().shell("ls", "a").answer().reports()  # loads the code
    for _ in range(2):
        events = EventSet(event for export in exports for event in events_of(export))
        began = time.process_time()
        assert broken(evaluator.reports(events)) == {"context.truncation-disclosed"}
        took.append(time.process_time() - began)
    size = sum(export.ByteSize() for export in exports) / 1e6
    figures = f"{took[0]:.2f} s, then {took[1] * 1e3:.0f} ms each time"
    yield f"Judging a run whose output of {size:.0f} MB was cut", figures
