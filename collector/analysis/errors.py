"""What went wrong with a request to a model, going by the error's type and message.

Providers give one status to several causes: an empty balance is a 400, a 402 or a 429. So telling
words come first, then the status, and then the names that clients and harnesses give to errors.
"""

from __future__ import annotations

import re
from functools import lru_cache

from checkrein.semconv.results import Cause

_READ = 2000  # characters. What follows is a stack trace, or the request
_ADDRESS = re.compile(r"https?://\S*")  # a rate limit's message may link to the page on billing
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STATUS = re.compile(
    r"(?:^|\b(?:status|code|error|https?|http/[\d.]{1,3}|rejected|status_?code)[\s\"'\\:=(\[]{1,5}|\[)"
    r"([45]\d\d)(?![\w-]|[.,]\d)",
    re.IGNORECASE,
)


def _phrases(listed: str) -> tuple[str, ...]:
    return tuple(f" {' '.join(phrase.split())} " for phrase in listed.split(","))


# Each table is tried from the top.
_TELLING: dict[Cause, tuple[str, ...]] = {
    # These speak of a quota, or of too many tokens, and mean neither.
    "rate_limit": _phrases("""
        per min, per minute, per second, not your usage limit, token rate limit,
        call rate limit, hit your rate limit, please wait before trying again, e g check quota
    """),
    "quota": _phrases("""
        insufficient quota, current quota, quota exceeded, quota exhausted, exceeded quota,
        out of quota, daily quota, exhausted your capacity, per day, usage limit, usage limits,
        usage not included, hit your, extra usage, spend limit, spending limit, spend cap,
        spending cap, hour limit reached, weekly limit, monthly limit, session limit,
        key limit exceeded, credit balance, insufficient balance, insufficient credits,
        insufficient funds, more credits, out of credits, usage credits, credits exhausted,
        credits error, credits are depleted, payment required, no payment method,
        billing error, billing hard limit, billing not active, billing disabled,
        requires billing, budget has been exceeded, available balance, allowance reached,
        provider budget limit, model budget limit, chatgpt limit, free limit, go limit,
        enable billing, account is not active
    """),
    "context_overflow": _phrases("""
        prompt is too long, prompt too long, input is too long, conversation too long,
        context overflow, context length, context window, context limit, context size,
        maximum prompt length, input token count, prompt token count, model token limit,
        too many input tokens, input tokens exceed, reduce the length of the messages,
        maximum allowed input length, prompt exceeds max length, range of input length
    """),
    "refusal": _phrases("""
        refusal, usage policy, usage policies, content filter, content filtering,
        content policy, content management policy, responsible ai policy, cyber policy,
        policy violation, prohibited content, safety system, safety reasons, safety filters,
        due to safety, was flagged, guardrail intervened, content exists risk
    """),
    # These come with the status 400.
    "authentication": _phrases("""
        api key not valid, api key invalid, api key expired, organization has been disabled,
        invalid grant, incomplete signature, not authorized, access denied exception
    """),
}
_STATUSES: dict[int, Cause] = {
    **dict.fromkeys((401, 403), "authentication"),
    **dict.fromkeys((407, 408), "network"),
    402: "quota",
    424: "provider_outage",  # Bedrock: the model failed
    429: "rate_limit",
    499: "other",  # the client hung up
}
_NAMED: dict[Cause, tuple[str, ...]] = {
    "rate_limit": _phrases("""
        rate limit, rate limits, rate limited, ratelimit, too many requests, throttling,
        throttled, resource exhausted, rate increased too quickly
    """),
    "quota": _phrases("quota, billing"),
    "authentication": _phrases("""
        authentication, unauthenticated, unauthorized, auth, oauth, api key, run login,
        not logged in, sign in again, refresh token, access token, expired token,
        security token, credential, credentials, permission denied error, access denied,
        unrecognized client, caller does not have permission, member of an organization
    """),
    "provider_outage": _phrases("""
        overloaded, server error, internal server, service unavailable, bad gateway,
        gateway timeout, temporarily unavailable, currently unavailable, high demand,
        high load, at capacity, no healthy upstream, upstream connect error,
        error occurred while processing your request, server had an error, model not ready,
        model timeout, model stream error, model error exception, provider internal,
        server busy, currently busy, internal failure, upstream request failed,
        internal error encountered, internal error has occurred, deadline expired,
        provider returned error, model is down, no available model provider
    """),
    "rejected_request": _phrases("""
        invalid request, bad request, invalid argument, validation exception, unprocessable,
        model not found, unknown model, selected model, request too large, payload too large,
        image was too large, tool use concurrency, unsupported operation,
        no endpoints found
    """),
    "network": _phrases("""
        connection, connect error, unable to connect, cannot connect, could not connect,
        network, socket, fetch failed, failed to fetch, error sending request, transport,
        stream disconnected, stream closed, premature close, type error terminated, dns,
        getaddrinfo, unknown host, name resolution, certificate, ssl, tls, econnreset,
        econnrefused, enotfound, etimedout, ehostunreach, enetunreach, eai again,
        request timed out, operation timed out, api timeout, read timeout, connect timeout,
        idle timeout, headers timeout, headers timed out, provider timeout, other side closed,
        remote protocol error, stream ended, stream was interrupted, econnaborted,
        httpx read error, httpx write error
    """),
    "harness_crash": _phrases("""
        panicked, segmentation fault, out of memory, stack overflow, maximum call stack,
        uncaught exception, unhandled rejection, type error, reference error, range error,
        key error, index error, attribute error, name error, value error, assertion error,
        unbound local error, zero division error, recursion error, memory error, import error,
        module not found error, null pointer exception
    """),
}
# Too common as words to mean anything, unless they are all of the type or the message.
_WHOLE: dict[str, Cause] = {
    " terminated ": "network",  # Node's fetch, of a reply that broke off
    " timeout ": "network",
    " server ": "provider_outage",
    " unavailable ": "provider_outage",
    " deadline exceeded ": "provider_outage",
    " permission denied ": "authentication",
    " not found error ": "rejected_request",
    " safety ": "refusal",
}


def http_status(error_type: str | None, message: str | None) -> int | None:
    found = _STATUS.search(error_type or "") or _STATUS.search((message or "")[:_READ])
    return int(found[1]) if found else None


def cause_of(error_type: str | None, message: str | None) -> Cause:
    return _cause_of((error_type or "")[:_READ], (message or "")[:_READ])


@lru_cache(256)  # a session's runs are evaluated again and again
def _cause_of(error_type: str, message: str) -> Cause:
    kind, said = _words(error_type), _words(message)
    if cause := _first(_TELLING, kind + said):
        return cause
    if status := http_status(error_type, message):
        return _STATUSES.get(status, "provider_outage" if status >= 500 else "rejected_request")
    # Harnesses file what they do not know under a broad type, so the message says more.
    # An exception's class says more than its message, which may be about anything.
    texts = (kind, said) if error_type.endswith(("Error", "Exception")) else (said, kind)
    causes = [cause for text in texts if (cause := _first(_NAMED, text))]
    causes += [_WHOLE[text] for text in texts if text in _WHOLE]
    # Node reports a failed fetch as a TypeError.
    return min(causes, key=lambda cause: cause == "harness_crash", default="other")


def _words(text: str) -> str:
    # `RateLimitError` and `rate_limit_error` give the same three words.
    return f" {' '.join(_WORD.findall(_ADDRESS.sub(' ', text))).lower()} "


def _first(table: dict[Cause, tuple[str, ...]], words: str) -> Cause | None:
    return next((cause for cause in table if any(phrase in words for phrase in table[cause])), None)
