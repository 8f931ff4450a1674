"""Whose a run is, where it ran, and what is left out of recording."""

import json
import os
from pathlib import Path

import pytest

from checkrein.collector.config import Config
from checkrein.semconv.dialects import events_of
from checkrein.semconv.otlp.values import EXPORTS
from checkrein.semconv.redaction.content import ContentFilter
from checkrein.shims.home import Home
from checkrein.shims.identity import variables
from checkrein.shims.identity.checkout import MARKER, Checkout, web_address
from checkrein.shims.identity.choices import Choices
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay.replay import Recording
from checkrein.shims.taps import spool
from tests.shims.test_relay import Machine
from tests.support.replays import recording
from tests.support.repositories import git, repository
from tests.support.stories import broken, judge_all

OTEL, URL, BRANCH = variables.OTEL, "vcs.repository.url.full", "vcs.ref.head.name"
RECORDED_IN = "/home/dev/project"
PAY = "https://example.com/acme/pay"


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "pay", "git@example.com:acme/pay.git")


def played_in(folder, driver, scenario="clean"):
    text = recording(driver, scenario).model_dump_json()
    return Recording.model_validate_json(text.replace(RECORDED_IN, str(folder)))


def resource(**environment):
    return Identity(Home.find()).resource(Checkout(), environment)


def resources(machine):
    return [event.resource for event in machine.events() if event.kind == "run"]


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://example.com/acme/pay.git/", PAY),
        ("https://me:p@ss/w#rd@Example.com/acme/pay?private_token=t", PAY),
        ("git@example.com:acme/pay.git", PAY),
        ("example.com:/acme/pay", PAY),
        ("ssh://me@example.com:2222/acme/pay.git", PAY),
        (' "git://example.com/acme/pay" # ours', PAY),
        ("http://t@git.local:3000/a/b/c.git", "http://git.local:3000/a/b/c"),
        ("/home/someone/a:b.git", None),
        ("../pay", None),
        ("file:///home/someone/pay", None),
        ("ext::ssh -i key host %S", None),
    ],
)
def test_a_remote_is_named_without_credentials_or_a_local_path(remote, address):
    assert web_address(remote) == address


def test_the_checkout_is_found_from_a_subfolder_of_a_worktree(project, tmp_path):
    git(project, "remote", "rename", "origin", "fork")
    git(project, "remote", "add", "origin", "https://example.com/up/pay")
    git(project, "worktree", "add", "-b", "fix/é", str(tmp_path / "tree"))
    checkout = Checkout.of(str(tmp_path / "tree/src/gone"))
    assert (checkout.branch, checkout.remotes()) == ("fix/é", ["https://example.com/up/pay", PAY])
    assert checkout.is_left_out(["example.com/acme/p*"])
    (project / MARKER).touch()
    assert checkout.is_left_out([])


def test_the_variable_is_decoded_and_sets_nothing_of_ours():
    Choices(attributes={"team": "none", "site": "porto"}).save(Home.find(), managed=True)
    Choices(attributes={"site": "lisbon"}).save(Home.find())
    pairs = " team = a%2Cb+c%3D%C3%A9=,junk,bad=%ff,empty=,a b=c,wiki=https://me:pw@x.org/a%0Ab,"
    ours = "service.name=x,service.version=1,checkrein.origin=probe,checkrein.resource.chosen=a"
    assert resource(**{OTEL: pairs + ours}) == {
        "team": "a,b+c=é=",
        "site": "lisbon",
        "wiki": "https://x.org/a b",
        "checkrein.resource.chosen": "site,team,wiki",
    }
    many = resource(**{OTEL: ",".join(f"n{n}={'v' * 999}" for n in range(99))})
    assert (len(many), len(many["n0"])) == (33, 256)


def test_a_job_in_ci_is_named_but_not_who_began_it():
    github = {"RUN_ID": "7", "WORKFLOW": "Nightly", "JOB": "fix", "ACTOR": "someone"}
    github |= {"SERVER_URL": "https://example.com", "REPOSITORY": "acme/pay"}
    github |= {"HEAD_REF": "topic", "REF_NAME": "5/merge"}
    assert resource(**{f"GITHUB_{name}": value for name, value in github.items()}) == {
        "cicd.pipeline.name": "Nightly",
        "cicd.pipeline.run.id": "7",
        "cicd.pipeline.run.url.full": f"{PAY}/actions/runs/7",
        "cicd.pipeline.task.name": "fix",
        URL: PAY,
        BRANCH: "topic",
    }
    gitlab = resource(GITLAB_CI="true", CI_PROJECT_PATH="acme/pay", CI_JOB_ID="9")
    assert gitlab == {"cicd.pipeline.name": "acme/pay", "cicd.pipeline.task.run.id": "9"}
    assert resource(JOB_NAME="mine", BUILD_NUMBER="1") == {}


