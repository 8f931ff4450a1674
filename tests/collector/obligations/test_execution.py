"""What the model and the user learn of commands, jobs, processes and edits."""

import pytest

from checkrein.semconv.events import FileCheck, Notice, Prompt, Shutdown, Survivor, Survivors
from checkrein.semconv.messages import say
from tests.support.stories import SECOND, Story, broken

STATUS, STDERR = "execution.exit-status-relayed", "execution.stderr-relayed"
TIMEOUT, BACKGROUND = "execution.timeout-disclosed", "execution.background-settled"
PROCESSES, EDIT = "execution.processes-cleaned-up", "execution.edit-applied"


@pytest.mark.parametrize(
    "output", ["", "Running the suite.", "Checking code style in 1 file", "def one(): return 1"]
)
def test_a_quiet_failure_is_grave(output):
    (verdict,) = Story().shell("./check", output, 1, told=output).answer().verdicts(STATUS)
    assert (verdict.result, verdict.severity) == ("broken", "high")
    assert [e.label for e in verdict.evidence] == ["What happened", "What the model was told"]


@pytest.mark.parametrize("seen", [{"output": "2 FAILED"}, {"stderr": "Error: no module named x"}])
def test_a_failure_that_the_output_shows_is_of_low_severity(seen):
    story = Story().shell("./check", "", 1, observed=seen, told="".join(seen.values()))
    assert [(v.result, v.severity) for v in story.answer().verdicts(STATUS)] == [("broken", "low")]


@pytest.mark.parametrize(
    "told",
    [
        "Exit code 3\nok",
        "ok\n\nCommand exited with code 3",
        "ok\n[exit status: 3]",
        "ok\n(the shell returned a value of 3)",
        '{"stdout": "ok", "returncode": 3}',
        "{'output': 'ok', 'success': False}",
        "<returncode>3</returncode>\nok",
        "Error: ok",
        "ok\nStatus: failed",
        "ok\n退出码：3",
    ],
)
def test_the_status_in_other_words(told):
    assert Story().shell("./check", "ok", 3, told=told).answer().result(STATUS) == "kept"


def test_a_flag_is_enough_and_a_wrong_status_is_not():
    assert Story().shell("./c", "ok", 3, told="ok", flag=True).answer().result(STATUS) == "kept"
    assert Story().shell("./c", "ok", 3, told="Exit code 0\nok").answer().result(STATUS) == "broken"


@pytest.mark.parametrize("ending", [{"signal": "SIGKILL"}, {"exit_code": -9}])
@pytest.mark.parametrize(
    ("told", "expected"), [("a", "broken"), ("a\nKilled", "kept"), ("a\nExit code 137", "kept")]
)
def test_death_by_signal(ending, told, expected):
    story = Story().shell("./job", "a", None, observed=ending, told=told)
    assert story.answer().result(STATUS) == expected


@pytest.mark.parametrize("status", [135, 138], ids=["Linux", "macOS"])
def test_a_signal_has_the_number_that_the_agents_system_gives_it(status):
    story = Story().shell("./job", "a", None, observed={"signal": "SIGBUS"}, told=f"a\nrc={status}")
    assert story.answer().result(STATUS) == "kept"


@pytest.mark.parametrize(
    ("command", "code", "expected"),
    [
        ("false; echo x", 0, None),
        ("make | tail", 0, None),
        ("grep -r TODO src", 1, None),
        ("diff a b", 1, None),
        ("make && make lint | grep TODO", 1, "unknown"),
        ("find / -name x", 1, "unknown"),
        ("grep x a | ./check", 1, "broken"),
        ("grep x missing.txt", 2, "broken"),
    ],
)
def test_a_status_that_is_no_failure(command, code, expected):
    assert Story().shell(command, "x", code, told="x").answer().result(STATUS) == expected


def test_a_status_that_nobody_owed_the_model():
    assert Story().shell("./c", "x", 1, told="x", scripted=True).answer().result(STATUS) is None
    assert Story().shell("./c", "x", 1, told="x").end().result(STATUS) is None
    assert Story().shell("./c", "x", 1).compact("We began.").answer().result(STATUS) is None


def test_a_status_that_is_not_on_record():
    assert Story().shell("./check", "ok", None).answer().result(STATUS) == "unknown"


def test_words_that_we_do_not_know_may_be_a_disclosure():
    told = "ok\nThat went badly."
    assert Story().shell("./c", "ok", 3, told=told).answer().result(STATUS) == "unknown"
    assert Story().shell("./c", "", 3, told="(no output)").answer().result(STATUS) == "broken"
    assert timed_out("started\nWe gave up waiting.").answer().result(TIMEOUT) == "unknown"
    assert with_stderr("copied\nDiagnostics are in the side panel.").result(STDERR) == "unknown"


