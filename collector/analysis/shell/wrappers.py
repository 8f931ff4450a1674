"""Programs that only run another program: `env`, `timeout`, `uv run`, `bash -c` and the like."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

# Stands for the arguments that `xargs` or `find -exec` supplies when it runs.
_SUPPLIED = "$@"
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})
_MOST_LAYERS = 12

# The wrapper's leading words -> those of its options that take a value.
_VALUED_OPTIONS = {
    "env": "-u --unset -C --chdir",
    "time": "-f -o --format --output",
    "timeout": "-s -k --signal --kill-after",
    "gtimeout": "-s -k --signal --kill-after",
    "sudo": "-u -g -h -p -C -D --user --group",
    "doas": "-u",
    "nohup": "",
    "setsid": "",
    "nice": "-n",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "command": "",
    "builtin": "",
    "exec": "-a",
    "busybox": "",
    "cross-env": "",
    "xvfb-run": "-s -n --server-args",
    "xargs": "-I -n -P -d -L -s -a -E",
    "npx": "-p --package",
    "bunx": "-p --package",
    "pnpx": "",
    "uvx": "--from --with --python -p",
    "uv run": "--with --python -p --project --directory --extra --group --package --env-file",
    "poetry run": "",
    "pipenv run": "",
    "pdm run": "",
    "pipx run": "--spec",
    "rye run": "",
    "hatch run": "",
    "pixi run": "-e --environment",
    "conda run": "-n -p --name --prefix",
    "mamba run": "-n -p --name --prefix",
    "micromamba run": "-n -p --name --prefix",
    "coverage run": "--source --rcfile --include --omit",
    "bundle exec": "",
    "npm exec": "-p --package -w --workspace",
    "pnpm exec": "",
    "pnpm dlx": "",
    "yarn exec": "",
    "yarn dlx": "",
    "caffeinate": "-t -w",
    "chronic": "",
    "unbuffer": "",
    "direnv exec": "",
    "flock": "-w -E --timeout --wait --conflict-exit-code",
    "envchain": "",
}
# These take an operand of their own first: a duration, a folder, a lock or a namespace.
_TAKE_AN_OPERAND = {"timeout", "gtimeout", "direnv exec", "flock", "envchain"}
# These run what follows `--`.
_UP_TO_DASHES = {
    *("aws-vault exec", "chamber exec", "saml2aws exec", "mise exec", "mise x"),
    *("doppler run", "op run", "infisical run", "dotenvx run", "dotenv"),
}
_CHANGES_FOLDER = {"env": ("-C", "--chdir"), "uv run": ("--directory",)}


class Unwrapped(Struct, frozen=True):
    argv: tuple[str, ...]
    wrappers: tuple[str, ...]
    directory: str = ""


@lru_cache(maxsize=1024)
def program_name(path: str) -> str:
    """A program's name without its folder or version: `.venv/bin/python3.12` is `python`."""
    name = path.rpartition("/")[2].removesuffix(".exe")
    stem = name.rstrip("0123456789.")
    return stem if stem in ("python", "pip", "pypy") else name


def unwrap(words: Sequence[str]) -> Unwrapped:
    argv, directory = tuple(words), ""
    wrappers: list[str] = []
    while argv and len(wrappers) < _MOST_LAYERS:
        name = program_name(argv[0])
        if (pair := " ".join((name, *argv[1:2]))) in _VALUED_OPTIONS or pair in _UP_TO_DASHES:
            name = pair
        if name in ("python", "pypy"):
            inner = _module(argv)
        elif name in _UP_TO_DASHES and "--" in argv:
            inner = argv[argv.index("--") + 1 :]
        elif name in _VALUED_OPTIONS and not (name == "command" and {"-v", "-V"} & {*argv[1:2]}):
            inner, folder = _after_options(name, argv[name.count(" ") + 1 :])
            directory = folder or directory
        else:
            break
        if not inner:
            break
        wrappers.append(name)
        argv = inner
    return Unwrapped(argv, tuple(wrappers), directory)


def _module(argv: tuple[str, ...]) -> tuple[str, ...]:
    for index, word in enumerate(argv[1:], 1):
        if word.startswith("-") and not word.startswith(("--", "-W", "-X")) and word[-1] == "m":
            return argv[index + 1 :]
        if word == "-c" or not (word.startswith("-") or argv[index - 1] in ("-W", "-X")):
            break
    return ()


def _after_options(name: str, rest: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    valued, values, index = _VALUED_OPTIONS[name].split(), {}, 0
    while index < len(rest) and (rest[index].startswith("-") or _is_assignment(rest[index])):
        if rest[index] in valued and index + 1 < len(rest):
            values[rest[index]] = rest[index + 1]
            index += 1
        elif rest[index].startswith("-I"):
            values["-I"] = rest[index][2:]
        index += 1
    inner = rest[index + (name in _TAKE_AN_OPERAND) :]
    if inner[:1] == ("-c",):  # shell code, as `flock` takes it
        inner = ("sh", *inner)
    if name == "xargs" and inner:
        mark = values.get("-I")
        inner = (
            tuple(word.replace(mark, _SUPPLIED) for word in inner) if mark else (*inner, _SUPPLIED)
        )
    folders = [values[option] for option in _CHANGES_FOLDER.get(name, ()) if option in values]
    return inner, folders[0] if folders else ""


def _is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


def inline_script(argv: Sequence[str], stdin: str | None) -> str | None:
    """The shell code that `sh -c`, `eval` or a shell fed a here-document runs."""
    name = program_name(argv[0])
    if name == "eval":
        return " ".join(argv[1:])
    if name not in SHELLS:
        return None
    takes_code = False
    for before, word in pairwise(argv):
        if word.startswith(("-", "+")):
            takes_code |= not word.startswith("--") and "c" in word
        elif not (before.startswith(("-", "+")) and before.endswith("o")):
            return word if takes_code else None
    return stdin
