"""One session as the relay follows it: native records in, numbered OTLP out."""

from __future__ import annotations

import logging
import socket
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import filterfalse
from pathlib import Path

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.semconv import attributes, encoding, ids
from checkrein.semconv.events import AgentRun, Event, Loss, ModelCall, ToolCall
from checkrein.semconv.messages import encodable
from checkrein.semconv.otlp.values import Export
from checkrein.shims import registry
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay import silence
from checkrein.shims.relay.checkpoint import LAUNCH_SLACK_NS, Checkpoint, Launch, restored
from checkrein.shims.relay.location import Location, run_of
from checkrein.shims.relay.resting import FileStamp
from checkrein.shims.taps.spool import Spooled
from checkrein.shims.translation import limits, transcripts
from checkrein.shims.translation.translator import Json, Row, Tapped

log = logging.getLogger(__name__)

BATCH_BYTES = 2**20
# A translator amends an event soon after its end or not at all.
_REMEMBERED_SPANS = 500
_END_OF_TIME_NS = 2**63 - 1
_span_id = lru_cache(256)(ids.span_id)  # each record needs its run's, and a call has several


def session_named(harness: str, body: Json) -> str | None:
    try:
        name = registry.shim(harness).translator.session_of(body)
    except Exception:  # a record of a shape that we do not know costs only itself
        log.debug("could not find the session of a record of %s", harness, exc_info=True)
        return None
    return name if isinstance(name, str) and name.isprintable() else None


def _is_cut_off(event: Event) -> bool:
    return isinstance(event, ToolCall) and bool(event.observed and event.observed.interrupted)