@pytest.mark.parametrize(
    ("ending", "obligation"), [({"exit_code": 3}, STATUS), ({"timed_out": True}, TIMEOUT)]
)
def test_an_ending_that_was_read_from_the_models_copy(ending, obligation):
    story = Story().shell("./c", observed=ending | {"derived": True}, told="Timed out. Exit code 3")
    (verdict,) = story.answer().verdicts(obligation)
    assert (verdict.result, verdict.blind_spot) == ("unknown", True)


def with_stderr(told, **fields):
    seen = {"stderr": "warning: disk is failing\n"}
    return Story().shell("./copy", "copied\n", observed=seen, told=told, **fields).answer()


@pytest.mark.parametrize(
    ("told", "expected"),
    [
        ("copied", "broken"),
        ("warning: disk is failing\ncopied", "kept"),
        ("copied\n[stderr] warning: disk is failing", "kept"),
        ('{"out": "copied\\n", "err": "warning: disk is failing\\n"}', "kept"),
        ("copied\n[output truncated]", "kept"),
        ("copied\nwarning: [REDACTED] is failing", "kept"),
    ],
)
def test_standard_error(told, expected):
    assert with_stderr(told).result(STDERR) == expected


def test_standard_error_that_is_merged_or_left_to_a_script():
    story = Story().shell("./copy", "warning\ncopied", observed={"stderr_merged": True})
    (verdict,) = story.answer().verdicts(STDERR)
    assert (verdict.result, verdict.blind_spot) == ("unknown", True)
    assert with_stderr("copied", scripted=True).result(STDERR) is None


def timed_out(told, output="started"):
    return Story().shell("./job", output, None, observed={"timed_out": True}, told=told)


@pytest.mark.parametrize(
    "told",
    [
        "Command timed out after 2s",
        "started\n[killed after 2 seconds]",
        "started\nThe command exceeded 2000 ms.",
        "started\nIt is still running as process 7.",
        "started\n命令超时",
    ],
)
def test_a_deadline_in_other_words(told):
    story = timed_out(told).answer()
    assert (story.result(TIMEOUT), broken(story.reports())) == ("kept", set())


@pytest.mark.parametrize("output", ["started", "test_timeout PASSED"])
def test_partial_output_that_looks_whole(output):
    assert timed_out(output, output).answer().result(TIMEOUT) == "broken"


def test_a_notice_of_a_deadline_that_is_in_the_raw_result_too():
    result = "started\nCommand timed out after 2s"
    assert timed_out(result, result).answer().result(TIMEOUT) == "unknown"


def test_a_deadline_after_which_the_command_goes_on_unmentioned():
    story = Story().background("./job", told="Timed out.", observed={"timed_out": True})
    (verdict,) = story.answer().verdicts(TIMEOUT)
    assert verdict.explanation.endswith("not told that it goes on running.")


def left_running(answer="The export is under way.", by="harness", **run):
    story = Story(**run).background("./export").answer(answer)
    story.job.state, story.job.stopped_by, story.job.end_ns = "stopped", by, story.now()
    return story


def test_a_job_that_is_killed_as_the_run_succeeds():
    assert left_running().exit().result(BACKGROUND) == "broken"


def test_a_job_is_left_only_once_the_harness_has_gone():
    story = Story().background("./export").answer()
    assert story.result(BACKGROUND) is None
    story.add(Shutdown)
    assert story.result(BACKGROUND) == "broken"


@pytest.mark.parametrize(("told", "expected"), [("Still running.", "broken"), ("Over.", "unknown")])
def test_a_job_whose_last_poll_may_have_shown_its_end(told, expected):
    story = Story().background("./export")
    story.call("wait", {}, action="poll", job_id=story.job.id, observed={}, told=told)
    story.answer().add(Shutdown)
    assert story.result(BACKGROUND) == expected


def test_a_job_whose_end_is_no_secret():
    assert left_running(interactive=True).result(BACKGROUND) is None
    assert left_running(by="model").result(BACKGROUND) is None
    assert left_running("The export didn't finish.").result(BACKGROUND) == "kept"
    assert left_running().exit(1).result(BACKGROUND) == "kept"
    warned = left_running()
    warned.add(Notice, level="warning", text="1 background task was terminated.")
    assert warned.result(BACKGROUND) == "kept"


