"""The taps are the real ones. The harness's program is a stand-in that only prints a version."""

import json
import os
import shutil
import socket

import pytest
from typer.testing import CliRunner

from checkrein.collector.cli import app
from checkrein.collector.config import Config
from checkrein.collector.doctor import delivery
from checkrein.collector.doctor.support import support_of
from checkrein.collector.obligations import OBLIGATIONS
from checkrein.collector.service.endpoint import Endpoint
from checkrein.collector.service.local import LocalBackend
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.relay import canary
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap
from tests.support.inbox import inbox


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """No harness of this machine is on PATH."""
    for name in filter(shutil.which, ("node", "cat", "rm", "uname")):
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CHECKREIN_DISABLED", raising=False)
    return tmp_path


def typed(*words, status=0):
    done = CliRunner().invoke(app, list(words), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def problems(*names):
    found = json.loads(typed("doctor", "--json", *names, status=1))
    checks = [check for part in (found, *found["harnesses"]) for check in part["checks"]]
    return {c["name"]: f"{c['detail']} -> {c['fix']}" for c in checks if c["ok"] is False}


def test_a_harness_on_path_is_reported_with_its_version_and_the_fix(programs):
    assert "checkrein install HARNESS" in problems()["harnesses"]
    (programs / "codex").write_text("#!/bin/sh\necho codex-cli 9.1.0\n")
    (programs / "codex").chmod(0o755)
    assert "Fix: checkrein install codex" in typed("doctor", status=1)
    assert not Home.find().root.exists()
    typed("install")
    assert "Codex 9.1.0 is newer than was tested" in typed("doctor")
    (programs / "codex").write_text("#!/bin/sh\necho codex-cli 0.1.0\n")
    assert "upgrade Codex" in problems()["version"]
    assert "Codex 0.1.0 is older" in CliRunner().invoke(app, ["install"]).stderr


@pytest.mark.parametrize(
    ("file", "text", "check", "words"),
    [
        (".codex/config.toml", "", "trusted", "so Codex skips them"),
        (".codex/hooks.json", "{}", "installed", "hooks.json is outdated"),
        ("checkrein/tap.sh", "exit 0", "installed", "tap.sh is outdated"),
    ],
)
def test_the_named_fix_mends_the_problem(throwaway_home, file, text, check, words):
    typed("install", "codex")
    (throwaway_home / file).write_text(text)
    detail, fix = problems()[check].split(" -> checkrein ")
    assert words in detail
    typed(*fix.split())
    typed("doctor")


@pytest.mark.parametrize("harness", ["codex", "collie"])
def test_hooks_with_an_earlier_command_are_trusted_by_that(throwaway_home, monkeypatch, harness):
    def earlier(tap, name):
        return f"/bin/sh {tap.home.tap} {name} >/dev/null 2>&1 || cat >/dev/null; exit 0"

    with monkeypatch.context() as release:
        release.setattr(Tap, "hook_command", earlier)
        typed("install", harness)
    trust = throwaway_home / f".{harness}" / registry.shim(harness).trust_file
    trust.write_text(trust.read_text() + "\n")
    assert "by an earlier release" in typed("doctor")
    trust.unlink()
    assert list(problems()) == ["trusted"]


def test_settings_that_turn_hooks_off_or_cannot_be_read(throwaway_home):
    typed("install", "codex", "claude-code")
    (throwaway_home / ".claude/settings.json").write_text('\ufeff{"disableAllHooks": true}')
    assert "disableAllHooks" in problems("claude-code")["allowed"]
    with (throwaway_home / ".codex/config.toml").open("a") as settings:
        settings.write("[features]\nhooks = false\n")
    assert "hooks = false" in problems("codex")["allowed"]
    (throwaway_home / ".codex/hooks.json").write_text("{")
    assert "hooks.json, line 1" in problems("codex")["installed"]


def test_a_stale_spool_is_reported_and_restarted():
    typed("install", "claude-code")
    os.utime(spool.lease(Home.find()), (0, 10**9))
    assert "the taps stopped on 2001-09-0" in problems()["spool"]
    typed("doctor")


def test_a_spool_that_cannot_be_written(monkeypatch):
    """A mode does not stop root, so the full disk is a stand-in."""
    typed("install", "claude-code")

    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", full)
    assert "No space left on device" in problems()["spool"]


def test_a_tap_that_loses_its_event(programs):
    typed("install", "claude-code")
    (programs / "cat").unlink()
    assert "did not reach the collector" in problems()["delivering"]


def test_an_unreachable_endpoint():
    with socket.socket() as taken, LocalBackend(Home.find(), Config()) as pipeline:
        taken.bind(("127.0.0.1", 0))  # and does not listen
        where = f"127.0.0.1:{taken.getsockname()[1]}"
        Endpoint(url=f"http://{where}/?key=hush").save(pipeline.home)
        check = delivery.to_endpoint(pipeline, tapped=False)
    assert check.ok is False
    assert f"{where} did not take a canary" in check.detail
    assert "hush" not in check.detail


def test_a_refused_token_is_named_by_doctor_and_by_other_commands_until_it_is_changed():
    def warnings():
        return CliRunner().invoke(app, ["runs"], catch_exceptions=False).stderr

    with inbox() as remote, LocalBackend(home := Home.find(), Config()) as backend:
        Endpoint(url=remote.url).save(home)
        backend.relay.outbox.put(canary.record("waiting", 1), 1)
        assert not warnings()
        remote.refusals.append((401, {}))
        check = delivery.to_endpoint(backend, tapped=False)
    assert "refuses this machine's token" in check.detail
    assert check.fix == "checkrein install --token NEW"
    assert "token was refused" in warnings()
    assert check.fix in warnings()
    Endpoint(url=remote.url, headers={"Authorization": "Bearer new"}).save(home)
    assert not warnings()


def test_install_prints_json_also_when_one_harness_fails(throwaway_home):
    (throwaway_home / ".codex").mkdir()
    (throwaway_home / ".codex/hooks.json").write_text("{")
    pi, codex = json.loads(typed("install", "codex", "pi", "--json", status=2))["harnesses"]
    path = throwaway_home / ".pi/agent/extensions/checkrein.js"
    assert (pi["changes"], pi["error"]) == ([{"path": str(path), "action": "create"}], None)
    assert "hooks.json, line 1" in codex["error"]


@pytest.mark.parametrize("harness", registry.NAMES)
def test_every_obligation_has_its_place_in_a_harnesss_support(harness):
    known = support_of(harness)
    listed = [*known.decided, *known.partly, *known.unknown, *known.untested]
    assert sorted(listed) == sorted(one.id for one in OBLIGATIONS), "run `make docs`"