@pytest.mark.parametrize("sign", ["JENKINS_HOME", "JENKINS_URL"])
def test_jenkins_is_known_by_either_of_its_variables(sign):
    found = resource(**{sign: "x"}, JOB_NAME="pay/main", BUILD_NUMBER="7")
    assert found == {"cicd.pipeline.name": "pay/main", "cicd.pipeline.run.id": "7"}
    assert resource(**{sign: "x"}, BUILDKITE_BUILD_ID="b") == {"cicd.pipeline.run.id": "b"}


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"TF_BUILD": "True", "BUILD_SOURCEBRANCH": "refs/heads/fix/cents"}, "fix/cents"),
        ({"TF_BUILD": "True", "BUILD_SOURCEBRANCH": "refs/tags/v1"}, "v1"),
        ({"TF_BUILD": "True", "BUILD_SOURCEBRANCH": "cents;someone@example.com"}, "cents"),
        ({"CIRCLE_WORKFLOW_ID": "w", "CIRCLE_BRANCH": "", "CIRCLE_TAG": "v1"}, "v1"),
    ],
)
def test_a_job_has_the_bare_name_of_its_branch_or_tag(given, name):
    assert resource(**given)[BRANCH] == name


@pytest.mark.parametrize("driver", ["claude-code", "codex", "opencode", "pi", "dsh", "goose"])
def test_an_earlier_tap_gets_the_repository_but_never_the_relays_variable(
    project, tmp_path, monkeypatch, driver
):
    monkeypatch.setenv(OTEL, "team=relay")
    for found in resources(Machine(tmp_path, played_in(project, driver))) or [{}]:
        assert (found[URL], found[BRANCH], found.get("team")) == (PAY, "main", None)


def test_each_turn_has_the_branch_and_the_variable_of_its_time(project, tmp_path):
    played = played_in(project, "codex", "resume")
    machine = Machine(tmp_path, played)
    for file in spool.waiting(machine.home):
        turn = "first" if file.time_ns <= played.processes[0].ended_ns else "second"
        context = Checkout(str(project), f"{project}/.git", f"ref: refs/heads/{turn}")._asdict()
        pairs = "".join(f"\0{k}={v}" for k, v in (context | {OTEL: f"team={turn}"}).items())
        file.path.write_text(file.path.read_text().replace("\n\n\n", f"\n\n{pairs}\0\n", 1))
        os.utime(file.path, ns=(file.time_ns, file.time_ns))
    turns = [(found[BRANCH], found["team"]) for found in resources(machine)]
    assert list(dict.fromkeys(turns)) == [("first", "first"), ("second", "second")]


def test_claude_codes_settings_may_set_the_variable_and_it_passes_the_allow_list(project, tmp_path):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text(json.dumps({"env": {OTEL: "team=a b"}}))
    machine = Machine(tmp_path, played_in(project, "claude-code", "subagent"))
    whole = resources(machine)
    batches = machine.relay().outbox.read(0)
    bare = (EXPORTS[b.signal].FromString(ContentFilter()(b.signal, b.body)) for b in batches)
    assert [e.resource for one in bare for e in events_of(one) if e.kind == "run"] == whole
    assert {(found["team"], found[URL]) for found in whole} == {("a b", PAY)}


@pytest.mark.parametrize("driver", ["claude-code", "codex", "opencode", "openclaw", "deepagents"])
def test_nothing_stays_of_what_an_earlier_tap_spooled_in_a_repository_left_out(
    project, tmp_path, driver
):
    Choices(excluded=["example.com/acme"]).save(Home.find(), managed=True)
    machine = Machine(tmp_path, played_in(project, driver))
    assert machine.events() == spool.waiting(machine.home) == []
    assert str(project).encode() not in machine.home.relay.read_bytes()
    assert machine.relay().outbox.open_sessions() == []


def test_a_session_that_walks_into_one_ends_there_and_is_not_blamed(project, tmp_path):
    (project / MARKER).touch()
    machine = Machine(tmp_path, recording("claude-code", "hidden-failure"))
    (transcript,) = map(Path, machine.transcripts)
    rows = transcript.read_text().splitlines(keepends=True)
    call = next(number for number, row in enumerate(rows) if '"tool_use"' in row) + 1
    transcript.write_text("".join(rows[:call]))
    for file in spool.waiting(machine.home)[2:]:
        file.path.unlink()
    assert machine.events()
    secret = "".join(rows[call:]).replace(RECORDED_IN, str(project))
    transcript.write_text("".join(rows[:call]) + secret)
    events = machine.events()
    (project / MARKER).unlink()
    transcript.write_text("".join(rows[:call]) + secret + secret)
    assert machine.events() == events
    assert not any(event.kind == "tool_call" and event.end_ns for event in events)
    (report,) = judge_all(events, Config())
    assert (report.status, report.attribution) == ("abandoned", "inconclusive")
    assert broken([report]) == set()


def test_choices_that_cannot_be_saved_leave_no_draft(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    home = Home(tmp_path / "kept")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        Choices(excluded=["/srv/kiln"]).save(home)
    assert list(home.root.iterdir()) == []
