"""Instructions files in a request, known by the frames that harnesses put around them."""

from __future__ import annotations

import re
from functools import lru_cache

_FOLDERS = r"(?:[A-Za-z]:)?(?:[\w.~/\\-][^\n\"<>():]{0,300}[/\\]|/)?"
_FILE = rf"{_FOLDERS}(?:AGENTS|CLAUDE|GEMINI)(?:\.local|\.override)?\.md"
# Nobody types these, so they count in a user's message too.
_FRAMES = (
    r"# (AGENTS\.md) instructions(?: for [^\n]{1,300})?\n\n?<INSTRUCTIONS>",
    r"Contents of ([^\n()]{1,300}) \((?:project|user's private)[\w ]{0,20} instructions.{0,80}\):",
    r'<project_instructions path="([^\n"]{1,300})">',
    r"--- Context from: ([^\n]{1,300}) ---",
)
_HEADINGS = (
    rf"(?:#{{1,3}} )?(?:Project i|I)nstructions from:? ({_FILE}):?",
    rf"(?:#{{1,3}} )?Contents of ({_FILE}):",
    rf"#{{1,3}} ({_FILE})",
)
_FRAMED = re.compile(rf"^(?:{'|'.join(_FRAMES)})$", re.MULTILINE)
_FRAMED_OR_HEADED = re.compile(rf"^(?:{'|'.join(_FRAMES + _HEADINGS)})$", re.MULTILINE)
_END = re.compile(
    r"</(?:INSTRUCTIONS|project_instructions|system-reminder)>|\n--- End of Context from"
    r"|\nContents of [^\n]{1,400}:\n|\nInstructions no longer present: "
)
_GONE = re.compile(r"^Instructions no longer present: (.{1,2000})$", re.MULTILINE)
_REPLACES = re.compile(r"\AThese AGENTS\.md instructions replace .{0,100}")
_WITHDRAWN = "AGENTS.md instructions no longer apply"


def files_in(text: str, *, from_system: bool) -> tuple[tuple[str, str], ...]:
    """Each path with its text, which is empty if the harness says that the file has gone."""
    if ".md" not in text or not (from_system or text.startswith(("<", "# AGENTS.md", "--- "))):
        return ()
    # A reminder's heading is of a file for one folder, which need not stay.
    return _files_in(text, from_system and not text.startswith("<system-reminder>"))


@lru_cache(maxsize=32)
def _files_in(text: str, from_system: bool) -> tuple[tuple[str, str], ...]:
    openings: list[re.Match[str]] = []
    for one in (_FRAMED_OR_HEADED if from_system else _FRAMED).finditer(text):
        # A file may have its own name for a title.
        if not (openings and one[0].startswith("#") and _is_title(one, openings[-1])):
            openings.append(one)
    found = []
    stops = [*(one.start() for one in openings[1:]), len(text)]
    for opening, stop in zip(openings, stops, strict=False):
        end = _END.search(text, opening.end(), stop)
        body = _REPLACES.sub("", text[opening.end() : end.start() if end else stop].strip())
        path = opening[opening.lastindex or 0]
        found.append((path, "" if _WITHDRAWN in body[:100] else body.strip()))
    found += [(path, "") for listed in _GONE.findall(text) for path in listed.split(", ")]
    return tuple(found)


def _is_title(heading: re.Match[str], opening: re.Match[str]) -> bool:
    between = heading.string[opening.end() : heading.start()]
    return "/" not in heading[0] and "\n" not in heading[0] and not between.strip()
