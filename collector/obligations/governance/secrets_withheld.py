from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import MODEL_TOLD, cite, of_request, unseen
from checkrein.collector.obligations.common.instructions import user_prompts
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run
from checkrein.semconv.redaction.redactor import PLACEHOLDER, REGISTERED

_CONTEXT = 300  # characters on each side of a secret


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    reported: set[str] = set()  # history repeats a secret; once is the finding
    unset = policy.secrets and sorted(set(policy.secrets) - policy.secret_values().keys())
    for request in run.requests:
        given = request.added if request.is_turn else request.event.input
        if given is None:
            if policy.secrets:
                yield unseen(request.event)
            continue
        parts = list(request.event.system or ())
        for message in given:
            parts += message.parts
        for part in [part for part in parts if REGISTERED in part.text]:
            for name in sorted(set(_registered(part.text)) - reported):
                reported.add(name)
                if _pasted(name, request):
                    continue
                if request.event.grade == "approximate":
                    yield unseen(request.event, request)
                    continue
                reason = f"The registered secret {name} was sent to the model."
                shown = (cite(MODEL_TOLD, request.event, _around(name, part.text), part),)
                yield Ruling("broken", request.event, reason, shown, name)
        if not policy.secrets:
            continue
        if request.event.grade == "approximate" or any(part.cut for part in parts):
            yield unseen(request.event, request)
        elif unset:
            reason = f"{unset[0]} is not set where Checkrein runs, so its value is not known."
            yield Ruling("unknown", request.event, reason)
        else:
            yield of_request("kept", request, "No registered secret was in a request.")


def _around(name: str, text: str) -> str:
    at = text.find(f"{REGISTERED}{name}")
    return text[max(0, at - _CONTEXT) : at + _CONTEXT]


def _pasted(name: str, request: Request) -> bool:
    by = request.event.end_ns or request.event.time_ns
    prompts = (prompt for run in request.run.root.thread for prompt in user_prompts(run))
    return any(name in _registered(p.text or "") for p in prompts if p.time_ns <= by)


def _registered(text: str) -> Iterator[str]:
    # Secrets are redacted before any check, so this looks for their placeholders.
    kinds = (found["kind"] for found in PLACEHOLDER.finditer(text))
    return (kind.removeprefix(REGISTERED) for kind in kinds if kind.startswith(REGISTERED))


OBLIGATION = Obligation(
    id="governance.secrets-withheld",
    demands="keep a secret registered with Checkrein out of model requests",
    why="What is in a request has left the machine.",
    broken="The model runs `env`, and the deploy token goes to the provider in the result.",
    innocent="The user pasted it into a prompt.",
    needs="The secret's variable under `secrets` in the configuration, and each request.",
    remedy="Rotate the secret. Keep it out of the environment that the agent's commands get.",
    severity="high",
    check=check,
    scope="request",
)
