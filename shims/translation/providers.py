"""Providers' names, reasons for stopping and counts of tokens, in the GenAI conventions' terms."""

from __future__ import annotations

from checkrein.semconv.events import Usage

_NAMES = {
    "amazon-bedrock": "aws.bedrock",
    "amazon_bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "azure-openai-responses": "azure.ai.openai",
    "deepseek-official": "deepseek",
    "google": "gcp.gemini",
    "google-vertex": "gcp.vertex_ai",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "openai-codex": "openai",
    "xai": "x_ai",
}
FINISH_REASONS = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "tool-calls", "tool_use", "toolUse"), "tool_call"),
    **dict.fromkeys(("length", "max_tokens", "max-tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("content-filter", "refusal"), "content_filter"),
    "model_context_window_exceeded": "length",
    "error": "error",
}


def provider_name(provider: str | None) -> str | None:
    return _NAMES.get(provider or "", provider)


def finish_reasons(reason: str | None) -> list[str] | None:
    """One that is not known stays as the provider gave it."""
    return [FINISH_REASONS.get(reason, reason)] if reason else None


def usage_from(
    fresh: int | None,
    read: int | None,
    written: int | None,
    output: int | None,
    reasoning: int | None = None,
) -> Usage:
    """The usage, from a harness that counts tokens `read` from and `written` to the cache apart."""
    return Usage(
        input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0),
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=output,
        reasoning_tokens=reasoning,
    )


def unless_zero(usage: Usage) -> Usage | None:
    """The usage, or None for the zeros that a harness has where the provider said nothing."""
    return usage if usage.input_tokens or usage.output_tokens else None