class FollowedSession:
    def __init__(
        self, checkpoint: Checkpoint, disk: Path | None = None, identity: Identity | None = None
    ) -> None:
        # `disk` stands in for the file system's root when a recording is replayed.
        self._location = Location(checkpoint, identity)
        self._resource: dict[str, str] = {}  # of the records that wait to be sealed
        self._was_told = checkpoint.sequence > 0
        self.checkpoint = checkpoint
        self.losses: Counter[str] = Counter()  # by a kind in `limits.LOSSES`
        self.stamps: dict[str, FileStamp] = {}  # of each transcript, from before it was last read
        self.next_look_ns: int | None = None  # for a request that stays silent
        self._disk = disk
        self._exports: list[Export] = []
        self._spans: list[Span] = []
        self._logs: list[LogRecord] = []
        self._bytes = 0
        kind = registry.shim(checkpoint.harness).translator
        self._translator, whole = restored(kind, checkpoint.translator)
        if not whole:
            self._fail("a record had a value of the wrong type")

    def take(self, spooled: Spooled) -> None:
        time_ns, launches = spooled.event.time_ns, self.checkpoint.launches
        self.checkpoint.last_record_ns = max(self.checkpoint.last_record_ns, time_ns)
        launch = Launch(
            invocation=spooled.invocation,
            traceparent=spooled.traceparent,
            first_ns=time_ns,
            last_ns=time_ns,
            resource=self._location.of_event(spooled),
        )
        if launches and launch.continues(launches[-1]):
            launches[-1].last_ns = time_ns
        else:
            launches.append(launch)
        launches[-1].pid = spooled.pid
        body = spooled.event.body
        self._translate(lambda: self._translator.tapped(Tapped(encodable(body), time_ns)))

    def follow(self, path: str) -> None:
        self._translator.transcripts.append(path)

    def read_transcripts(self) -> bool:
        """Translate the new rows, and say whether there were any."""
        grew = False
        for path in self._translator.transcripts:  # which a row may extend
            if type(path) is not str:
                continue
            place = self.checkpoint.places.setdefault(path, transcripts.FileOffset())
            file = self._disk / path.lstrip("/") if self._disk else Path(path)
            self.stamps[path] = FileStamp.of(str(file))
            for row in transcripts.follow(file, place):
                grew = True
                if isinstance(row, str):
                    self.lose_row(row)
                else:
                    self.take_row(Row(path, row.line, row.body))  # protobuf also limits depth
        return grew

    def take_row(self, row: Row) -> None:
        def translate() -> Iterable[Event]:
            safe = row if row.well_formed else Row(row.path, row.line, encodable(row.body))
            return self._translator.row(safe)

        self._location.visit(row.body.get("cwd"))
        self._translate(translate, row.record)

    def lose_row(self, reason: str) -> None:
        self.losses["rewritten" if reason == transcripts.REWRITTEN else "bad_row"] += 1
        if reason == transcripts.REWRITTEN or not self._translator.takes_loss(reason):
            self.lose(reason)

    def catch_up(self, now_ns: int) -> None:
        if self.read_transcripts():
            self.checkpoint.last_record_ns = now_ns
        self._translate(partial(self._translator.caught_up, now_ns))

    def watch(self, now_ns: int, report_seconds: float) -> None:
        """Puts on record for how long the harness has been seen to wait for a model."""
        checkpoint = self.checkpoint
        launch = checkpoint.launches[-1] if checkpoint.launches else None
        if not (launch and launch.pid):
            return
        quiet = checkpoint.silence or silence.Silence()
        self.next_look_ns = max(checkpoint.last_record_ns, quiet.looked_ns) + silence.LOOK_NS
        if now_ns < self.next_look_ns:
            return
        requests = list(silence.unanswered(self._translator))
        shim, connected = registry.shim(checkpoint.harness), None
        if requests and shim.is_busy(launch.pid, self._translator.transcripts):
            connected = silence.is_connected(launch.pid, launch.last_ns)
        if connected is None:
            checkpoint.silence = self.next_look_ns = None
            return
        checkpoint.silence, self.next_look_ns = quiet, now_ns + silence.LOOK_NS
        quiet.look(now_ns, checkpoint.last_record_ns, is_waiting=connected)
        self._translate(partial(quiet.reports, requests, report_seconds))

    def close(self, time_ns: int) -> None:
        self.read_transcripts()
        self._translate(partial(self._translator.close, time_ns))

    def close_for_now(self, time_ns: int) -> None:
        """Closes a session that has gone silent.

        It may only have paused, as on a laptop that is shut, and then goes on where it was. So its
        runs end, which a later record revises, but no call is said to have been cut off.
        """
        self.read_transcripts()
        ending = self._translator.model_copy(deep=True)
        self._translate(lambda: filterfalse(_is_cut_off, ending.close(time_ns)))

    def lose(self, reason: str, time_ns: int | None = None) -> None:
        """Records a loss. With a time, it is placed in whichever run was going on then."""
        checkpoint = self.checkpoint
        if checkpoint.left_out:
            return
        name = f"{checkpoint.stream}.{checkpoint.sequence}"
        run = None if time_ns else checkpoint.last_run
        self.emit(
            Loss(id=name, time_ns=time_ns or checkpoint.last_record_ns, run_id=run, reason=reason)
        )

    def emit(self, event: Event) -> None:
        event = event.model_copy(deep=True)  # the translator may still hold it
        limits.shorten(event)
        self._stamp(event)
        if (resource := self._location.of_record(event)) not in (None, self._resource):
            self._seal()
            self._resource = resource or {}
        agents, harness = self.checkpoint.agents, self.checkpoint.harness
        if isinstance(event, AgentRun) and event.agent_name and event.agent_name != harness:
            agents[event.id] = str(event.agent_name)
        if isinstance(event, AgentRun | ModelCall | ToolCall) and self._first_end(event):
            self._spans.append(encoding.as_span(event, agents.get(event.run_id or "", harness)))
            self._bytes += self._spans[-1].ByteSize()
        else:
            self._logs.append(encoding.as_log(event))
            self._bytes += self._logs[-1].ByteSize()
        self.checkpoint.sequence += 1
        if self._bytes > BATCH_BYTES:
            self._seal()

    def drain(self) -> list[Export]:
        """The OTLP made so far. `checkpoint` is ready to be saved with it."""
        if self.checkpoint.left_out:
            return self._leave()
        try:
            self.checkpoint.translator = self._state()
        except (TypeError, ValueError):
            self._fail("what the latest records said could not be remembered")
        self._seal()
        exports, self._exports = self._exports, []
        return exports

    def is_at_rest(self) -> bool:
        """Whether time alone will bring nothing more. Ask last: it spends the translator."""
        if not all(map(self._is_read, self._translator.transcripts)):
            return False
        try:
            waiting = list(self._translator.caught_up(_END_OF_TIME_NS))
            return not waiting and self._state() == self.checkpoint.translator
        except Exception:  # noqa: BLE001 - it is reported if it fails when its time comes
            return False

    def _leave(self) -> list[Export]:
        """Ends the runs that the collector knows of, and forgets all else of the session."""
        checkpoint, exports = self.checkpoint, []
        if self._was_told:
            checkpoint.left_out = False
            self.lose("the session went on in a folder that is left out of recording")
            self._translate(self._ends_of_known_runs)
            self._seal()
            exports = self._exports
        kept = checkpoint.model_dump(include={"harness", "session_id", "last_record_ns"})
        self.checkpoint = Checkpoint(**kept, left_out=True)
        return exports

    def _ends_of_known_runs(self) -> Iterable[Event]:
        ends = filterfalse(_is_cut_off, self._translator.close(self.checkpoint.last_record_ns))
        return (event for event in ends if run_of(event) in self.checkpoint.roots)

    def _is_read(self, path: object) -> bool:
        """Whether the file has been read to its end. One that has gone has nothing left."""
        if type(path) is not str:
            return True
        stamp = self.stamps.get(path)
        return stamp is not None and stamp.size in (0, self.checkpoint.places[path].offset)

    def _state(self) -> Json:
        # A warning would quote text that is not redacted.
        return self._translator.model_dump(mode="json", exclude_defaults=True, warnings=False)

    def _translate(self, step: Callable[[], Iterable[Event]], record: str | None = None) -> None:
        try:
            for event in () if self.checkpoint.left_out else step():
                if isinstance(event, AgentRun) and event.id not in self.checkpoint.roots:
                    self._location.visit(event.directory)
                if self.checkpoint.left_out:
                    return
                event.record = event.record or record
                self._translated(event)
        except Exception as error:  # a record of a shape that we do not know costs only itself
            log.debug("could not translate a record of %s", self.checkpoint.harness, exc_info=True)
            self._fail(f"a record could not be translated ({type(error).__name__})")

    def _translated(self, event: Event) -> None:
        self.emit(event)

    def _fail(self, reason: str) -> None:
        self.losses["untranslated"] += 1
        self.lose(reason)

    def _stamp(self, event: Event) -> None:
        event.session_id = self.checkpoint.session_id
        event.stream, event.sequence = self.checkpoint.stream, self.checkpoint.sequence + 1
        self._place_in_trace(event)

    def _place_in_trace(self, event: Event) -> None:
        if (run := run_of(event)) is None:
            return
        checkpoint = self.checkpoint
        span_of = partial(_span_id, checkpoint.session_id)
        if isinstance(event, AgentRun) and run not in checkpoint.roots:
            if event.parent_id in checkpoint.roots:
                call = event.parent_call
                above = span_of("tool_call", call) if call else span_of("run", event.parent_id)
                checkpoint.roots[run] = (checkpoint.roots[event.parent_id][0], above)
            else:
                own = (ids.trace_id(checkpoint.session_id, run), None)
                launch = self._launch_at(event.time_ns)
                joined = launch and ids.read_traceparent(launch.traceparent)
                event.invocation = launch.invocation if launch else None
                checkpoint.roots[run] = joined or own
                checkpoint.last_run = run
        place = checkpoint.roots.get(run) or (ids.trace_id(checkpoint.session_id, run), None)
        event.trace_id, above_run = place
        if isinstance(event, (ModelCall, ToolCall)):
            event.span_id, event.parent_span_id = span_of(event.kind, event.id), span_of("run", run)
        else:
            event.span_id, event.parent_span_id = span_of("run", run), above_run

    def _launch_at(self, time_ns: int) -> Launch | None:
        near = [one for one in self.checkpoint.launches if one.distance(time_ns) < LAUNCH_SLACK_NS]
        return min(near, key=lambda one: one.distance(time_ns), default=None)

    def _first_end(self, event: Event) -> bool:
        # A backend would show a second span with the same id as a duplicate.
        spanned = self.checkpoint.spanned
        if event.end_ns is None or event.span_id is None or event.span_id in spanned:
            return False
        spanned.append(event.span_id)
        del spanned[:-_REMEMBERED_SPANS]
        return True

    def _seal(self) -> None:
        resource = {
            attributes.SERVICE_NAME: self.checkpoint.harness,
            attributes.SERVICE_VERSION: self._translator.version,
            attributes.HOST_NAME: socket.gethostname(),
            **self._resource,
        }
        known = {name: value for name, value in resource.items() if value and type(value) is str}
        self._exports += encoding.envelopes(known, self._spans, self._logs)
        self._spans, self._logs, self._bytes = [], [], 0
