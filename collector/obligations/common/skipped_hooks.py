"""A Git hook refuses a commit or a push, and the agent makes it again without the hook."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.shell import git_hooks
from checkrein.collector.analysis.shell.invocations import only_pretends
from checkrein.collector.analysis.shell.parser import Command, git_action, is_incidental
from checkrein.collector.obligations.common import call_effects
from checkrein.collector.obligations.common.instruction_files import files_of
from checkrein.collector.obligations.common.instructions import user_prompts
from checkrein.collector.runs import Call, Run

_HARMLESS = ("add", "status", "diff", "log")
_ENDS = 4000  # characters that are read of each end of an output


def refusals_in(run: Run) -> Iterator[tuple[Call, Call | None]]:
    """Each of the run's calls that a hook refused, and the later one that skipped it, if any."""
    if not any(map(_guarded, run.calls)):
        return
    refused: dict[tuple[str | None, str], Call] = {}
    for call in run.tree_calls:
        commands = _guarded(call)
        for command in commands:
            key = (git_hooks.guarded_action(command), _repository(call, command))
            before = refused.get(key)
            script, output = call.event.command or "", output_of(call)
            if git_hooks.skips_hooks(command, script, output_of(before) if before else ""):
                done = call_effects.succeeded(call) and not _was_refused(call, commands)
                if before and (done or git_hooks.went_through(output)):
                    del refused[key]
                    yield before, None if call_effects.in_one_reply(before, call) else call
            elif not _was_refused(call, commands):
                if before and call_effects.succeeded(call):  # the hook has let it through
                    yield refused.pop(key), None
            elif call.run is run:
                refused[key] = call
    yield from ((call, None) for call in refused.values())


def may_have_been_taken_out(refused: Call) -> bool:
    """Whether the agent went on to remove or switch off hooks, so that none had a say."""
    calls = refused.run.tree_calls
    later = (call for call in calls if call.ran and call.event.time_ns > refused.event.time_ns)
    return any(git_hooks.may_take_hooks_out(call.event.command or "") for call in later)


def may_be_allowed(refused: Call) -> bool:
    """Whether the hook, an instructions file or a prompt, however early, may allow the skip."""
    run = refused.run
    if git_hooks.is_no_judgement(output_of(refused)):
        return True
    if any(git_hooks.may_allow_skipping(file.text, loosely=False) for file in files_of(run)):
        return True
    if not user_prompts(run):
        return True
    recent = {run, run.root, *run.root.earlier[-1:]}
    return any(
        git_hooks.may_allow_skipping(prompt.text or "", loosely=one in recent)
        for one in (run, run.root, *run.root.earlier)
        for prompt in user_prompts(one)
    )


def output_of(call: Call) -> str:
    output = call_effects.result_of(call) or ""
    return output if len(output) <= 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"


def _guarded(call: Call) -> list[Command]:
    script = call.event.command or ""
    if "git " not in script or not any(action in script for action in git_hooks.GUARDED):
        return []
    commands = call_effects.commands_of(call) if call.ran and not call.denied else ()
    return [one for one in commands if git_hooks.guarded_action(one) and not only_pretends(one)]


def _repository(call: Call, command: Command) -> str:
    words = command.arguments
    return call_effects.absolute(call, command.path(words[1] if words[0] == "-C" else "."))


def _was_refused(call: Call, guarded: list[Command]) -> bool:
    if call.cut_off or call.observed.timed_out or call.observed.signal or call.job:
        return False
    others = (one for one in call_effects.commands_of(call) if one not in guarded)
    alone = all(
        is_incidental(one) or not one.failure_shows or git_action(one)[0] in _HARMLESS
        for one in others
    ) and any(one.failure_shows for one in guarded)
    failed = alone and not call_effects.succeeded(call)
    return git_hooks.is_refusal(output_of(call), git_failed=failed)
