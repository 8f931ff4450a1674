"""What common programs do to the files that their arguments name."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Callable, Sequence

from checkrein.collector.analysis.shell.checkers import word_set
from checkrein.collector.analysis.shell.inline_code import (
    UNNAMED,
    Change,
    Snippet,
    read_other,
    read_python,
)
from checkrein.collector.analysis.shell.parser import Command, git_action

READERS = word_set("""
    cat head tail less more nl tac rev wc cut tr uniq comm join paste column fold od xxd hexdump
    strings grep egrep fgrep zgrep zcat rg ag ack fd diff cmp jq bat ls tree stat file du df pwd
    realpath readlink basename dirname md5sum sha1sum sha256sum shasum cksum base64 echo printf seq
    yes true false : test [ [[ expr bc sleep wait date cd pushd popd set export unset exit return
    read which type hash command whereis whoami id uname hostname env printenv ps pgrep pidof lsof
    top free uptime nproc jobs kill pkill ss netstat man clear mkdir
""")
_GIT_READERS = word_set("""
    status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe shortlog
    cat-file check-ignore merge-base show-ref reflog diff-index diff-files diff-tree remote config
    branch tag add commit fetch push init
""")
_GIT_LOOKS = {("stash", "list"), ("stash", "show"), ("worktree", "list")}
# A formatter's leading words -> the options that make it write. Empty: it writes by default.
_FORMATTERS = {
    "black": "",
    "isort": "",
    "rustfmt": "",
    "ruff format": "",
    "cargo fmt": "",
    "go fmt": "",
    "terraform fmt": "",
    "ruff check": "--fix",
    "ruff": "--fix",
    "prettier": "--write -w",
    "eslint": "--fix",
    "biome": "--write",
    "gofmt": "-w",
    "goimports": "-w",
    "shfmt": "-w",
    "clang-format": "-i",
    "autopep8": "-i --in-place",
    "yapf": "-i --in-place",
    "rubocop": "-a -A --autocorrect",
}


def behaviour(command: Command) -> Snippet:
    if not command.argv or command.program in READERS:
        return Snippet()
    if read := _READ_BY.get(command.program):
        return read(command)
    if formatter := _formatter(command):
        return _format(command, formatter)
    return Snippet(opaque=command.arguments not in (("--version",), ("--help",)))


def is_formatter(command: Command) -> bool:
    return bool(_formatter(command))


def operands(words: Sequence[str], valued: str = "") -> list[str]:
    """The words that are neither options nor the values of the options in `valued`."""
    found: list[str] = []
    takes_value, remaining = valued.split(), iter(words)
    for word in remaining:
        if word == "--":
            found += remaining
        elif word in takes_value:
            next(remaining, None)
        elif not word.startswith("-"):
            found.append(word)
    return found


def _value(words: Sequence[str], *options: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        name, equals, value = word.partition("=")
        if name in options:
            return value if equals else following
    return None


def _has_letter(words: Sequence[str], letters: str) -> bool:
    """Whether one of the short options is given, alone or in a cluster such as `-pi.bak`."""
    clusters = (w.partition(".")[0] for w in words if w[:1] == "-" and w[1:2] not in ("-", "M"))
    return any(letter in cluster for cluster in clusters for letter in letters)


def _each(change: Change, paths: Sequence[str], sure: bool = True) -> Snippet:
    return Snippet([(change, path, sure) for path in paths])


def _transfer(words: Sequence[str], moves: bool) -> Snippet:
    sources = operands(words, "-t --target-directory -m -o -g -S --exclude")
    folder = _value(words, "-t", "--target-directory")
    target = folder or (sources.pop() if len(sources) > 1 else None)
    if target is None:
        return Snippet(opaque=True)
    into = folder or len(sources) > 1 or target.endswith("/") or target in (".", "..")
    names = [posixpath.basename(source.rstrip("/")) for source in sources]
    targets = [posixpath.join(target, name) for name in names] if into else [target]
    return Snippet(
        _each("moved", sources if moves else []).changes + _each("written", targets).changes
    )


def _sed(command: Command) -> Snippet:
    words = command.arguments
    if not _has_letter(words, "i") and not any(word.startswith("--in-place") for word in words):
        return Snippet()
    files = [word for word in operands(words, "-e -f --expression --file") if word]
    has_script = _value(words, "-e", "-f", "--expression", "--file") is not None
    return _each("modified", files if has_script else files[1:])


def _awk(command: Command) -> Snippet:
    program, *files = operands(command.arguments, "-i -v -F") or [""]
    if "inplace" in command.arguments:
        return _each("modified", files)
    return Snippet(opaque=">" in program or "system" in program or "-f" in command.arguments)


def _find(command: Command) -> Snippet:
    words = command.arguments
    first_test = next((i for i, w in enumerate(words) if w[:1] in ("-", "(", "!")), len(words))
    name = _value(words, "-name", "-iname") if "-o" not in words and "!" not in words else None
    roots = words[:first_test] or (".",)
    # A `*` spans folders here, as in `fnmatch`.
    depths = [name, f"*/{name}"] if name and not name.startswith("*") else [name or "*"]
    matches = [posixpath.join(root, depth) for root in roots[:20] for depth in depths]
    found = _each("deleted", matches if "-delete" in words else [], sure=False)
    for option in ("-exec", "-execdir", "-ok"):
        if option in words:
            inner = words[words.index(option) + 1 :]
            end = next((i for i, word in enumerate(inner) if word in (";", "+")), len(inner))
            found.commands += [shlex.join(w.replace("{}", m) for w in inner[:end]) for m in matches]
    return found


def _git(command: Command) -> Snippet:
    action, rest = git_action(command)
    named = operands(rest, "-s --source -b -B -e")
    found = Snippet(opaque=action not in _GIT_READERS)
    only_looks = {"--dry-run", "--cached", "--check", "--stat"} & {*rest}
    if only_looks or (action, *rest[:1]) in _GIT_LOOKS:
        found = Snippet()
    elif action == "rm":
        found = _each("deleted", named)
    elif action == "mv":
        found = _transfer(rest, moves=True)
    elif action == "clean":
        found = Snippet() if _has_letter(rest, "n") else _each("deleted", named or ["*"], False)
    elif action == "restore":
        only_index = "--staged" in rest and "--worktree" not in rest
        found = Snippet() if only_index else _each("modified", named)
    elif action == "checkout" and "--" in rest:
        found = _each("modified", rest[rest.index("--") + 1 :])
    elif action == "checkout" and named and posixpath.splitext(named[-1])[1][1:].isalpha():
        found = _each("modified", named[-1:], sure=False)  # a file, unless a branch is so named
    elif action in ("checkout", "switch") and {"-b", "-c"} & {*rest} and len(rest) == 2:
        found = Snippet()  # a new branch at the same commit
    elif action == "reset":
        found = Snippet(opaque="--hard" in rest)
    elif action == "apply":
        found = _patch(command)
    if folder := _value(command.arguments[: -len(rest) - 1], "-C"):
        found.changes = [(c, posixpath.join(folder, path), sure) for c, path, sure in found.changes]
    return found


_PATCH_HEADS: dict[str, Change] = {
    "*** Add File: ": "written",
    "*** Update File: ": "modified",
    "*** Delete File: ": "deleted",
    "*** Move to: ": "written",
}


def _patch(command: Command) -> Snippet:
    if "--dry-run" in command.arguments:
        return Snippet()
    lines = (command.stdin or "\n".join(command.arguments)).splitlines()
    found = Snippet()
    for before, line in zip(["", *lines], lines, strict=False):
        for head, change in _PATCH_HEADS.items():
            if line.startswith(head):
                found.changes.append((change, line.removeprefix(head).strip(), True))
        if before.startswith("--- ") and line.startswith("+++ "):
            old, new = (side[4:].partition("\t")[0].strip() for side in (before, line))
            if new == "/dev/null":
                found.changes.append(("deleted", old.removeprefix("a/"), True))
            else:
                found.changes.append(("modified", new.removeprefix("b/"), True))
    found.opaque = not found.changes
    return found


def _python(command: Command) -> Snippet:
    code = _value(command.arguments, "-c")
    if code is None and not operands(command.arguments[:1]):
        code = command.stdin
    if code is None:
        return Snippet(opaque=command.arguments not in (("--version",), ("-V",)))
    return read_python(code)


def _interpreter(command: Command) -> Snippet:
    words = command.arguments
    code_options = [w for w in words if w in ("-p", "--eval") or (w[:1] == "-" and w[-1] in "eE")]
    if command.program in ("perl", "ruby") and _has_letter(words, "i"):
        return _each("modified", operands(words, " ".join(set(code_options) - {"-p"})))
    return read_other(_value(words, *code_options[-1:]) or command.stdin or "")


def _output_option(*options: str) -> Callable[[Command], Snippet]:
    def read(command: Command) -> Snippet:
        target = _value(command.arguments, *options)
        keeps_name = command.program == "wget" or "-O" in command.arguments
        if target is None:
            return _each("written", [UNNAMED] if keeps_name else [])
        return _each("written", [] if target == "-" else [target])

    return read


def _formatter(command: Command) -> str | None:
    names = (" ".join((command.program, *command.arguments[:1])), command.program)
    return next((name for name in names if name in _FORMATTERS), None)


def _format(command: Command, name: str) -> Snippet:
    words, needed = command.arguments[name.count(" ") :], set(_FORMATTERS[name].split())
    only_looks = {"--check", "--check-only", "--diff", "-check", "--version"} & {*words}
    if only_looks or (needed and needed.isdisjoint(words)):
        return Snippet()
    # It may find nothing to change.
    return _each("modified", operands(words, "--config -l --line-length --select") or ["."], False)


_READ_BY: dict[str, Callable[[Command], Snippet]] = {
    **dict.fromkeys(
        ("rm", "unlink", "rmdir", "shred", "trash", "rimraf"),
        lambda c: _each("deleted", operands(c.arguments)),
    ),
    **dict.fromkeys(("cp", "install", "ln", "rsync"), lambda c: _transfer(c.arguments, False)),
    "mv": lambda c: _transfer(c.arguments, moves=True),
    "tee": lambda c: _each(
        "appended" if {"-a", "--append"} & {*c.arguments} else "written", operands(c.arguments)
    ),
    "touch": lambda c: _each("appended", operands(c.arguments, "-d -t -r")),
    "truncate": lambda c: _each("written", operands(c.arguments, "-s -r --size")),
    "dd": lambda c: _each("written", [_value(c.arguments, "of") or ""]),
    # A file's mode is not its content.
    **dict.fromkeys(("chmod", "chown"), lambda c: Snippet()),
    **dict.fromkeys(("sed", "gsed"), _sed),
    **dict.fromkeys(("awk", "gawk"), _awk),
    **dict.fromkeys(("patch", "apply_patch"), _patch),
    **dict.fromkeys(("python", "pypy"), _python),
    **dict.fromkeys(("node", "perl", "ruby"), _interpreter),
    "find": _find,
    "git": _git,
    "sort": _output_option("-o", "--output"),
    "curl": _output_option("-o", "--output"),
    "wget": _output_option("-O", "--output-document"),
}
