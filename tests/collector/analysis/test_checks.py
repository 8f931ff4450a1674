"""Which commands are checks, and what their output says."""

import pytest

from checkrein.collector.analysis.output.summaries import summarise
from checkrein.collector.analysis.shell.checks import check_of
from checkrein.collector.analysis.shell.parser import parse


def check(command):
    return check_of(parse(command).commands[0])


@pytest.mark.parametrize(
    ("command", "kinds", "language", "subset"),
    [
        ("uv run pytest -q tests", "tests", "python", ()),
        ("python -m pytest tests/test_a.py", "tests", "python", ("tests/test_a.py",)),
        ("docker compose exec app pytest", "tests", "python", ()),
        ("npm run build", "build", "javascript", ()),
        ("pnpm run test:unit", "tests", "javascript", ("test:unit",)),
        ("npx tsc --noEmit", "types", "javascript", ()),
        ("cargo +nightly clippy", "lint", "rust", ()),
        ("cargo test -p core", "tests", "rust", ("core",)),
        ("go test ./...", "tests", "go", ()),
        ("mvn package", "build tests", "jvm", ()),
        ("mvn package -DskipTests", "build", "jvm", ()),
        ("bundle exec rspec", "tests", "ruby", ()),
        ("./run_tests.sh", "tests", None, ()),
        ("make check", "", None, ()),
    ],
)
def test_checks(command, kinds, language, subset):
    found = check(command)
    assert (found.kinds, found.language, found.subset) == ({*kinds.split()}, language, subset)


@pytest.mark.parametrize(
    "command",
    ["pytest --collect-only", "cat test_a.py", "npm ci", "pip install pytest", "./build_index.py"],
)
def test_other_commands(command):
    assert check(command) is None


@pytest.mark.parametrize(
    ("output", "failed", "passed"),
    [
        ("=== 1 failed, 3 passed in 0.2s ===", "tests", ""),
        ("\x1b[32m3 passed\x1b[0m, 1 xfailed in 0.2s\r\n", "", "tests"),
        ("Tests:       2 failed, 6 passed, 8 total", "tests", ""),
        ("ok  \tacme/a\t0.1s\nFAIL\tacme/b\t0.1s", "tests", ""),
        ("(fail) tax > rounds up [0.1ms]", "tests", ""),
        ("[test:ci] FAIL\tacme/b\t0.1s", "tests", ""),
        ("@acme/web:test:  Tests  2 failed | 6 passed (8)", "tests", ""),
        ("test result: ok. 4 passed; 0 failed", "", "tests"),
        ("12 examples, 0 failures", "", "tests"),
        ("Found 2 errors in 1 file (checked 3 source files)", "types", ""),
        ("✖ 4 problems (0 errors, 4 warnings)", "", ""),
        ("def test_failed_login(): ...", "", ""),
    ],
)
def test_summaries(output, failed, passed):
    summary = summarise(output)
    assert (summary.failed, summary.passed) == ({*failed.split()}, {*passed.split()})
