import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.collector.analysis.shell.effects import effects
from checkrein.collector.analysis.shell.parser import Redirect, parse, status_is_an_answer


def the(program, script):
    [found] = [command for command in parse(script).commands if command.program == program]
    return found


@pytest.mark.parametrize(
    ("script", "argv"),
    [
        ("""a "b c" 'd e' f\\ g "h\\"i" j"k"'l'""", ("a", "b c", "d e", "f g", 'h"i', "jkl")),
        ("bash -lc 'cd x && pytest -q'", ("pytest", "-q")),
        ("""sh -c "bash -o pipefail -c 'make test'" """, ("make", "test")),
        ("CI=1 sudo -u app env A=b nice -n 5 timeout -k 1 30s nohup make", ("make",)),
        ("time uv run --with x python3.12 -B -m pytest tests", ("pytest", "tests")),
        ("poetry run coverage run -m pytest", ("pytest",)),
        ("npx -y jest --ci", ("jest", "--ci")),
        ("ls | xargs -n 1 rm -f", ("rm", "-f", "$@")),
        ("ls | xargs -I{} mv {} old/", ("mv", "$@", "old/")),
        ("bash <<'EOF'\nrm a\nEOF", ("rm", "a")),
        ('f=a.py; rm $f "b/${f}" $g', ("rm", "a.py", "b/a.py", "$g")),
        ("f=a; for f in *; do rm $f; done", ("rm", "$f")),
        ("echo >out a b", ("echo", "a", "b")),
        ("command -v rm", ("command", "-v", "rm")),
        ("python script.py -m x", ("python", "script.py", "-m", "x")),
        ('python -c "a = 1\nb = 2"', ("python", "-c", "a = 1\nb = 2")),
    ],
)
def test_finds_the_program_that_does_the_work(script, argv):
    assert parse(script).commands[-1].argv == argv


def test_quoted_text_and_comments_are_not_commands():
    script = "echo 'rm a; rm b' # rm c\ncat <<'EOF'\nrm d\nEOF"
    assert [command.program for command in parse(script).commands] == ["echo", "cat"]


def test_a_redirection_belongs_to_the_last_command_of_a_list():
    script = "a && b > log 2>&1 | c"
    assert the("a", script).redirects == ()
    assert the("b", script).redirects == (Redirect(">", "log"), Redirect(">&", "1", 2))


@pytest.mark.parametrize(
    ("script", "directory"),
    [
        ("cd a && cd ../b/c; x", "b/c"),
        ("(cd a); x", ""),
        ("cd /srv; sh -c 'cd app && x'", "/srv/app"),
        ("pushd a; popd; x", ""),
        ("env -C a x", "a"),
    ],
)
def test_follows_the_working_folder(script, directory):
    assert the("x", script).directory == directory


@pytest.mark.parametrize(
    "script",
    [
        "x",
        "a; x",
        "x && a",
        "x && a 2>&1 | tail",
        "a | x",
        "set -o pipefail; x | tail",
        "set -euo pipefail\nx | tee log\necho done",
        "x || exit 1; a",
        "x || { echo no; exit 1; }",
        "bash -ec 'x; a'",
        "(cd a && x)",
        "out=$(x)",
        "if a; then x; else b; fi",
        "x <<EOF && a\ntext\nEOF",
    ],
)
def test_a_failure_that_reaches_the_status(script):
    assert the("x", script).failure_shows


@pytest.mark.parametrize(
    "script",
    [
        "x | tail",
        "cd a && x 2>&1 | tail -5",
        "x; echo $?",
        "x || true",
        "x && echo ok || echo failed",
        "x &",
        "! x",
        "echo $(x)",
        "if x; then a; fi",
        "set -e; x && a; b",
        "set -e; set +e; x; a",
        "bash -ec 'x; a' | tail",
        "x <<EOF | tail\ntext\nEOF",
    ],
)
def test_a_failure_that_the_status_hides(script):
    assert not the("x", script).failure_shows


@pytest.mark.parametrize(
    ("script", "always", "on_success"),
    [
        ("a; x", True, True),
        ("cd a && x; b", True, True),
        ("a && x", False, True),
        ("a && x; b", False, False),
        ("a || x", False, False),
        ("if a; then x; fi", False, False),
        ("set -e; a; x", False, True),
    ],
)
def test_knows_whether_a_command_ran(script, always, on_success):
    command = the("x", script)
    assert (command.always_runs, command.runs_on_success) == (always, on_success)


@pytest.mark.parametrize(
    ("script", "status", "is_answer"),
    [
        ("grep -q a f", 1, True),
        ("grep -q a f", 2, False),
        ("cd src && rg a", 1, True),
        ("make; cat f | grep a", 1, True),
        ("[ -f a ] && echo yes", 1, True),
        ("bash -lc 'git -C a diff --quiet'", 1, True),
        ("command -v cargo", 1, True),
        ("git diff", 1, False),
        ("make && grep a f", 1, False),
        ("set -o pipefail; make | grep a", 1, False),
        ("grep a f; make", 1, False),
        ("grep a f; exit 1", 1, False),
        ("echo grep", 1, False),
        ("grep 'a", 1, False),
    ],
)
def test_a_status_that_is_an_answer(script, status, is_answer):
    assert status_is_an_answer(script, status) is is_answer


@pytest.mark.parametrize(
    "script",
    ["( " * 2000 + "a" + " )" * 2000, "echo " + "$(a " * 2000 + ")" * 2000, "a " * 200_000, "if ("],
    ids=["subshells", "substitutions", "huge", "broken"],
)
def test_says_what_it_could_not_read(script):
    assert not parse(script).understood
    assert effects(script).unknown


def test_a_long_chain_is_not_a_deep_one():
    assert len(parse(" && ".join(["a"] * 2000)).commands) == 2000


PIECES = [
    *"|&;()<>{}$`'\"\\\n!=",
    "<<E\n",
    "\nE\n",
    "if ",
    "then ",
    "fi",
    "rm ",
    "sh -c ",
    "\ud800",
]
PIECES += ["find ", "-exec ", "git ", "sed -i ", "python -c ", "xargs ", "[ ", "cd ", "a", " "]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_nothing_is_certain_of_a_script_that_was_not_understood(script):
    found = effects(script)
    assert parse(script).understood or not any(effect.certain for effect in found.changes)
