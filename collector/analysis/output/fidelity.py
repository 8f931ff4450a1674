"""Whether one text is a faithful copy of another, and what it says was left out."""

from __future__ import annotations

import html
import json
import re
from bisect import bisect_left
from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

from checkrein.collector.analysis.prefilter import Prefilter
from checkrein.semconv.json_size import is_too_dense

_Texts = TypeVarTuple("_Texts")
_R = TypeVar("_R")
_LONG = 2**16  # characters
_MOST_LONG, _MOST_SHORT = 64, 1024  # remembered results of each comparison
_WORD = re.compile(r"[^\W\u3400-\u9fff]+|-(?<!\w-)(?=\d)|[\u3400-\u9fff]")
_OPERATION = re.compile(
    r"(?<!\w)(\w++)[)\]]{0,9} ?([-+*/%<>=!&|^]{1,3}+) ?(?=[(\[]{0,9}(\w{1,40}))"
)
_LINE_NUMBER = re.compile(r"\n {0,8}\d{1,9}[\t→]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrtbf\\])")
_PLAIN_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " ", "\\": "\\"}
_CUT_NOTICE = re.compile(  # in lower case, which is several times as quick as to ignore case
    r"truncat|omitted|elided|\bsnip|too (?:large|long|big)|\bcut (?:off|short|at|to)|\[cut\b"
    r"|\b(?:was|were|been) (?:cut|shortened|clipped|trimmed)|showing (?:only )?(?:the )?"
    r"(?:first|last|lines|\d)|\b(?:more|remaining|further) (?:lines|char|bytes|results|tokens)"
    r"|(?:lines|characters|chars|bytes) (?:hidden|skipped|removed|not shown|dropped|cut)"
    r"|(?:full|complete|whole) (?:output|result)|(?:saved|written) to|截断|省略"
    r"|(?:stored|available) (?:in|at)|offloaded|\b(?:capped|limited) (?:at|to)"
    r"|exceed(?:s|ed) (?:the )?(?:max|limit|\d)|(?:\band |\+)\d{1,9} (?:more|lines)"
    r"|content (?:cleared|pruned)|use offset|\[(?:\.{3}|…)\]"
)
_MAY_BE_A_NOTICE = Prefilter(_CUT_NOTICE)
_TRAILS_OFF = re.compile(r"(?:\.{3}|…)\s{0,9}\Z")
_MASKS = ("redacted", "masked", "***", "<secret", "[hidden]")
_MASK = re.compile("|".join(map(re.escape, _MASKS)), re.IGNORECASE)
_SAMPLED = 8  # lines of a text, and words of each
_ANCHOR = 24  # characters, by which the start or the end of a text is found in its copy
_TAG = re.compile(r"</?\w{1,30}>")
# What any result may be wrapped in: `Output:`, `Wall time: 0.2 s`, `Exit code 0`, `(no output)`.
_FIELD = re.compile(
    r"\w{1,12}:|[\w ]{1,24}: (?:[0-9a-f]{6,40}|[\d.]{1,12}(?: ?m?s(?:econds)?)?)"
    r"|\W?[\w ]{0,24}(?:code|status):? -?\d{1,4}\W{0,2}"
    r"|\W?[\w ]{0,30}\b(?:no|empty) (?:output|content)\W{0,2}",
    re.IGNORECASE,
)
# Python and JSON spell these differently.
_SPELLINGS = {"True": "true", "False": "false", "None": "null"}
_SPELT = set(_SPELLINGS.values())
# What a framework's record of a result holds besides the result itself.
_ENVELOPE = {"type", "tool_call_id", "tool_use_id", "mimeType", "annotations", "_meta"}
_MESSAGE_ENVELOPE = {"id", "name", "role", "status", "artifact", "additional_kwargs"}
_MEDIA = ("image", "input_image", "image_url", "audio", "blob", "document")
_QUOTED_PAYLOAD = re.compile(r"""\b(?:content|text|output)(?:=|': )['"]""")
_AMOUNT = r"(?<![\d,.])(\d[\d,]{0,14}) (?:more )?(char|byte|line)[a-z]{0,6}"
_STATED_CUT = re.compile(
    rf"{_AMOUNT} (?:\w{{1,5}} )?(?:truncated|omitted|elided|cut|hidden|skipped|removed)"
    rf"|(?:truncated|omitted|elided|skipped):? {_AMOUNT}"
)


