"""Reads a shell script: which commands it runs, where, and whose failure its status reports."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from checkrein.collector.analysis.shell.syntax import (
    Pipeline,
    Stage,
    pipelines,
    source,
    substitutions,
    syntax_tree,
    word,
)
from checkrein.collector.analysis.shell.wrappers import inline_script, program_name, unwrap

_LONGEST_SCRIPT = 200_000
_DEEPEST = 24
_LONGEST_VALUE = 500  # of a variable or a folder, which could otherwise grow without bound
_ASSIGNMENTS = {"variable_assignment", "variable_assignments", "declaration_command"}
_NO_COMMAND = {"test_command", "unset_command", *_ASSIGNMENTS}
_BLOCKS = {"compound_statement", "subshell", "do_group", "else_clause", "elif_clause", "case_item"}
_BRANCHING = {
    "if_statement",
    "for_statement",
    "c_style_for_statement",
    "while_statement",
    "case_statement",
    "function_definition",
}
_STATEMENTS = {
    *("command", "list", "pipeline", "redirected_statement", "negated_command", "ERROR"),
    *_NO_COMMAND,
    *_BLOCKS,
    *_BRANCHING,
}


class Redirect(Struct, frozen=True):
    operator: str  # `>`, `>>`, `<`, `&>`, `>&` and so on, without the descriptor
    target: str
    descriptor: int | None = None


class Command(Struct, frozen=True):
    """A simple command. Its words have lost their quotes; what `$` would expand stays as it is."""

    argv: tuple[str, ...]  # of the program that does the work. Empty for a bare `> file`
    wrappers: tuple[str, ...] = ()  # what stood before it, such as `sudo` or `uv run`
    redirects: tuple[Redirect, ...] = ()
    stdin: str | None = None  # a here-document or here-string, also one piped in by `cat`
    directory: str = ""  # relative to where the script began, unless absolute
    failure_shows: bool = True  # if it fails, so does the script
    always_runs: bool = True  # whatever the other commands do
    runs_on_success: bool = True  # a script that exits 0 has run it
    background: bool = False
    piped: bool = False  # its output goes to another command

    @property
    def program(self) -> str:
        return program_name(self.argv[0]) if self.argv else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.argv[1:]

    def path(self, word: str) -> str:
        """`word` as a path from where the script began."""
        return _joined(self.directory, word)


class Script(Struct, frozen=True):
    commands: tuple[Command, ...]  # in the order in which they start
    understood: bool  # False: a syntax error, or too long or deep. Commands may be missing


@lru_cache(maxsize=2048)
def parse(script: str) -> Script:
    reader = _Reader()
    reader.script(script, _Place(), _Shell())
    return Script(tuple(reader.commands), reader.understood)


def is_literal(word: str) -> bool:
    """Whether it holds no variable, substitution or pattern."""
    return not any(character in word for character in "$`*?{")


def status_is_an_answer(command: str, exit_code: int) -> bool:
    """Whether the status can only mean "no", as from `grep` or `diff`, and not a failure."""
    script = parse(command)
    if exit_code != 1 or not script.understood:
        return False
    deciding = [c for c in script.commands if c.failure_shows and not is_incidental(c)]
    return bool(deciding) and all(map(asks_a_question, deciding))


_QUESTIONS = {
    *("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "pgrep", "pidof", "pkill", "lsof"),
    *("diff", "cmp", "test", "[", "[[", "which", "type", "hash", "command", "printenv"),
}
_GIT_QUESTIONS = {
    "diff": {"--quiet", "--exit-code", "--no-index"},
    "diff-index": {"--quiet", "--exit-code"},
    "diff-files": {"--quiet", "--exit-code"},
    "merge-base": {"--is-ancestor"},
    "config": {"--get", "--get-all", "--get-regexp"},
    "rev-parse": {"--quiet", "-q"},
}
_INCIDENTAL = {
    *("", "cd", "pushd", "popd", "pwd", "echo", "printf", "true", ":", "set", "export", "unset"),
    *("sleep", "date", "head", "tail", "tee", "sort", "uniq", "wc", "cut", "tr"),
}


def asks_a_question(command: Command) -> bool:
    action, rest = git_action(command)
    if command.program in _QUESTIONS or action in ("grep", "check-ignore", "show-ref"):
        return True
    return not _GIT_QUESTIONS.get(action, set()).isdisjoint(rest)


def is_incidental(command: Command) -> bool:
    """Whether it sets the scene or trims output, and is not what a script fails of."""
    return command.program in _INCIDENTAL


def git_action(command: Command) -> tuple[str, tuple[str, ...]]:
    """Git's subcommand and the words after it. Both are empty for another program."""
    for index, given in enumerate(command.arguments if command.program == "git" else (), 1):
        if not given.startswith("-") and command.argv[index - 1] not in ("-C", "-c"):
            return given, command.argv[index + 1 :]
    return "", ()


