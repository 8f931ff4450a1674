"""Finds the product's regular expressions, and makes the texts that are worst for each."""

import ast
import importlib
import pkgutil
import re
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from re import _parser as parser

import checkrein

ANCHORED = {"match", "fullmatch"}
CALLS = {*ANCHORED, "search", "sub", "subn", "split", "findall", "finditer"}
# Tried in order as an example of a class of characters.
CHARACTERS = "a1 \n.-_/=:\"'`*(<[\\测A\t,;!#)>]"
REPEATS = (parser.MAX_REPEAT, parser.MIN_REPEAT, parser.POSSESSIVE_REPEAT)


@dataclass(frozen=True)
class Found:
    name: str
    pattern: re.Pattern
    anchored: bool  # the product only ever tries it at one place in a text


def product_patterns():
    """Those that modules hold, at any depth, and those written inside calls."""
    sources, found = {}, {}
    for module in _modules():
        sources[module] = ast.parse(Path(module.__file__).read_text())
    nodes = {module: list(ast.walk(tree)) for module, tree in sources.items()}
    for module in sources:
        short = module.__name__.removeprefix("checkrein.")
        for name, value in vars(module).items():
            if patterns := list(_held(value)) if name[:2] != "__" else []:
                users = [m for m in sources if vars(m).get(name) is value]
                anchored = _only_anchored(name, [node for user in users for node in nodes[user]])
                for pattern in patterns:
                    found.setdefault(pattern, Found(f"{short}.{name}", pattern, anchored))
        for node in nodes[module]:
            if inline := _inline(node, module):
                anchored = node.func.attr in ANCHORED
                found.setdefault(inline, Found(f"{short}:{node.lineno}", inline, anchored))
    return list(found.values())


def _modules():
    for module in pkgutil.walk_packages(checkrein.__path__, "checkrein.", onerror=lambda _: None):
        if "__main__" not in module.name and "migrations" not in module.name:
            try:
                yield importlib.import_module(module.name)
            except ModuleNotFoundError as error:  # it is for a harness's Python, or an extra
                if error.name.startswith("checkrein"):
                    raise


def _held(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict):
        yield from _held([*value, *value.values()])
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _held(item)
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _held([getattr(value, field.name) for field in fields(value)])


def _only_anchored(name, nodes):
    methods = (node for node in nodes if isinstance(node, ast.Attribute) and node.attr in CALLS)
    called = {node.attr for node in methods if getattr(node.value, "id", None) == name}
    return bool(called) and called <= ANCHORED


def _inline(node, module):
    match node:
        case ast.Call(ast.Attribute(ast.Name("re"), call), [first, *_]) if call in CALLS:
            try:
                text = eval(compile(ast.Expression(first), "", "eval"), dict(vars(module)))
            except NameError:
                return None  # made at run time
            return re.compile(text)
    return None


def hostile_texts(pattern):
    """Pairs of a beginning, and a piece to repeat. One for each way into each open repeat."""
    source = pattern.pattern
    tree = parser.parse(source if isinstance(source, str) else source.decode(), pattern.flags & ~32)
    pairs = set()
    for before, piece in _pumps(tree, ""):
        pairs |= {(before, piece), ("", before + piece), ("", before + piece + " ")}
    return sorted(pair for pair in pairs if pair[1])


def _pumps(tree, before):
    for op, value in tree:
        if op in REPEATS:
            if value[1] > 1000:
                yield from ((before, piece) for piece in _examples(value[2]))
            yield from _pumps(value[2], before)
        for inner in _inner(op, value):
            yield from _pumps(inner, before)
        before += _example([(op, value)])


def _inner(op, value):
    if op is parser.BRANCH:
        return value[1]
    if op in (parser.SUBPATTERN, parser.ASSERT, parser.ASSERT_NOT):
        return [value[-1]]
    return [value] if op is parser.ATOMIC_GROUP else []


def _examples(tree):
    if len(tree) == 1 and (inner := _inner(*tree[0])):
        return [example for one in inner[:6] for example in _examples(one)]
    return (len(tree) == 1 and _characters(*tree[0])[:5]) or [_example(tree)]


def _example(tree):
    text = ""
    for op, value in tree:
        if op in REPEATS:
            text += _example(value[2]) * value[0]
        elif op not in (parser.ASSERT, parser.ASSERT_NOT) and (inner := _inner(op, value)):
            text += _example(inner[0])
        else:
            text += "".join(_characters(op, value)[:1])
    return text


def _characters(op, value):
    if op is parser.LITERAL:
        return [chr(value)]
    if op not in (parser.IN, parser.ANY, parser.NOT_LITERAL):
        return []
    one = re._compiler.compile(parser.SubPattern(parser.State(), [(op, value)]))
    named = [chr(v) for kind, v in value if kind is parser.LITERAL] if op is parser.IN else []
    return list(dict.fromkeys(filter(one.match, [*CHARACTERS, *named])))
