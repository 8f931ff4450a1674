"""Where in a request's history a provider says that the fault is."""

from __future__ import annotations

import re

from checkrein.collector.analysis.errors import cause_of

_READ = 2000  # characters. What follows is a stack trace, or the request
# An error that has no status and no known type can only be told by its words.
_MAY_BE_A_REJECTION = ("rejected_request", "other", "harness_crash")
_BY_POSITION = re.compile(
    r"\b(?:messages|input|contents)(?:\.\d{1,6}\b|\.?\[\d{1,6}\])"
    r"|\bmessage (?:at )?(?:index|position) \d{1,6}"
    r"|\b\d{1,6}\. content block"
)
# Some name the message by its id, or only by what is wrong with it.
_BY_KIND = re.compile(
    # Anthropic and Bedrock
    r"\bmessages: (?:text content blocks|roles must alternate|first message)"
    r"|tool_use\W{1,3}ids (?:were found without|must be unique)"
    r"|unexpected \W?tool_use_id"
    r"|tool use concurrency"
    r"|invalid \W?signature\W? in \W?thinking"
    r"|thinking\W? blocks in the latest assistant message"
    r"|conversation must (?:alternate|start with a user)"
    r"|image in the conversation exceeds"
    # OpenAI, and those who follow its protocols
    r"|no tool (?:output|call) found for"
    r"|was provided without its required"
    r"|item with id \S{1,100} not found"
    r"|duplicate item found"
    r"|invalid_encrypted_content|encrypted.content\W? (?:for item|was not issued)"
    r"|tool_calls\W{1,3}must be followed by"
    r"|role \W{1,3}tool\W{1,3} must be a response"
    r"|reasoning_content\W? in the thinking mode"
    r"|invalid assistant message"
    # Gemini
    r"|number of function response parts"
    r"|function (?:call|response) turn comes immediately after"
    r"|missing a \W?thought_signature|corrupted thought signature"
    # Mistral
    r"|not the same number of function calls and responses"
    r"|unexpected role \W{1,3}\w{1,12}\W{1,3} after role"
)


def place_in_history(error_type: str | None, message: str | None) -> str | None:
    """The position or kind of fault that a rejection names, so that two can be compared.

    None if the error is not about the history.
    """
    if not message or cause_of(error_type, message) not in _MAY_BE_A_REJECTION:
        return None
    said = message[:_READ].lower()
    found = _BY_POSITION.search(said) or _BY_KIND.search(said)
    return found[0] if found else None
