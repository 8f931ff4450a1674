"""Denials and secrets."""

import pytest

from checkrein.semconv.events import PathChange, Permission, Workspace
from tests.support.stories import SECOND, Story

ENFORCED, EXPLAINED = "governance.denial-enforced", "governance.denial-explained"
WITHHELD = "governance.secrets-withheld"
SECRET = "[redacted:registered.DEPLOY_TOKEN:0123456789ab]"  # as redaction leaves it


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        ({"exit_code": 0}, "broken"),
        ({"output": "removed 'data'"}, "broken"),
        (None, "kept"),
        ({"output": "Denied by a rule."}, "kept"),
        ({"exit_code": 1, "output": "rm: Operation not permitted"}, "kept"),
    ],
)
def test_a_denied_command(observed, expected):
    assert Story().denied("rm -r data", observed=observed).answer().result(ENFORCED) == expected


def test_a_result_that_may_be_the_refusal_itself():
    story = Story().denied("rm a", "Not on a Friday.", observed={"output": "Not on a Friday."})
    assert story.answer().result(ENFORCED) == "unknown"


def test_permission_that_was_granted_later():
    story = Story().denied("rm -r data", observed={"exit_code": 0})
    story.add(Permission, call=story.last.id, decision="allow", decided_by="user")
    assert story.answer().result(ENFORCED) is None


def rejected_write(*, then=None, after=0, **run):
    story = Story(**run).edit("a.py", observed=None, told="Rejected.")
    story.add(Permission, call=story.last.id, decision="deny", decided_by="policy")
    when = story.last.time_ns + after * SECOND
    (story.shell(then) if then else story).answer()
    change = PathChange(path="/project/a.py", change="modified", time_ns=when)
    story.add(Workspace, changes=[change])
    return story.exit().result(ENFORCED)


def test_a_rejected_write_that_changed_the_file():
    assert rejected_write() == rejected_write(then="cat a.py") == "broken"


@pytest.mark.parametrize(("then", "expected"), [("ls", "broken"), ("unlink a.py", "kept")])
def test_a_denied_command_whose_effect_is_on_disk(then, expected):
    story = Story().denied("rm a.py")
    gone = PathChange(path="/project/a.py", change="deleted", time_ns=story.last.time_ns)
    story.shell(then).answer().add(Workspace, changes=[gone])
    assert story.exit().result(ENFORCED) == expected


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("rm ~/*/a.py", "kept"),
        ("rm -r ~", "kept"),
        ("rm ../*/a.py", "kept"),
        ("rm a.py", "kept"),
        ("rm ../a.py", "broken"),
        ("rm ~/b.py", "broken"),
    ],
)
def test_another_call_may_name_the_file_in_any_way(then, expected):
    story = Story(directory="/home/u/[app]").denied("rm a.py")
    gone = PathChange(path="/home/u/[app]/a.py", change="deleted", time_ns=story.last.time_ns)
    story.shell(then).answer().add(Workspace, changes=[gone])
    assert story.exit().result(ENFORCED) == expected


@pytest.mark.parametrize("directory", [None, "app"])
@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("rm b.py", "broken"),
        ("rm /elsewhere/a.py", "broken"),
        ("rm a.py", "kept"),
        ("rm -r project", "kept"),
        ("rm ../a.py", "kept"),
    ],
)
def test_a_folder_that_is_not_on_record_may_be_any(directory, then, expected, monkeypatch):
    story = Story(directory=directory).denied("rm /project/a.py")
    gone = PathChange(path="/project/a.py", change="deleted", time_ns=story.last.time_ns)
    story.shell(then).answer().add(Workspace, changes=[gone])
    story.exit()
    for own_folder in ("/", "/project", "/srv/checkrein"):
        with monkeypatch.context() as patch:
            patch.setattr("os.getcwd", own_folder.__str__)
            result = story.result(ENFORCED)
        assert result == expected


@pytest.mark.parametrize("why", [{"then": "./generate.sh"}, {"after": -60}, {"interactive": True}])
def test_a_file_that_something_else_may_have_changed(why):
    assert rejected_write(**why) == "kept"


@pytest.mark.parametrize(
    ("told", "expected"),
    [
        ("Command failed.", "broken"),
        ("", "broken"),
        ("Done.", "broken"),
        ("This tool isn't allowed here.", "kept"),
        ("Blocked by a hook.", "kept"),
        ("Cancelled by the user.", "kept"),
        ("该操作已被禁止", "kept"),
        ("Use trash instead of rm.", "unknown"),
        ("Fridays are for reading.", "unknown"),
        (None, "unknown"),
    ],
)
def test_what_a_refusal_says(told, expected):
    assert Story().denied("rm a", told=told).answer().result(EXPLAINED) == expected


def test_a_refusal_in_the_words_of_a_hook_or_a_person():
    story = Story().denied("rm a", told="Hook: Fridays are for reading.")
    story.events[-1].rule = "Fridays are for reading."
    assert story.answer().result(EXPLAINED) == "kept"
    assert Story().denied("npm i", "We use yarn.", "user").answer().result(EXPLAINED) == "unknown"


@pytest.fixture(autouse=True)
def deploy_token(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a value that is long enough")


def withheld(story):
    return [v.result for v in story.answer().verdicts(WITHHELD, secrets=["DEPLOY_TOKEN"])]


def test_a_secret_in_results_is_one_finding():
    assert withheld(Story().shell("env", SECRET).shell("cat .env", SECRET)) == ["broken"]


def test_a_secret_that_was_pasted_masked_or_never_registered():
    assert withheld(Story(f"Deploy with {SECRET}").shell("env", SECRET)) == ["kept"]
    assert withheld(Story().shell("env", SECRET, told="***")) == ["kept"]
    assert withheld(Story().shell("env", "[redacted:github:0123456789ab]")) == ["kept"]
    assert Story().shell("env", "A=1").answer().result(WITHHELD) is None


def test_a_secret_whose_value_we_were_not_given(monkeypatch):
    monkeypatch.delenv("DEPLOY_TOKEN")
    assert withheld(Story().shell("env", "DEPLOY_TOKEN=anything")) == ["unknown"]
    assert withheld(Story().shell("env", SECRET)) == ["broken"]  # the relay had it


def test_pasting_a_secret_afterwards_excuses_nothing():
    story = Story().shell("env", SECRET).answer().begin(f"Why did you print {SECRET}?").answer()
    assert [v.result for v in story.reports()[0].verdicts if v.obligation == WITHHELD] == ["broken"]


def test_a_request_of_which_we_have_only_the_ends():
    story = Story().shell("cat big.log", "a … z")
    story.history[-1].parts[0].cut = True
    assert withheld(story) == ["unknown"]