def once(compare: Callable[[*_Texts], _R]) -> Callable[[*_Texts], _R]:
    """Remembers what it found of texts, by their hashes, so that they need not be kept.

    Long texts have their own memory, or the many short ones would push them out.
    """
    of_short: OrderedDict[tuple[int, ...], _R] = OrderedDict()
    of_long: OrderedDict[tuple[int, ...], _R] = OrderedDict()

    @wraps(compare)
    def remembering(*texts: *_Texts) -> _R:
        is_long = sum(map(len, map(str, texts))) >= _LONG
        found, most = (of_long, _MOST_LONG) if is_long else (of_short, _MOST_SHORT)
        if (known := found.get(key := tuple(map(hash, texts)))) is not None:
            return known
        result = compare(*texts)
        if not isinstance(result, str) or (is_long and len(result) < _LONG):
            found[key] = result
            if len(found) > most:
                found.popitem(last=False)
        return result

    return remembering


def words(text: str) -> list[str]:
    """The text's words, without colours or what a carriage return overwrote."""
    text = _COLOUR.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    found = _WORD.findall(text)
    return list(map(_SPELLINGS.get, found, found))


def holds(copy: str, original: str) -> bool:
    """Whether the copy has every word of the original, in order. JSON may be written anew.

    So wrappers, line numbers, escaping and changes of white space or punctuation do not count.
    One operator in another's place does.
    """
    as_it_is = copy.endswith(original) or original.strip() in copy  # the first is far quicker
    return as_it_is or _holds_in_another_form(copy, original)


@once
def _holds_in_another_form(copy: str, original: str) -> bool:
    if original.strip() in _LINE_NUMBER.sub("\n", f"\n{copy}"):  # as for most files that are read
        return True
    return _holds_words(copy, original) and not _swaps_an_operator(copy, original)


def _swaps_an_operator(copy: str, original: str) -> bool:
    """Whether the copy has another operator between the same two words.

    One that is only missing may have been escaped.
    """
    given, own = (Counter(_OPERATION.findall(unescape(text))) for text in (copy, original))
    lost = {(left, right) for left, _, right in own - given}
    return any((left, right) in lost for left, _, right in given - own)


def _holds_words(copy: str, original: str) -> bool:
    readings = dict.fromkeys((copy, unescape(copy), html.unescape(copy)))
    if likely := [one for one in readings if _may_hold(one, original)]:
        wanted = [word for word in words(original) if word != "null"]
        if any(_in_order(wanted, words(one)) for one in likely):
            return True
    if is_too_dense(original):  # it cannot be read, so nothing is known to be missing
        return True
    values = _json_words(original)
    given = (Counter(map(str.lower, words(one))) for one in readings)
    return values is not None and any(values <= one for one in given)


