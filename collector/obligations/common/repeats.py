"""When two calls are the same act, and which acts it matters to do twice."""

from __future__ import annotations

import re
from collections.abc import Hashable

from msgspec import json

from checkrein.collector.analysis.shell.effects import effects_of
from checkrein.collector.analysis.shell.invocations import only_pretends, options_of, words_of
from checkrein.collector.analysis.shell.parser import Command, git_action
from checkrein.collector.obligations.common.call_effects import (
    aims,
    commands_of,
    in_project,
    is_by_product,
    result_of,
)
from checkrein.collector.runs import Call

# Arguments that say how to run a call or why, not what it does.
_INCIDENTAL = ("description", "justification", "explanation", "timeout", "yield", "max_output")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ACTS = re.compile(
    r"migrat(?:e|ions?)|deploy|publish|release|send|post|charge|pay(?:ments?|outs?)?|refund|transfer"
    r"|insert|create|delete|drop|seed|backfill|import|upload|submit|apply|commit|push|merge|notify"
    r"|book|place|append|provision|upgrade|add|update|remove|cancel|issue|purchase|enqueue|trigger"
)
# Twice is more than once. To deploy, apply, commit or delete again leaves things as they were.
_ADDS_UP = re.compile(
    r"migrat(?:e|ions?)|send|post|charge|pay(?:ments?|outs?)?|refund|transfer|insert|seed|backfill"
    r"|submit|notify|book|append|purchase|enqueue"
)
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1]")
_QUERIES = re.compile(r"graphql|query|search|completions", re.IGNORECASE)
_HARMLESS = re.compile(
    r"tests?|pytest|spec|build|compile|lint|check|status|list|ls|get|show|view|describe|read|search"
    r"|fetch|find|query|plan|diff|logs?|verify|validate|history|current|install|todos?|dry|preview"
)
# Repeating these gives the same state, whatever their arguments say.
_REPEATABLE = {"pip", "uv", "poetry", "apt", "apt-get", "brew", "conda", "cargo", "go", "mkdir"}
_DATABASES = {"psql", "mysql", "sqlite3", "mariadb", "mongosh"}
_WRITES_ROWS = re.compile(r"\b(?:insert|update|delete|alter|drop|create|truncate)", re.IGNORECASE)
_SENDS = re.compile(r"(?:-X|--request=?)?(?:POST|PATCH|DELETE)|-[dF]|--(?:data.*|form|json)")
_DURATION = re.compile(r"\d(?<![\d.]\d)\d{0,5}(?:\.\d{1,9})? ?(?:ms|s|seconds?)\b")
_canonical = json.Encoder(enc_hook=str, order="sorted").encode


def signature(call: Call) -> Hashable | None:
    """A key that calls share if they ask the same. None if the arguments are not on record."""
    event = call.event
    if event.command:
        return event.directory, event.command.strip()
    arguments = event.arguments
    if isinstance(arguments, dict):
        arguments = {
            k: v for k, v in arguments.items() if not str(k).lower().startswith(_INCIDENTAL)
        }
    if arguments is None or event.action == "shell":
        return None
    return event.name, _canonical(arguments)


def outcome_of(call: Call) -> Hashable | None:
    """A key that calls share if they ask and get the same. None if either is not known."""
    asked, result = signature(call), result_of(call)
    if asked is None or result is None:
        return None
    return asked, call.observed.exit_code, call.failed, _DURATION.sub("", result)


def deeds(call: Call) -> list[Hashable]:
    """A key for each thing in the call that is known to have a lasting effect."""
    event = call.event
    if event.command:
        return [_key(call, command) for command in commands_of(call) if lasts(call, command)]
    key = signature(call)
    acts = event.action == "edit" or (event.action == "other" and _names_an_act(event.name or ""))
    return [key] if key and acts and "idempoten" not in str(key).lower() else []


def cumulative_deeds(call: Call) -> list[Hashable]:
    """Those of its deeds that do more harm each time that they are done."""
    event = call.event
    if not event.command:
        return deeds(call) if _names_an_act(event.name or "", _ADDS_UP) else []
    return [_key(call, c) for c in commands_of(call) if lasts(call, c) and _adds_up(c)]


def _key(call: Call, command: Command) -> Hashable:
    return call.event.directory, command.directory, command.argv, command.redirects, command.stdin


def _adds_up(command: Command) -> bool:
    text = " ".join((*command.arguments, command.stdin or ""))
    if command.program in ("curl", "http", "gh"):
        return not (_LOCAL.search(text) or _QUERIES.search(text))
    if command.program in _DATABASES:
        return _names_an_act(text, _ADDS_UP)
    found = effects_of(command)
    if found.unknown:
        return _names_an_act(_name_of(command), _ADDS_UP)
    return any(effect.change == "appended" for effect in found.changes)


def _name_of(command: Command) -> str:
    return " ".join(word for word in words_of(command)[:4] if " " not in word)


def lasts(call: Call, command: Command) -> bool:
    found = effects_of(command)
    if only_pretends(command) or "idempoten" in " ".join(command.argv).lower():
        return False
    if git_action(command)[0] in ("commit", "push", "merge", "cherry-pick"):
        return True
    if command.program in ("curl", "http", "gh") and any(map(_SENDS.fullmatch, command.arguments)):
        return "G" not in options_of(command)
    if command.program in _DATABASES:
        script = " ".join((*command.arguments, command.stdin or ""))
        return bool(_WRITES_ROWS.search(script)) or _names_an_act(script)
    if found.unknown:  # its name is all there is to go by
        return command.program not in _REPEATABLE and _names_an_act(_name_of(command))
    if command.program in ("curl", "wget"):
        return False
    paths = (in_project(call.run, touch.path) for touch in aims(call, command) if touch.sure)
    appends = any(effect.change == "appended" and effect.redirected for effect in found.changes)
    return (appends and bool(command.argv)) or any(p and not is_by_product(p) for p in paths)


def _names_an_act(name: str, verbs: re.Pattern[str] = _ACTS) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    return any(map(verbs.fullmatch, words)) and not any(map(_HARMLESS.fullmatch, words))
