import errno
import os

import pytest

from checkrein.shims.home import Home
from checkrein.shims.install import installer
from checkrein.shims.shim import Edit, SettingsError, Shim
from checkrein.shims.translation.translator import Translator

OURS = "ours = 1\n"


def adding_a_line_to(*paths):
    def apply(text):
        if text == "unparsable":
            raise SettingsError("cannot parse")
        return text if OURS in (text or "") else (text or "").strip() + "\n" + OURS

    edits = [Edit(path, apply, lambda text: text.replace(OURS, "")) for path in paths]
    return Shim("example", "Example", ("example",), Translator, lambda _: edits)


@pytest.mark.parametrize(
    "original", [b"", b"a = 1", b"\xef\xbb\xbfa = 1\r\n\r\n", "é = 1\n".encode()]
)
def test_an_untouched_file_comes_back_byte_for_byte(tmp_path, original):
    settings = tmp_path / "settings"
    settings.write_bytes(original)
    settings.chmod(0o640)
    installer.install(adding_a_line_to(settings), Home.find())
    assert settings.read_bytes().endswith(OURS.encode())
    installer.uninstall(adding_a_line_to(settings), Home.find())
    assert (settings.read_bytes(), settings.stat().st_mode & 0o777) == (original, 0o640)


@pytest.mark.parametrize("install_again", [False, True])
def test_the_users_later_change_survives(tmp_path, install_again):
    settings = tmp_path / "settings"
    settings.write_text("a = 1\n")
    shim = adding_a_line_to(settings)
    installer.install(shim, Home.find())
    settings.write_text("a = 2\n" if install_again else f"a = 2\n{OURS}")
    if install_again:
        installer.install(shim, Home.find())
    installer.uninstall(shim, Home.find())
    assert settings.read_text() == "a = 2\n"


def test_a_symlink_into_the_users_dotfiles_stays_one(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("a = 1\n")
    link.symlink_to(real)
    installer.install(adding_a_line_to(link), Home.find())
    assert link.is_symlink()
    assert OURS in real.read_text()


def test_a_failed_write_leaves_the_old_file_whole_and_no_draft(tmp_path, monkeypatch):
    def fill_the_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    settings = tmp_path / "harness/settings"
    installer.write_file(settings, "a = 1\n")
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        installer.write_file(settings, OURS)
    assert list(settings.parent.iterdir()) == [settings]
    assert (settings.read_text(), settings.stat().st_mode & 0o777) == ("a = 1\n", 0o600)


@pytest.mark.parametrize(
    ("text", "cause"), [(b"unparsable", "cannot parse"), (b"\xff\xfe", "UTF-8")]
)
def test_a_refusal_leaves_nothing_half_done(tmp_path, text, cause):
    first, second = tmp_path / "first", tmp_path / "second"
    second.write_bytes(text)
    with pytest.raises(SettingsError, match=cause):
        installer.install(adding_a_line_to(first, second), Home.find())
    assert (first.exists(), second.read_bytes()) == (False, text)


def test_uninstall_finds_files_that_the_environment_no_longer_names(tmp_path):
    then, now = tmp_path / "then/settings", tmp_path / "now/settings"
    installer.install(adding_a_line_to(then), Home.find())
    installer.uninstall(adding_a_line_to(now), Home.find())
    assert list(tmp_path.iterdir()) == []