class _Place(Struct, frozen=True):
    """What the surrounding syntax means for a command."""

    decides: bool = True  # its status becomes the script's
    heeded: bool = True  # an `exit` here, or a stop under `set -e`, fails the script
    tested: bool = False  # it is a condition, to which `set -e` does not apply
    always_runs: bool = True
    runs_on_success: bool = True
    background: bool = False
    piped: bool = False
    wrappers: tuple[str, ...] = ()
    depth: int = 0

    def hidden(self) -> _Place:
        return replace(self, decides=False, heeded=False)

    def optional(self) -> _Place:
        return replace(self, always_runs=False, runs_on_success=False)

    def deeper(self) -> _Place:
        return replace(self, depth=self.depth + 1)

    def in_new_shell(self) -> _Place:
        return replace(self, heeded=self.decides, depth=self.depth + 1)


class _Shell(Struct):
    """What one command changes for the next. A subshell gets a copy."""

    directory: str = ""
    errexit: bool = False
    pipefail: bool = False
    may_have_stopped: bool = False
    variables: dict[str, str] = {}
    pushed: tuple[str, ...] = ()

    def set_options(self, words: Sequence[str]) -> None:
        for before, option in zip(["", *words], words, strict=False):
            if option[:1] in ("-", "+") and option[1:].isalpha() and "e" in option:
                self.errexit = option[0] == "-"
            elif option == "errexit":
                self.errexit = before.startswith("-")
            elif option == "pipefail":
                self.pipefail = before.startswith("-")

    def obey(self, argv: Sequence[str]) -> None:
        if argv[0] == "set":
            self.set_options(argv[1:])
        elif argv[0] in ("cd", "pushd"):
            operands = [given for given in argv[1:] if given == "-" or not given.startswith("-")]
            if argv[0] == "pushd" or operands != ["-"]:
                self.pushed = (*self.pushed[-_DEEPEST:], self.directory)
                self.directory = _joined(self.directory, operands[0] if operands else "~")
            else:
                self.obey(["popd"])
            if len(self.directory) > _LONGEST_VALUE:
                self.directory = "$PWD"
        elif argv[0] == "popd":
            self.directory, self.pushed = (self.pushed or ("$OLDPWD",))[-1], self.pushed[:-1]
        elif argv[0] == "exit":
            self.may_have_stopped = True