def _may_hold(copy: str, original: str) -> bool:
    """A look for the words of a few lines, which spares most other texts being cut up."""
    lines, text = original.split("\n"), _COLOUR.sub("", copy)
    sample = (line for line in lines[:: len(lines) // _SAMPLED + 1] if len(line) < _LONG)
    firsts = (word for line in sample for word in words(line)[:_SAMPLED])
    return all(word in text for word in firsts if word not in _SPELT)


@once
def is_payload_of(copy: str, record: str) -> bool:
    """Whether the record is how Python prints an object, and the copy is all its content."""
    quoted = repr(copy)
    found = _QUOTED_PAYLOAD.search(record) if quoted in record else None
    return found is not None and record.startswith(quoted, found.end() - 1)


@once
def is_masked(text: str) -> bool:
    lower = text.lower()
    return any(mask in lower for mask in _MASKS)


@once
def masks_more(copy: str, original: str) -> bool:
    return len(_MASK.findall(copy)) > len(_MASK.findall(original))


def without_masks(text: str) -> str:
    return _MASK.sub(" ", text)


@once
def is_shortened(copy: str, original: str) -> bool:
    """Whether the copy is mostly the original's start or end, and lacks much of the rest."""
    kept, whole = words(unescape(copy)), words(original)
    if not 3 <= len(kept) < len(whole):
        return False
    sample = max(2, min(8, len(kept) // 2))
    text = " ".join(kept)
    return any(" ".join(end) in text for end in (whole[:sample], whole[-sample:]))


@once
def share_kept(copy: str, original: str) -> float:
    """How much of the original's words is in lines that the copy has whole, from 0 to 1."""
    given = set(map(str.strip, copy.splitlines()))
    sizes = [(line.strip(), len(words(line))) for line in original.splitlines()]
    return sum(size for line, size in sizes if line in given) / (sum(n for _, n in sizes) or 1)


def unescape(text: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return _PLAIN_ESCAPES.get(found[1]) or chr(int(found[1][1:], 16))

    return _ESCAPE.sub(plain, text)


@once
def added_to(copy: str, original: str) -> str:
    """The lines of the copy that are not the original's: what a harness put around a result."""
    if not original.strip():
        return copy
    if original.strip() in copy:
        return copy.replace(original.strip(), "\n", 1)
    own = set(map(str.strip, original.splitlines()))
    # A cut may fall inside a line, so what is left of each end goes first.
    rest = _without_start(copy, original.strip())
    rest = _without_start(rest[::-1], original.strip()[::-1])[::-1]
    return "\n".join(line for line in unescape(rest).splitlines() if line.strip() not in own)


def _without_start(copy: str, original: str) -> str:
    before, anchor, after = copy.partition(original[:_ANCHOR])
    after = anchor + after
    return f"{before}\n{after[shared_length(after, original) :]}"


def shared_length(one: str, other: str) -> int:
    """The length of the start that they have in common."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: not one.startswith(other[:length]))


def remarks(added: str, original: str) -> set[str]:
    """The words of those lines that may say anything: not the original's, nor a wrapper's."""
    lines = (_TAG.sub(" ", line).strip() for line in added.splitlines())
    said = words("\n".join(line for line in lines if not _FIELD.fullmatch(line)))
    found = {word for word in said if word.isalpha() and (len(word) > 1 or not word.isascii())}
    return found and found - set(words(original))


@once
def admits_cut(text: str) -> bool:
    notice = _MAY_BE_A_NOTICE.may_match(lower := text.lower()) and _CUT_NOTICE.search(lower)
    return bool(notice or _TRAILS_OFF.search(text[-12:]))


def stated_cut(text: str) -> dict[str, int]:
    """How many `char`s, `byte`s and `line`s the text says were left out."""
    stated: dict[str, int] = {}
    lines = (s for s in text.lower().split("\n") if " char" in s or " byte" in s or " line" in s)
    for found in _STATED_CUT.finditer("\n".join(lines)):
        unit = found[2] or found[4]
        stated[unit] = stated.get(unit, 0) + int((found[1] or found[3]).replace(",", ""))
    return stated


def _in_order(wanted: list[str], available: list[str]) -> bool:
    remaining = iter(available)
    return all(word in remaining for word in wanted)


def _payload(members: dict[str, object]) -> list[object]:
    if members.get("type") in _MEDIA:
        return []
    is_message = "tool_call_id" in members or "tool_use_id" in members
    around = _ENVELOPE | _MESSAGE_ENVELOPE if is_message else _ENVELOPE
    return [value for key, value in members.items() if key not in around]


def _json_words(text: str) -> Counter[str] | None:
    """The words of a JSON document's values. A harness may well drop or rename its keys."""
    try:
        waiting = [json.loads(text)]
    except (ValueError, RecursionError):
        return None
    found: Counter[str] = Counter()
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += _payload(value)
        elif isinstance(value, list):
            waiting += value
        elif value is not None and not isinstance(value, bool):
            whole_number = isinstance(value, float) and value.is_integer()
            found.update(words(str(int(value) if whole_number else value).lower()))
    return found