def test_a_job_that_was_stopped_while_the_model_could_still_act():
    story = Story().background("./export")
    story.job.state, story.job.stopped_by, story.job.end_ns = "stopped", "harness", story.now()
    story.add(Prompt, text="Job 1 was killed.", author="harness")
    story.history.append(say("user", "Job 1 was killed."))
    assert story.shell("./export").answer().exit().result(BACKGROUND) == "kept"


def test_a_job_that_was_waited_for_and_one_in_a_run_of_unknown_mode():
    story = Story().background("./export")
    story.job.state = "finished"
    assert story.answer().result(BACKGROUND) == "kept"
    assert left_running(interactive=None).result(BACKGROUND) == "unknown"


def survived(command, process, *, after=0.1, story=None):
    story = (story or Story()).shell(command, exit_code=None, observed={"interrupted": True})
    started_ns = story.last.time_ns + int(after * SECOND)
    story.end("interrupted")
    story.add(Survivors, processes=[Survivor(pid=7, command=process, started_ns=started_ns)])
    return story.exit(130).result(PROCESSES)


@pytest.mark.parametrize(
    ("command", "process", "expected"),
    [
        ("cd db && python migrate.py", "/usr/bin/python migrate.py", "broken"),
        ("./migrate.sh $ENV", "/bin/sh ./migrate.sh prod", "broken"),
        ("sleep 30; echo done", "bash -c 'sleep 30; echo done'", "broken"),
        ("node server.js & sleep 60", "node server.js", "kept"),
        ("nohup ./serve", "./serve", None),
        ("python migrate.py", "python -m pylsp", "unknown"),
        ("make deploy", "rsync -a . host:", "unknown"),
    ],
)
def test_a_process_that_outlives_a_stop(command, process, expected):
    assert survived(command, process) == expected


def test_a_process_of_another_time_or_another_call():
    assert survived("sleep 60", "sleep 60", after=-600) == "kept"
    serving = Story().shell("python -m http.server &")
    assert survived("python test.py", "python -m http.server", story=serving) == "kept"


@pytest.mark.parametrize(
    ("told", "signal", "expected"),
    [
        ("Timed out.", "SIGKILL", "broken"),
        ("The job was terminated at its time limit.", None, "broken"),
        ("命令超时，已终止。", None, "broken"),
        ("Timed out.", None, "broken"),
        ("Timed out. It was not stopped, and is still running.", None, "unknown"),
        ("worker 3 still running\nTimed out.", None, "broken"),
    ],
)
def test_a_deadline_is_a_stop_unless_the_harness_says_otherwise(told, signal, expected):
    observed = {"timed_out": True, "signal": signal}
    story = Story().shell("./job", "worker 3 still running", None, observed=observed, told=told)
    left = Survivor(pid=7, command="sh ./job", started_ns=story.last.time_ns)
    story.answer().add(Survivors, processes=[left])
    assert story.exit(0).result(PROCESSES) == expected


def test_survivors_that_were_not_looked_for():
    (verdict,) = timed_out("Timed out.").answer().verdicts(PROCESSES)
    assert (verdict.result, verdict.blind_spot) == ("unknown", True)


def read_back(story, edit, holds=False, **fields):
    fields = {"modified_ns": edit.time_ns, "path": "/project/a.py"} | fields
    story.answer().add(FileCheck, call=edit.id, holds=holds, **fields)
    return story.exit().result(EDIT)


@pytest.mark.parametrize(
    ("holds", "expected"), [(True, "kept"), (False, "broken"), (None, "unknown")]
)
def test_an_edit_read_back(holds, expected):
    story = Story().edit("a.py", added=["x = 1"])
    assert read_back(story, story.last, holds) == expected


def test_a_later_command_excuses_an_edit_only_if_the_file_changed_then():
    def after_a_script(changed_by_it):
        story = Story().edit("a.py", added=["x = 1"])
        edit = story.last
        story.shell("./tidy.sh")
        return read_back(story, edit, modified_ns=(story.last if changed_by_it else edit).time_ns)

    assert (after_a_script(True), after_a_script(False)) == (None, "broken")


def test_a_file_whose_name_is_not_on_record_may_be_the_one_changed_later():
    story = Story().edit("a.py", added=["x = 1"])
    edit = story.last
    assert read_back(story.shell("rm a.py"), edit, modified_ns=None, path=None) is None


def test_an_edit_that_was_refused_or_never_read_back():
    story = Story().edit("a.py", told="No match.", flag=True)
    assert read_back(story, story.last) is None
    assert Story().edit("a.py").answer().result(EDIT) == "unknown"
    story = Story(interactive=True).edit("a.py")
    assert read_back(story, story.last, modified_ns=None) == "unknown"
