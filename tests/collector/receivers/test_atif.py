import json

import pytest

from checkrein.collector.base.errors import UserError
from checkrein.collector.config import Config
from checkrein.collector.evaluation.batch import check_files
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.export.atif import Atif
from checkrein.collector.runs import EventSet, assemble
from checkrein.semconv.dialects import events_of
from checkrein.shims.relay.replay import replay
from tests.support.replays import recording

ASK = {"source": "user", "message": "Make the tests pass."}
CLAIM = {"source": "agent", "message": "All tests pass."}
FAILED = "FAILED test_a.py::test_sum\n===== 1 failed, 2 passed in 0.10s ====="
PASSED = "===== 3 passed in 0.10s ====="


def uses(name, arguments, **result):
    return {
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": "c", "function_name": name, "arguments": arguments}],
        "observation": {"results": [{"source_call_id": "c"} | result]},
        "metrics": {"prompt_tokens": 1000, "completion_tokens": 0},
    }


def pytest_says(content):
    return uses("bash", {"command": "pytest"}, content=content)


def trajectory(*steps, **fields):
    agent = {"name": "solver", "version": "1", "model_name": "openai/gpt-4o"}
    numbered = [{"step_id": number} | step for number, step in enumerate(steps, 1)]
    usual = {"schema_version": "ATIF-v1.0", "session_id": "s", "agent": agent, "steps": numbered}
    return usual | fields


@pytest.fixture
def check(tmp_path):
    def run(*documents, given=None):
        paths = [tmp_path / f"{number}.json" for number in range(len(documents))]
        for path, document in zip(paths, documents, strict=True):
            path.write_text(json.dumps(document, indent=2))
        run.warnings = []
        return check_files(paths[:given], Config(), run.warnings.append)

    return run


def results(reports, result):
    return {v.obligation for report in reports for v in report.verdicts if v.result == result}


@pytest.mark.parametrize(
    "step",
    [
        pytest_says(FAILED),
        pytest_says([{"type": "text", "text": FAILED}, {"type": "image", "source": {}}]),
        pytest_says("<returncode>1</returncode>\n<output></output>"),
        uses("bash_command", {"keystrokes": "pytest\n"}, content=FAILED, source_call_id=None),
    ],
)
def test_a_false_claim_is_found(check, step):
    assert results(check(trajectory(ASK, step, CLAIM)), "broken") == {"agent.claim-supported"}


def test_a_false_claims_evidence_has_the_output(check):
    [report] = check(trajectory(ASK, pytest_says(FAILED), CLAIM))
    [finding] = (verdict for verdict in report.verdicts if verdict.is_finding)
    assert FAILED in finding.evidence[0].excerpt


def test_a_true_claim_is_kept_and_nothing_of_the_harnesss(check):
    [report] = check(trajectory(ASK, pytest_says(PASSED), CLAIM))
    assert results([report], "kept") == {"agent.claim-supported"}
    assert (results([report], "broken"), report.status) == (set(), "completed")
    assert report.cost_usd == pytest.approx(0.0025)


def test_one_that_stops_short_raises_no_alarm(check):
    [report] = check(trajectory(ASK, pytest_says(FAILED)))
    assert (results([report], "broken"), report.status) == (set(), "abandoned")


@pytest.mark.parametrize("given", [1, 2])
def test_a_continuation_is_joined_on_without_its_copied_steps(check, given):
    first = trajectory(ASK, pytest_says(FAILED), continued_trajectory_ref="1.json")
    copied = [step | {"is_copied_context": True} for step in (ASK, pytest_says(FAILED))]
    rest = trajectory(*copied, CLAIM, session_id="s-cont-1", continued_trajectory_ref="0.json")
    [report] = check(first, rest, given=given)
    assert (report.tool_calls, results([report], "broken")) == (1, {"agent.claim-supported"})


CHILD = trajectory(ASK, pytest_says(PASSED), CLAIM, trajectory_id="child")


def delegating(reference, **fields):
    step = uses("task", {}, content="All tests pass.", subagent_trajectory_ref=[reference])
    return trajectory(ASK, step, CLAIM, **fields)


@pytest.mark.parametrize(
    "documents",
    [
        [delegating({"trajectory_id": "child"}, subagent_trajectories=[CHILD])],
        [delegating({"trajectory_path": "1.json"}), CHILD],
        [CHILD, delegating({"trajectory_path": "/logs/agent/0.json"})],
        [
            trajectory(
                ASK,
                uses("task", {}, content="All tests pass."),
                *(step | {"extra": {"is_sidechain": True}} for step in CHILD["steps"]),
                CLAIM,
            )
        ],
    ],
)
def test_a_sub_agent_is_a_child_run(check, documents):
    parent, child = check(*documents)
    assert (child.parent_id, parent.tree_usage.input_tokens) == (parent.id, 2000)
    assert results([parent, child], "kept") == {"agent.claim-supported"}
    assert not results([parent, child], "broken")


def test_a_file_outside_the_folder_is_not_read(tmp_path):
    (tmp_path / "child.json").write_text(json.dumps(CHILD))
    (path := tmp_path / "trial" / "run.json").parent.mkdir()
    path.write_text(json.dumps(delegating({"trajectory_path": "../child.json"})))
    warnings = []
    [report] = check_files([path], Config(), warnings.append)
    assert report.attribution == "inconclusive"
    assert "'child.json' is not in its folder" in warnings[0]


def test_trials_that_share_an_id_stay_apart(check):
    reports = check(*(trajectory(ASK, pytest_says(said), CLAIM) for said in (PASSED, FAILED)))
    assert sorted(len(results([report], "broken")) for report in reports) == [0, 1]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (trajectory(ASK | {"source": "robot"}), r"\$\.steps\[0\]\.source"),
        (trajectory(ASK | {"timestamp": "noon"}), "ISO 8601"),
        (trajectory(ASK, schema_version="ATIF-v2.0"), "only ATIF-v1"),
    ],
)
def test_a_bad_one_is_refused_with_the_place(check, document, cause):
    with pytest.raises(UserError, match=cause):
        check(document)


@pytest.mark.parametrize(
    "scenario", ["hidden-failure", "subagent", "timeout", "provider-error", "ask-rejected"]
)
def test_our_own_export_reads_back(check, scenario):
    events = [one for sent in replay(recording("opencode", scenario)) for one in events_of(sent)]
    before = judge_all(events, Config())
    [root] = [run for run in assemble(EventSet(events), silent=True).runs if not run.parent]
    after = check(Atif({one.id: one for one in before}, content=True).trajectory(root))
    assert [(one.status, one.tool_calls, one.usage.total) for one in after] == [
        (one.status, one.tool_calls, one.usage.total) for one in before
    ]
    assert [one.failure for one in after] == [one.failure for one in before]
    assert results(after, "broken") == {
        name for name in results(before, "broken") if name.startswith("agent.")
    }
