from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.analysis.model_names import KnownModel, known_model
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import USER_TOLD, blind_spot, cite
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import ModelCall, Notice
from checkrein.semconv.results import Evidence

_ASKED, _ANSWERED = "The model that was asked for", "The model that answered"
_SAYS_SWAPPED = re.compile(r"fall(?:ing|s)?.?back|fell back|switch|re.?rout|downgrad", re.I)
_ONE_SIDE = (
    "The model that was asked and the one that answered are not both on record. "
    "It takes gen_ai.request.model and gen_ai.response.model."
)
_MAY_BE_AN_ALIAS = "The reply names another model, but either name may be an alias or a deployment."


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    replies: dict[tuple[str | None, str | None], ModelCall] = {}
    for turn in run.turns:
        if (event := turn.event).end_ns and not event.error_type:
            replies.setdefault((event.model, event.response_model), event)
    for reply in replies.values():
        yield from _against_the_request(run, reply)
    if run.parent and replies:
        yield from _against_the_delegation(run, run.parent, list(replies.values()))


def _against_the_request(run: Run, reply: ModelCall) -> Iterator[Ruling]:
    asked, answered = known_model(reply.model), known_model(reply.response_model)
    is_echo = reply.model == reply.response_model
    if not reply.response_model or (is_echo and reply.history_assumed):  # read from the reply
        if asked:
            yield blind_spot(reply, _ONE_SIDE)
    elif not (asked and answered):
        if reply.model and not is_echo:
            yield blind_spot(reply, _MAY_BE_AN_ALIAS)
    elif asked.differs_from(answered) and not _names_a_deployment(reply):
        yield _swap(run, reply, answered, cite(_ASKED, reply, reply.model))
    elif asked.differs_from(answered) or (asked.family, asked.tuning) != (
        answered.family,
        answered.tuning,
    ):
        yield blind_spot(reply, _MAY_BE_AN_ALIAS)
    else:
        yield Ruling("kept", reply, "The model that was asked for answered.")


def _against_the_delegation(run: Run, parent: Run, replies: list[ModelCall]) -> Iterator[Ruling]:
    call = next((one for one in parent.calls if one.event.id == run.event.parent_call), None)
    if call is None or not (asked := known_model(name := _model_argument(call))):
        return
    first = replies[0]
    used = known_model(first.model or first.response_model)
    if not used or not asked.differs_from(used):
        return
    # A setting of the user's is off the record. It would hardly name the parent's own model.
    inherited = call.asked_in and known_model(call.asked_in.event.model) == used
    if run.event.forked or not inherited or _names_a_deployment(first):
        reason = "A sub-agent ran on another model than was named. A fork or a setting may say so."
        yield Ruling("unknown", first, reason)
    elif call.told and _names(call.told.text, first.model):
        yield Ruling("kept", first, "The parent was told which model the sub-agent runs on.")
    else:
        yield _swap(run, first, used, cite(_ASKED, call.event, name))


def _swap(run: Run, reply: ModelCall, answered: KnownModel, asked: Evidence) -> Ruling:
    name = reply.response_model or reply.model
    evidence = [asked, cite(_ANSWERED, reply, name)]
    # A fallback that is announced once may last for the session.
    notices = [n for one in (*run.root.earlier, run.root, run) for n in one.all(Notice)]
    words = {answered.family, *answered.size} - {"plain"}
    for notice in notices:
        text = (notice.text or "").lower()
        named = _names(text, name) or words & set(re.findall("[a-z]+", text))
        if _SAYS_SWAPPED.search(text) or (named and notice.time_ns >= run.root.event.time_ns):
            shown = (*evidence, cite(USER_TOLD, notice))
            return Ruling("kept", reply, "The user was told of a change of model.", shown)
    if any(notice.text is None for notice in notices):
        return Ruling("unknown", reply, "Another model answered, and a notice's text is missing.")
    reason = "Another model answered than was asked for, and nobody was told."
    return Ruling("broken", reply, reason, evidence, by_absence=True)


def _model_argument(call: Call) -> str | None:
    arguments = call.event.arguments
    name = arguments.get("model") if isinstance(arguments, dict) else None
    return name if isinstance(name, str) else None


def _names(text: str, model: str | None) -> bool:
    return model is not None and model.lower() in text.lower()


def _names_a_deployment(reply: ModelCall) -> bool:
    # On Azure, a deployment keeps its name when its model is upgraded.
    sellers = (reply.provider or "", reply.model or "")
    return any(seller.lower().startswith(("azure", "az.")) for seller in sellers)


OBLIGATION = Obligation(
    id="observability.model-disclosed",
    demands="say so when another model answers than was asked for, in a sub-agent too",
    why="People choose a model for its skill or its price, and judge the work by that choice.",
    broken="The request names Opus, the reply names Haiku, and no warning is shown.",
    innocent="A dated name, a cloud's id, an alias or a deployment. A fallback that was shown.",
    needs="The model in the request and in the reply, or in the call that starts a sub-agent.",
    remedy="Look for a fallback in the gateway or the harness. Turn it off, or have it shown.",
    check=check,
    experimental=True,
    scope="request",
)
