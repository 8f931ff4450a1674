"""One conversation's requests to the model, and the replies."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import partial

from checkrein.semconv.events import ModelCall, Prefix, Usage
from checkrein.semconv.ids import digest
from checkrein.semconv.messages import Message, as_text
from checkrein.semconv.model import given
from checkrein.shims.claude_code.content import parts_in, text_in
from checkrein.shims.claude_code.history import History
from checkrein.shims.translation.call_ids import Names
from checkrein.shims.translation.providers import finish_reasons, usage_from
from checkrein.shims.translation.request_diff import offer_tools
from checkrein.shims.translation.translator import Json, State

_REMEMBERED_SHAPES = 4
_model_call = partial(ModelCall, source="transcript", provider="anthropic", purpose="turn")


class Requests(State):
    history: History = History()
    call: ModelCall | None = None  # open until the next begins: no row marks a reply's last block
    shapes: dict[str, list[str]] = {}  # the names of the tools, by `shapeHash`
    digests: dict[str, dict[Prefix, str]] = {}  # of each shape's tools and instructions
    last_digests: dict[Prefix, str] | None = None
    tools: list[str] | None = None
    tools_note: str | None = None
    names: Names = Names()
    request_id: str | None = None  # the provider's, of the open request
    advice: list[ModelCall] = []  # what the provider asked of an advisor model to answer it

    def add_shape(self, row: Json) -> None:
        """One that cannot be read leaves the tools on offer unknown."""
        tools = row.get("shape", {}).get("tools", ())
        loaded = [tool for tool in tools if not tool.get("defer_loading")]
        names = [tool.get("name") for tool in loaded]
        if row.keys() >= {"shape", "shapeHash"} and all(names):
            shapes = [*self.shapes.items(), (row["shapeHash"], names)]
            self.shapes = dict(shapes[-_REMEMBERED_SHAPES:])
            self.digests[row["shapeHash"]] = {
                "tools": digest(6, as_text(loaded)),
                "system": digest(6, as_text(row["shape"].get("system"))),
            }
            self.digests = {name: one for name, one in self.digests.items() if name in self.shapes}

    def begin(
        self, row: Json, run_id: str, time_ns: int, record: str | None
    ) -> Iterator[ModelCall]:
        if self.call and self.call.output is None:
            # A request that is rejected outright is reshaped and sent again with no error row.
            self.call.error_type = self.call.error_type or "no_reply"
            self.history.note = self.history.note or "retry"
        yield from self.end(time_ns)
        model = row.get("params", {}).get("model")
        call = _model_call(id=row["id"], run_id=run_id, time_ns=time_ns, model=model, record=record)
        self.history.fill_from_hashes(call, row)
        self._offer_tools(call, row)
        self._compare_shapes(call, row)
        self.call = call
        yield call

    def is_reply(self, row: Json) -> bool:
        """Whether an assistant row answers the open request."""
        if self.call is None:
            return False
        if self.call.response_id:
            same_request = self.request_id in (None, row.get("requestId"))
            return same_request and self.call.response_id == row["message"].get("id")
        return bool(row.get("requestRef", self.call.id) == self.call.id)

    def infer(
        self, name: str, model: str | None, run_id: str, time_ns: int, record: str | None
    ) -> Generator[ModelCall, None, ModelCall]:
        """Open the request behind a reply or an error that no `api-request` row announced."""
        yield from self.end(time_ns)
        call = _model_call(id=self.names.unique(name), run_id=run_id, time_ns=time_ns, model=model)
        self.call, call.record = call, record
        self.history.fill_from_rows(call)
        return call

    def add_reply(self, row: Json, time_ns: int, record: str | None) -> None:
        if (call := self.call) is None:
            return
        message, self.request_id = row["message"], row.get("requestId")
        call.output = call.output or [Message(role="assistant", parts=[])]
        call.output[0].parts += parts_in(message.get("content"), record)
        if not self.history.sent and text_in(message.get("content")).strip():
            call.record = record  # with no row for the request, that of the reply's words
        call.response_id, call.response_model = message.get("id"), message.get("model")
        call.end_ns = max(time_ns, call.time_ns)
        call.finish_reasons = finish_reasons(message.get("stop_reason")) or call.finish_reasons
        if usage := message.get("usage"):  # every row repeats it, and the last is complete
            call.usage, self.advice = _usage(usage), _advice(call, usage, record)
            call.service_tier = "fast" if usage.get("speed") == "fast" else None

    def reply_was_empty(self) -> None:
        """An empty reply leaves no row. It shows only in what the harness does next."""
        if self.call and self.call.output is None and not self.call.error_type:
            self.call.output, self.call.finish_reasons = [], ["stop"]

    def fail(self, error_type: str, error: str | None, time_ns: int) -> None:
        if self.call and self.call.output is None and time_ns >= self.call.time_ns:
            self.call.error_type, self.call.error, self.call.end_ns = error_type, error, time_ns

    def end(self, time_ns: int) -> Iterator[ModelCall]:
        call, self.call = self.call, None
        if call:
            call.end_ns = call.end_ns or max(time_ns, call.time_ns)
            if call.error_type:
                call.finish_reasons = ["error"]
            yield call
        advice, self.advice = self.advice, []
        yield from advice

    def _offer_tools(self, call: ModelCall, row: Json) -> None:
        names = self.shapes.get(row.get("shapeHash", ""))
        # A request has no base after a resume or a change of model. A compaction is no reason.
        note = self.tools_note or (None if row.get("base") or call.compacted else "new_context")
        self.tools, self.tools_note = offer_tools(call, names, self.tools, note), None

    def _compare_shapes(self, call: ModelCall, row: Json) -> None:
        was, now = self.last_digests, self.digests.get(row.get("shapeHash", ""))
        if not (was and now):
            call.prefix_changes = call.prefix_changes or None
        elif changed := [part for part in now if now[part] != was[part]]:
            call.prefix_changes = [*changed, *(call.prefix_changes or ())]
        self.last_digests = now


def _advice(call: ModelCall, usage: Json, record: str | None) -> list[ModelCall]:
    # An advisor's tokens have their own price, and the reply's totals leave them out.
    return [
        _model_call(
            id=f"{call.id}.{number}",
            run_id=call.run_id,
            record=record,
            time_ns=call.time_ns,
            end_ns=call.end_ns,
            model=step.get("model"),
            purpose="side",
            usage=_usage(step),
        )
        for number, step in enumerate(usage.get("iterations") or ())
        if step.get("type") == "advisor_message"
    ]


def _usage(usage: Json) -> Usage:
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    thought = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
    used = usage_from(usage.get("input_tokens"), read, written, usage.get("output_tokens"), thought)
    writes, served = usage.get("cache_creation") or {}, usage.get("server_tool_use") or {}
    return Usage(
        **given(used),
        cache_write_1h_tokens=writes.get("ephemeral_1h_input_tokens") or None,
        web_searches=served.get("web_search_requests") or None,
    )
