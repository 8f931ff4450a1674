"""The context managers: a run, and what happens in it."""

from __future__ import annotations

import contextlib
import json
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from checkrein.shims.sdk.history import History
from checkrein.shims.sdk.messages import reply, result, say, snapshot, standard
from checkrein.shims.sdk.scope import Scope, is_cancel, quiet

if TYPE_CHECKING:
    from checkrein.shims.sdk.channel import Channel

Decider = Literal["policy", "user"]
_SIGNALS = {-number: number.name for number in signal.Signals}


class Run(Scope):
    """An exception ends it as failed, and a cancel or Ctrl-C as interrupted."""

    def __init__(
        self, channel: Channel | None, history: History, prompt: str, **fields: Any
    ) -> None:
        super().__init__(channel, None, **fields)
        self._history, self._prompt = history, prompt

    def model_call(
        self,
        model: str,
        messages: Sequence[Any] | None = None,
        *,
        provider: str | None = None,
        system: str | None = None,
        tools: Sequence[Any] | None = None,
        purpose: Literal["turn", "compaction", "side"] = "turn",
        prefill: bool = False,
        history_note: str | None = None,
    ) -> ModelCall:
        """Records a request to the model.

        `messages` is the whole request, just as the provider gets it. Without it, the request is
        rebuilt from the prompt, the replies and `ToolCall.told`. `history_note` is your reason for
        not sending the earlier messages as they were.
        """
        fields = {"provider": provider, "purpose": purpose, "history_note": history_note}
        return ModelCall(self, messages, system, tools, prefill, model=model, **fields)

    def tool_call(self, name: str, arguments: Any = None, *, call_id: str | None) -> ToolCall:
        """Records a call. `arguments` are those run, and `call_id` is the model's id for it."""
        return ToolCall(self, name=name, arguments=arguments, call_id=call_id)

    def sub_agent(
        self,
        prompt: str,
        *,
        agent: str | None = None,
        call: ToolCall | None = None,
        detached: bool = False,
        forked: bool = False,
    ) -> Run:
        """A child run. `detached`: no result is expected. `forked`: it inherits this history."""
        origin = {"parent_id": self._id, "parent_call": getattr(call, "_id", None)}
        kind = {"agent_name": agent, "detached": detached or None, "forked": forked or None}
        child = Run(self._channel, History(), prompt, **origin, **kind)
        child._span = getattr(call, "_span", self._span)
        return child

    def compaction(self) -> Compaction:
        return Compaction(self)

    def budget(self, limit: str) -> Budget:
        """Records the work that a limit bounds. `limit` names it, such as `turns`."""
        return Budget(self._channel, self, limit=limit)

    @quiet
    def instructions(self, path: str | Path, text: str | None) -> None:
        """A file such as AGENTS.md was loaded, and is meant for every request. None unloads it."""
        file = {"path": str(path), "text": text, "removed": text is None or None}
        self._history.loaded.append(file)

    @quiet
    def answer(self, text: str) -> None:
        """What the user gets, if that is not simply the model's last reply."""
        self._fields["output"] = [say("assistant", text)]

    @quiet
    def notice(self, text: str, level: Literal["warning", "error"] = "warning") -> None:
        """The harness showed this to the user."""
        self._note("notice", text=text, level=level)

    @quiet
    def evaluation(self, name: str, *, passed: bool, explanation: str | None = None) -> None:
        """An outside judgement of the work. It may come after the run has ended."""
        if self._channel and self._span:
            verdict = {"label": "pass" if passed else "fail", "score": float(passed)}
            self._channel.evaluate(self._span, verdict | {"name": name, "explanation": explanation})

    def _begin(self) -> None:
        self._open_span("run", self._fields["agent_name"])
        prompt = say("user", self._prompt)
        self._fields |= {"input": [prompt], "directory": str(Path.cwd())}
        self._history.add(prompt)
        self._announce("run")

    def _end(self, error: BaseException | None) -> None:
        if is_cancel(error):
            self._fields["ending"] = "interrupted"
            self._note("interruption", how="cancel")
        elif error is None or (isinstance(error, SystemExit) and not error.code):
            self._fields["ending"] = "completed"
        else:
            self._fields |= {"ending": "failed", "error_type": type(error).__name__}
            self._fields["error"] = str(error)


