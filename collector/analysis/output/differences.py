"""Shortens texts for showing, and marks the place where a copy departs from its original."""

from __future__ import annotations

from checkrein.collector.analysis.output.fidelity import once, shared_length
from checkrein.collector.analysis.output.status import shows_failure

_CONTEXT = 140  # characters on each side of a difference
_MARKED = 240  # and of the difference itself
_LOOKAHEAD = 200  # lines of the original, in which the copy may take it up again
_SEARCHED = 2**18  # characters of a difference, for a failure
_LONGEST_WORD = 40
_DISTINCTIVE = 8  # a shorter line turns up by chance


def excerpt(text: str, size: int = 600) -> str:
    text = text.strip()
    if len(text) <= size:
        return text
    return f"{text[: size // 2]}{_gap(len(text) - size)}{text[-size // 2 :]}"


@once
def marked(original: str, copy: str) -> tuple[str, str]:
    """Each text around their first difference, which stands between ⟦ and ⟧."""
    lines = original.splitlines(keepends=True)
    first, start, copy_start = 0, 0, 0
    for line in lines:
        if (found := copy.find(line.strip(), copy_start)) < 0:
            break
        first, start, copy_start = first + 1, start + len(line), found + len(line.strip())
    else:
        return excerpt(original), excerpt(copy)
    end, copy_end = start, len(copy)
    for number, line in enumerate(lines[first:]):
        distinctive = number < _LOOKAHEAD and len(line.strip()) >= _DISTINCTIVE
        if distinctive and (found := copy.find(line.strip(), copy_start)) >= 0:
            copy_end = found
            break
        end += len(line)
    ours, theirs = original[start:end].strip(), copy[copy_start:copy_end].strip()
    theirs = _unwrapped(theirs, ours)
    start, copy_start = original.index(ours, start), copy.index(theirs, copy_start)
    head = shared_start(ours, theirs)
    tail = shared_start(ours[head:][::-1], theirs[head:][::-1])
    return (
        _around(original, start + head, start + len(ours) - tail),
        _around(copy, copy_start + head, copy_start + len(theirs) - tail),
    )


def _unwrapped(theirs: str, ours: str) -> str:
    """The text without a wrapper or a line number around it."""
    if len(ours) < _DISTINCTIVE:
        return theirs
    theirs = theirs[max(0, theirs.find(ours[:_DISTINCTIVE], 0, _CONTEXT)) :]
    end = theirs.rfind(ours[-_LONGEST_WORD:], -_CONTEXT)
    return theirs[: end + _LONGEST_WORD] if end >= 0 else theirs


def shared_start(one: str, other: str) -> int:
    """The length of their common start, less a word that goes on differently."""
    shared = shared_length(one, other)
    ends = range(shared, max(-1, shared - _LONGEST_WORD), -1)
    return next((end for end in ends if end == 0 or not one[end - 1].isalnum()), shared)


def _around(text: str, start: int, end: int) -> str:
    before, after = text[:start], text[end:]
    if len(before) > _CONTEXT:
        before = _gap(len(before) - _CONTEXT) + before[-_CONTEXT:]
    if len(after) > _CONTEXT:
        after = after[:_CONTEXT] + _gap(len(after) - _CONTEXT)
    return f"{before}⟦{_with_its_failure(text[start:end])}⟧{after}".strip()


def _with_its_failure(text: str) -> str:
    """The text shortened, keeping the first line that shows a failure."""
    if len(text) <= _MARKED:
        return text
    line = next(filter(shows_failure, text[:_SEARCHED].splitlines()), "").strip()
    if line in (shown := excerpt(text, _MARKED)):
        return shown
    before, _, after = text.partition(line)
    pieces = (excerpt(before, _MARKED // 4), excerpt(line, _MARKED), excerpt(after, _MARKED // 4))
    return "\n".join(filter(None, pieces))


def _gap(size: int) -> str:
    return f"\n[… {size:,} characters …]\n"
