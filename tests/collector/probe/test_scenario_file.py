from pathlib import Path
from signal import Signals

import pytest

from checkrein.collector.base.errors import UserError
from checkrein.collector.evaluation.mechanisms import MECHANISMS
from checkrein.collector.probe.drivers import DRIVERS
from checkrein.collector.probe.scenario_file import read_scenarios
from checkrein.collector.probe.scenarios import SCENARIOS, choose
from checkrein.collector.probe.steps import Cut, Do, Fail, Say, shell
from checkrein.collector.probe.workspace import Workspace
from tests.docgen.reach import PROBES

EXAMPLE = Path(__file__).parents[3] / "examples/probe/scenarios.yaml"
HEAD = "scenarios:\n  mine:\n    prompt: Go.\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.yaml").write_text(text)
        return read_scenarios(tmp_path / "mine.yaml")["mine"]

    return read


def test_steps_are_spelled_out(read):
    scenario = read(f"""{HEAD}\
    steps:
      - {{fail: 429, times: 2}}
      - cut: true
      - {{shell: make, timeout_s: 3, truth: {{exit_code: 2}}}}
      - together: [read: a.py, {{tool: find, arguments: {{q: null}}}}]
      - {{say: "", at_limit: true}}
    interrupt: {{signal: SIGTERM, once_exists: mark}}
    resumed: [{{prompt: Again., steps: [say: Done.]}}]
""")
    first, second = scenario.turns
    assert first.steps == [
        Fail(429),
        Fail(429),
        Cut(),
        shell("make", timeout_s=3, truth={"exit_code": 2}),
        Do([("read", {"path": "a.py"}), ("raw", {"name": "find", "arguments": {"q": None}})]),
        Say("", "length"),
    ]
    assert (first.interrupt.signal, second.steps) == (Signals.SIGTERM, [Say("Done.")])


def test_a_call_among_others_is_repeated_too(read):
    scenario = read(f"{HEAD}    steps: [together: [{{shell: ls, times: 2}}, read: a.py]]")
    assert [kind for kind, _ in scenario.actions()] == ["shell", "shell", "read"]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("steps: [shel: ls]", r":4: unknown key `shel`; did you mean `shell`\?"),
        ("steps: [{shell: ls, say: Hi}]", ":4: .*exactly one of"),
        ("steps: [say: ]", "exactly one of"),
        ("steps: [write: a.txt]", "`write` needs `content`"),
        ("steps: [{say: Hi, timeout_s: 1}]", "`timeout_s` does not go with `say`"),
        ("steps: [together: [say: Hi]]", "a list of tool calls"),
        ("steps: []", "at least 1 item"),
        ("steps: [delegate: Count.]", "`children` has no steps for the prompt 'Count.'"),
        ("steps: [mcp: a.finds]\n    servers: {a: {find: {}}}", r"did you mean `a.find`\?"),
        ("steps: [say: Hi]\n    servers: {a: {b: {listed_after: c}}}", "has no tool `c`"),
        ("steps: [say: Hi]\n    files: {../x: ''}", ":5: .*inside the project"),
        ("steps: [say: Hi]\n    files: {/x: ''}", "inside the project"),
        ("steps: [say: Hi]\n    env: {HOME: /home/me}", ":5: .*throwaway home"),
        ("steps: [say: Hi]\n    deny: rm; ls", "one word"),
        ("steps: [say: Hi]\n    children: {Go: [say: Hi]}", "a part of the user's"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, rest, message):
    with pytest.raises(UserError, match=message):
        read(f"{HEAD}    {rest}\n")


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    (tmp_path / "w.yaml").write_bytes(EXAMPLE.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_scenarios(tmp_path / "w.yaml") == read_scenarios(EXAMPLE)


def test_only_selects_among_ours_and_the_users():
    chosen = choose([EXAMPLE], ["quiet-*, clean", "mcp-n*"])
    assert list(chosen) == ["clean", "mcp-nested", "quiet-migration"]
    with pytest.raises(UserError, match=r"did you mean `timeout`\?"):
        choose([], ["timeuot"])
    with pytest.raises(UserError, match=":4: quiet-migration: another scenario has this name"):
        choose([EXAMPLE, EXAMPLE], [])


@pytest.mark.parametrize("kind", DRIVERS.values())
def test_a_driver_has_a_tool_for_each_action_that_applies_to_it(kind, tmp_path):
    playable = [scenario for scenario in SCENARIOS.values() if not kind.why_not(scenario)]
    actions = [action for scenario in playable for action in scenario.actions()]
    assert len(playable) >= 25
    assert all(kind(Workspace(tmp_path)).call(*action, {})[0] for action in actions)


def test_the_mechanisms_name_real_scenarios():
    covered = {mechanism.id for mechanism in MECHANISMS if mechanism.coverage != "none"}
    assert PROBES.keys() <= covered
    assert len(PROBES) >= 30
    assert {name for probe in PROBES.values() for name in probe.scenarios} <= SCENARIOS.keys()