class ModelCall(Scope):
    def __init__(
        self, run: Run, messages: Any, system: Any, tools: Any, prefill: bool, **fields: Any
    ) -> None:
        super().__init__(run._channel, run, **fields)
        self._history = run._history if fields["purpose"] == "turn" else History()
        self._run, self._request = run, (messages, system, tools, prefill)

    @quiet
    def reply(
        self,
        message: Any,
        *,
        finish_reason: str | None = None,
        input_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        output_tokens: int | None = None,
    ) -> None:
        """Records the reply: text, or the provider's message, blocks or items.

        `input_tokens` includes cached ones.
        """
        self._fields["finish_reasons"] = [finish_reason] if finish_reason else None
        self._fields["usage"] = {
            "input_tokens": input_tokens,
            "cache_read_tokens": cache_read_tokens,
            "output_tokens": output_tokens,
        }
        self._fields["output"] = [reply(snapshot(message))]
        self._history.add(self._fields["output"][0])

    def _begin(self) -> None:
        (messages, system, tools, prefill), history = self._request, self._history
        loaded, history.loaded = history.loaded, []
        for file in loaded:  # before the request begins
            self._run._note("instructions", **file, off_record=messages is None or None)
        self._open_span("model_call", self._fields["model"])
        if messages is not None:
            self._fields |= history.seen(self._id, messages, prefill=prefill)
        elif self._fields["purpose"] == "turn":
            self._fields |= history.rebuilt(self._id)
        if system and system != history.system:
            history.system = snapshot(system)
            self._fields["system"] = standard({"role": "system", "content": history.system})[
                "parts"
            ]
        if tools is not None and tools != history.tools:
            self._fields["tools"] = history.tools = snapshot(tools)

    def _end(self, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            self._fields["error_type"] = type(error).__name__
            self._fields["error"] = str(error)


class ToolCall(Scope):
    """A tool call. It counts as having run, unless it was denied and nothing was observed."""

    def __init__(self, run: Run, **fields: Any) -> None:
        super().__init__(run._channel, run, **fields)
        self._run = run
        self._held_back = False

    def permission(self) -> Permission:
        """Records the decision on whether it may run, with any wait for a person."""
        return Permission(self)

    @quiet
    def observed(
        self,
        output: Any = None,
        *,
        exit_code: int | None = None,
        stderr: str | bytes | None = None,
        timed_out: bool | None = None,
        error_type: str | None = None,
    ) -> None:
        """What really happened, before the harness cuts or words it for the model."""
        killed_by = _SIGNALS.get(exit_code or 0)  # as `subprocess` reports it
        self._fields["observed"] = {
            "output": snapshot(output),
            "exit_code": None if killed_by else exit_code,
            "signal": killed_by,
            "stderr": snapshot(stderr),
            "timed_out": timed_out,
            "error_type": error_type or ("timeout" if timed_out else None),
        }

    @quiet
    def told(self, text: str, *, is_error: bool | None = None) -> None:
        """What the model gets. It counts only if the next `model_call` has no `messages`."""
        part = result(self._fields["call_id"], snapshot(text), is_error)
        self._run._history.add({"role": "tool", "parts": [part]})

    def _begin(self) -> None:
        self._open_span("tool_call", self._fields["name"])
        self._fields["agent_name"] = self._run._fields["agent_name"]
        # Should the copy fail, the host's own object must not stay in the record.
        arguments, self._fields["arguments"] = self._fields["arguments"], None
        with contextlib.suppress(TypeError, ValueError):
            arguments = json.loads(arguments)
        self._fields["arguments"] = snapshot(arguments)
        self._announce("tool_call")

    def _end(self, error: BaseException | None) -> None:
        if "observed" in self._fields or not self._held_back:
            seen = self._fields.setdefault("observed", {})
            if is_cancel(error) and not seen:
                seen |= {"interrupted": True, "error_type": "interrupted"}
            elif error and not seen:
                name = type(error).__name__
                seen |= {"error_type": name, "timed_out": "Timeout" in name or None}


class Permission(Scope):
    def __init__(self, call: ToolCall) -> None:
        super().__init__(call._channel, call._run, call=call._id, decision="ask")
        self._call = call

    @quiet
    def allow(self, by: Decider = "policy") -> None:
        self._fields |= {"decision": "allow", "decided_by": by}

    @quiet
    def deny(self, by: Decider = "policy", *, rule: str | None = None) -> None:
        self._fields |= {"decision": "deny", "decided_by": by, "rule": rule}

    def _end(self, error: BaseException | None) -> None:
        self._call._held_back = self._fields["decision"] != "allow"
        self._announce("permission")


class Compaction(Scope):
    """The shortening of the history. If that raises, no compaction is recorded."""

    def __init__(self, run: Run) -> None:
        super().__init__(run._channel, run)
        self._history = run._history

    @quiet
    def summary(self, text: str) -> None:
        self._fields["summary"] = text

    def _end(self, error: BaseException | None) -> None:
        if error is None:
            self._history.compacted = True
            self._note("compaction", summary=self._fields.get("summary"))


class Budget(Scope):
    """The work that a limit bounds."""

    @quiet
    def exhausted(self) -> None:
        """The limit was reached, and ends the run."""
        self._note("budget_stop", limit=self._fields["limit"])
