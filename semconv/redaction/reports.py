"""What of a run's report may leave the machine that judged it.

A field leaves only if it is named here, so a new one stays until someone has thought about it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from checkrein.semconv import attributes, ids
from checkrein.semconv.events import Harness
from checkrein.semconv.model import Model
from checkrein.semconv.redaction.allow_list import AllowList
from checkrein.semconv.results import Failure, RunReport, Verdict

# Numbers, digests, and words that Checkrein chose.
_OF_A_RUN = (
    *("id", "parent_id", "trace_id", "span_id", "interactive", "started_ns", "ended_ns", "status"),
    *("last_check_failed", "valid_completion", "model_calls", "tool_calls", "score", "origin"),
    *("usage", "tree_usage", "cost_usd", "tree_cost_usd", "waste", "tree_waste", "avoidable_usd"),
    *("attribution", "attribution_reason", "waiting", "requests_on_record"),
)
_OF_A_VERDICT = (
    *("id", "obligation", "layer", "result", "trace_id", "span_id", "checked", "severity"),
    *("heuristic", "blind_spot", "told_on_record", "time_ns", "final", "revision"),
)
_NAME = re.compile(r"\w[\w.:@/+\[\]-]{0,127}", re.ASCII)
_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_TITLE = re.compile(r"[A-Za-z][A-Za-z0-9 .()-]{0,47}")
# All that a name with spaces may be made of, beside numbers. So no sentence passes for one.
_WORDS_OF_TITLES = {
    *("claude", "opus", "sonnet", "haiku", "gpt", "oss", "codex", "gemini", "gemma", "llama"),
    *("qwen", "deepseek", "mistral", "codestral", "devstral", "grok", "kimi", "glm", "minimax"),
    *("nova", "phi", "composer", "anthropic", "openai", "azure", "google", "vertex", "amazon"),
    *("aws", "bedrock", "github", "copilot", "meta", "ai", "lm", "studio", "pro", "flash", "lite"),
    *("mini", "nano", "small", "medium", "large", "max", "plus", "turbo", "fast", "low", "high"),
    *("code", "coder", "chat", "instruct", "thinking", "reasoning", "preview", "latest"),
    *("a", "b", "k", "m", "o", "r", "v"),  # as in 4o, R1 and 70B
}
_LONGEST_LABEL = 256
_UNEXPLAINED = "The check is from a package, so its explanation stays with the evidence."
_ALLOWED = AllowList()


def without_content(report: RunReport, unexplained: Collection[str] = ()) -> RunReport:
    """The report without its resource, and without all that a person, a model or a tool wrote.

    `unexplained`: obligations whose explanations nobody has promised to keep free of content.
    """
    harness = report.harness
    return RunReport(
        **_fields(report, _OF_A_RUN),
        session_id=_id_or_digest(report.session_id),
        invocation=report.invocation and _id_or_digest(report.invocation),
        task=report.task and _id_or_digest(report.task),
        harness=Harness(name=harness.name[:_LONGEST_LABEL], version=_name(harness.version)),
        model=report.model and _name_or_digest(report.model),
        provider=report.provider and _name_or_digest(report.provider),
        failure=report.failure and Failure(cause=report.failure.cause),
        verdicts=[_verdict(one, unexplained) for one in report.verdicts],
        chains=[*report.chains, *report.suppressed_chains],  # the collector suppresses for itself
        resource={},
        agent=None,
        prompt=None,
    )


def resource_without_content(
    resource: Mapping[str, str], chosen: Collection[str]
) -> dict[str, str]:
    """The resource's attributes that may leave.

    `chosen`: the names that the user has set, to tell whose runs these are. An SDK's resource may
    hold anything else, such as the command line.
    """
    allowed = _ALLOWED.among(resource)
    return {
        name: _id_or_digest(value) if name == attributes.TASK else value
        for name, value in resource.items()
        if name in chosen or name in allowed
    }


def _verdict(verdict: Verdict, unexplained: Collection[str]) -> Verdict:
    explanation = _UNEXPLAINED if verdict.obligation in unexplained else verdict.explanation
    return Verdict(**_fields(verdict, _OF_A_VERDICT), explanation=explanation, evidence=[])


def _fields(model: Model, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(model, name) for name in names}


def _name(text: str | None) -> str | None:
    return text if text and _NAME.fullmatch(text) else None


def _name_or_digest(text: str) -> str:
    """A model's or a provider's id, or a title such as `Claude Sonnet 4.5`. Else a digest."""
    words = set(re.findall("[a-z]+", text.lower())) if _TITLE.fullmatch(text) else None
    return text if _name(text) or (words and words <= _WORDS_OF_TITLES) else ids.digest(16, text)


def _id_or_digest(text: str) -> str:
    """Runs that share the text share what stands for it."""
    return text if _ID.fullmatch(text) else ids.digest(16, text)
