"""Bash's grammar as tree-sitter gives it, regrouped the way the shell runs it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_JOINS = {"&&", "||", "|", "|&"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_ESCAPE = re.compile(r"\\(?:\n|(.?))")
_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\])|\Z)')  # any other backslash stays


@dataclass(slots=True)
class Stage:
    """One command of a pipeline, simple or compound. A bare `> file` has no node."""

    node: Node | None
    redirects: list[Node] = field(default_factory=list)


@dataclass(slots=True)
class Pipeline:
    joined_by: str = ""  # the `&&` or `||` before it
    stages: list[Stage] = field(default_factory=list)
    negated: bool = False


def syntax_tree(script: str) -> Node:
    return Parser(_BASH).parse(script.encode(errors="replace")).root_node


def source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def pipelines(statement: Node) -> list[Pipeline]:
    """The pipelines of one `&&`/`||` list.

    The grammar reads `a && b 2>&1 | c` as `(a && b) 2>&1 | c`, and hangs whatever follows `<<EOF`
    under the here-document. So the tree is flattened and grouped afresh.
    """
    found = [Pipeline()]
    waiting = [statement]
    while waiting:
        node, current = waiting.pop(), found[-1]
        if node.type in ("list", "pipeline", "redirected_statement", "negated_command"):
            waiting += reversed(node.children)
        elif node.type in ("&&", "||"):
            found.append(Pipeline(node.type))
        elif node.type == "!":
            current.negated = True
        elif node.type in _REDIRECTS:
            if not current.stages:
                current.stages.append(Stage(None))
            current.stages[-1].redirects.append(node)
            if node.type == "heredoc_redirect":
                waiting += reversed(_after_heredoc_start(node))
        elif node.is_named and node.type != "comment":
            own = [child for child in node.children if child.type in _REDIRECTS]
            current.stages.append(Stage(node, own if node.type == "command" else []))
    return [pipeline for pipeline in found if pipeline.stages]


def _after_heredoc_start(heredoc: Node) -> list[Node]:
    right = heredoc.child_by_field_name("right")
    wanted = {"pipeline", *_JOINS, *_REDIRECTS}
    return [child for child in heredoc.children if child.type in wanted or child == right]


def substitutions(nodes: list[Node]) -> Iterator[Node]:
    """The outermost `$(…)` and `<(…)` in the words of a command."""
    waiting = nodes[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in _SUBSTITUTIONS:
            yield node
        elif node.type == "heredoc_redirect":
            waiting += [child for child in node.children if child.type == "heredoc_body"]
        elif node.child_count:
            waiting += reversed(node.children)


def word(node: Node, variables: Mapping[str, str]) -> str:
    """A word without its quoting. Expansions stay as written, except for known variables."""
    text = source(node)
    match node.type:
        case "word":
            return _unescaped(text, _ESCAPE)
        case "concatenation" | "command_name":
            return "".join([word(part, variables) for part in node.children])
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return text[2:-1].replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'")
        case "string":
            return _double_quoted(node, variables)
        case "simple_expansion" | "expansion":
            return variables.get(text.strip("${}"), text)
    return text


def _double_quoted(node: Node, variables: Mapping[str, str]) -> str:
    # Line breaks belong to no child, so the text between expansions is cut from the whole.
    raw, pieces, start = node.text or b"", [], 1
    for child in node.children:
        if child.type in ("simple_expansion", "expansion"):
            written = source(child)
            if (name := written.strip().strip("${}")) in variables:
                before = raw[start : child.end_byte - node.start_byte].decode(errors="replace")
                pieces += [_unescaped(before.removesuffix(written.strip()), _QUOTED_ESCAPE)]
                pieces += [variables[name]]
                start = child.end_byte - node.start_byte
    return "".join([*pieces, _unescaped(raw[start:-1].decode(errors="replace"), _QUOTED_ESCAPE)])


def _unescaped(text: str, escape: re.Pattern[str]) -> str:
    return escape.sub(r"\1", text) if "\\" in text else text