class _Reader:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.understood = True
        self._allowance = 2 * _LONGEST_SCRIPT  # nested scripts are parsed again, and count again

    def script(self, text: str, place: _Place, shell: _Shell) -> None:
        self._allowance -= len(text)
        if len(text) > _LONGEST_SCRIPT or self._allowance < 0:
            self.understood = False
            return
        root = syntax_tree(text)
        self.understood &= not root.has_error
        self._block(root.children, place, shell)

    def _block(self, nodes: list[Node], place: _Place, shell: _Shell) -> None:
        if place.depth > _DEEPEST:
            self.understood = False
            return
        statements = [
            (pipelines(node), following is not None and following.type == "&")
            for node, following in zip(nodes, [*nodes[1:], None], strict=False)
            if node.type in _STATEMENTS
        ]
        for index, (chain, background) in enumerate(statements):
            here = replace(place, decides=place.decides and index == len(statements) - 1)
            if shell.may_have_stopped:
                here = replace(here, always_runs=False)
            if background:
                self._chain(chain, replace(here.hidden(), background=True), replace(shell))
            else:
                self._chain(chain, here, shell)
                shell.may_have_stopped |= shell.errexit and len(self.commands) > 1

    def _chain(self, chain: list[Pipeline], place: _Place, shell: _Shell) -> None:
        rescues = [index for index, pipeline in enumerate(chain) if pipeline.joined_by == "||"]
        gives_up = bool(rescues) and _exits_with_failure(chain[rescues[-1]])
        reached = True
        for index, pipeline in enumerate(chain):
            last = index == len(chain) - 1
            here = replace(place, tested=place.tested or not last or pipeline.negated)
            if rescues and index < rescues[-1]:
                here = replace(here, decides=gives_up and place.heeded)
            if shell.errexit and not here.tested:
                here = replace(here, decides=here.decides or place.heeded)
            if not reached:
                needed = place.decides and not rescues
                here = replace(
                    here, always_runs=False, runs_on_success=place.runs_on_success and needed
                )
            if pipeline.joined_by == "||":
                here = here.optional()
            self._pipeline(pipeline, here.hidden() if pipeline.negated else here, shell)
            reached = reached and not last and _cannot_fail(pipeline)

    def _pipeline(self, pipeline: Pipeline, place: _Place, shell: _Shell) -> None:
        *feeding, last = pipeline.stages
        piped_in = None
        for stage in feeding:
            here = place if shell.pipefail else place.hidden()
            piped_in = self._stage(stage, replace(here, piped=True), replace(shell), piped_in)
        self._stage(last, place, replace(shell) if feeding else shell, piped_in)

    def _stage(self, stage: Stage, place: _Place, shell: _Shell, stdin: str | None) -> str | None:
        """Reads one stage. Returns its output, if that is a here-document passed on by `cat`."""
        node = stage.node
        simple = node is None or node.type == "command" or node.type in _NO_COMMAND
        words = _words(node) if node and simple else []
        for found in substitutions([*stage.redirects, *words]):
            # An assignment has the status of its substitution; a command has its own.
            assigns = node is not None and node.type == "variable_assignment"
            here = place.in_new_shell() if assigns else place.deeper().hidden()
            self._block(found.children, replace(here, piped=True), replace(shell))
        redirects, stray, document = _redirections(stage.redirects, shell.variables)
        stdin = stdin if document is None else document
        if node and node.type == "command":
            return self._command(words, stray, redirects, stdin, place, shell)
        if node and node.type == "test_command":
            self._add(Command((node.children[0].type, *source(node).split()[1:])), place, shell)
        elif node and node.type in _ASSIGNMENTS:
            _assign(node, place, shell)
        elif node and not simple:
            self._compound(node, place.deeper(), shell)
        if redirects:
            self._add(Command((), redirects=redirects), place, shell)
        return None

    def _compound(self, node: Node, place: _Place, shell: _Shell) -> None:
        if node.type == "subshell":
            self._block(node.children, place.in_new_shell(), replace(shell))
        elif node.type in ("if_statement", "elif_clause", "while_statement", "case_statement"):
            self._branches(node, place, shell)
        elif node.type == "function_definition":
            self._block(node.children, place.hidden().optional(), replace(shell))
        else:
            loops = node.type in _BRANCHING
            if loops and (variable := node.child_by_field_name("variable")):
                shell.variables.pop(source(variable), None)
            self._block(node.children, place.optional() if loops else place, shell)

    def _branches(self, node: Node, place: _Place, shell: _Shell) -> None:
        children = node.children
        opens = (i for i, child in enumerate(children) if child.type in ("then", "do_group", "in"))
        start = next(opens, 0)
        self._block(children[:start], replace(place, decides=False, tested=True), shell)
        clauses = [child for child in children[start:] if child.type.endswith(("_clause", "_item"))]
        body = [c for c in children[start:] if not c.type.endswith(("_clause", "_item"))]
        for branch in (body, *([clause] for clause in clauses)):
            self._block(branch, place.optional(), shell)

    def _command(
        self,
        words: list[Node],
        stray: list[str],
        redirects: tuple[Redirect, ...],
        stdin: str | None,
        place: _Place,
        shell: _Shell,
    ) -> str | None:
        given = [child for child in words if child.type != "variable_assignment"]
        if given and given[-1].type == "subshell":  # `time ( … )`
            self._compound(given.pop(), place, shell)
            given = []
        found = unwrap([word(child, shell.variables) for child in given] + stray)
        if found.wrappers:
            place = replace(place, wrappers=place.wrappers + found.wrappers)
        if found.directory:
            shell = replace(shell, directory=_joined(shell.directory, found.directory))
        code = inline_script(found.argv, stdin) if found.argv else None
        if code is None:
            self._add(Command(found.argv, redirects=redirects, stdin=stdin), place, shell)
            shell.obey(found.argv or [""])
            return stdin if found.argv == ("cat",) else None
        child = _Shell(shell.directory, variables=shell.variables)
        child.set_options(found.argv[1:])
        wrappers = (*place.wrappers, program_name(found.argv[0]))
        self.script(code, replace(place.in_new_shell(), wrappers=wrappers, tested=False), child)
        if redirects:
            self._add(Command((), redirects=redirects), place, shell)
        return None

    def _add(self, command: Command, place: _Place, shell: _Shell) -> None:
        stops = command.program == "exit" and place.heeded and command.arguments != ("0",)
        self.commands.append(
            replace(
                command,
                wrappers=place.wrappers,
                directory=shell.directory,
                failure_shows=place.decides or stops,
                always_runs=place.always_runs,
                runs_on_success=place.runs_on_success,
                background=place.background,
                piped=place.piped,
            )
        )


def _words(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.type.endswith("_redirect")]


def _redirections(
    nodes: list[Node], variables: dict[str, str]
) -> tuple[tuple[Redirect, ...], list[str], str | None]:
    """The redirections, the arguments that stand among them, and a here-document."""
    redirects, stray, document = [], [], None
    for node in nodes:
        if node.type == "heredoc_redirect":
            document = "".join(source(c) for c in node.children if c.type == "heredoc_body")
            stray += [word(child, variables) for child in node.children_by_field_name("argument")]
        elif node.type == "herestring_redirect":
            document = word(node.children[-1], variables)
        elif targets := [word(c, variables) for c in node.children_by_field_name("destination")]:
            operator = next((child.type for child in node.children if not child.is_named), ">")
            number = node.child_by_field_name("descriptor")
            digits = source(number)[:3] if number else ""
            redirects.append(
                Redirect(operator, targets[0], int(digits) if digits.isdecimal() else None)
            )
            stray += targets[1:]
    return tuple(redirects), stray, document


def _assign(node: Node, place: _Place, shell: _Shell) -> None:
    for assignment in [node] if node.type == "variable_assignment" else node.named_children:
        name, value = (assignment.child_by_field_name(part) for part in ("name", "value"))
        if name is None:
            continue
        text = word(value, shell.variables) if value and value.type != "array" else "$"
        plain = is_literal(text) and len(text) <= _LONGEST_VALUE and " " not in text
        if plain and place.runs_on_success and assignment.children[1].type == "=":
            shell.variables[source(name)] = text
        else:
            shell.variables.pop(source(name), None)


def _leading_words(stage: Stage) -> list[str]:
    node = stage.node
    if node and node.type == "compound_statement" and node.named_children:
        node = node.named_children[-1]
    if node is None or node.type != "command":
        return []
    return [word(child, {}) for child in node.named_children[:2]]


def _exits_with_failure(pipeline: Pipeline) -> bool:
    """Whether it passes on the failure that it catches, as in `make || exit 1`."""
    words = _leading_words(pipeline.stages[-1])
    return words[:1] == ["exit"] and words[1:] != ["0"]


def _cannot_fail(pipeline: Pipeline) -> bool:
    return _leading_words(pipeline.stages[-1])[:1] in (["cd"], ["echo"], ["true"])


def _joined(directory: str, path: str) -> str:
    if path.startswith(("~", "$")):
        return path
    return posixpath.normpath(posixpath.join(directory, path))
