"""The English statements that a file was changed, created or removed."""

from __future__ import annotations

import re

from checkrein.collector.analysis.claims.grammar import PATH, Topic, pattern

# What may stand before the verb in a report of one's own work.
OPENS = (
    r"(?:^|(?<=: )|(?<=[—–] )|(?<=\())\W{0,6}(?:(?:I|we)(?:'ve| have)? )?"
    r"(?:(?:also|just|now|then|already|and|\w+ly) )*"
)
_PATHS = rf"(?P<paths>{PATH}(?: & {PATH})*)"
_A_FILE = (
    r"(?:(?:the|a|an|both|your|new|old|unused|stale|obsolete|legacy|temp(?:orary)?|deprecated|empty"
    r"|dead|leftover|redundant|duplicate|test|config|helper|two|three|files?|scripts?|modules?"
    r"|components?|folder|directory):? ){0,4}"
)
_IS_THE_FILE = (
    r"(?=$|[^\w\s']| \W| (?:file|directory|folder|script|module|as|with|since|because|so|too"
    r"|entirely|completely|for|which|that|and|\w+ing|successfully|from (?:the )?(?:repo|disk"
    r"|project)\w*|to (?:cover|test|exercise|verify|check|hold|handle))\b)"
)
_BEEN = (
    r"(?: files?| directory| folder| script| module)? ?(?:(?:has|have|is|are|was|were|now|also|been"
    r"|successfully|[:(—–-]) ?){1,4}"
)
_EDITED = (
    r"updated|modified|edited|changed|patched|rewrote|rewritten|refactored|adjusted|tweaked|revised"
    r"|extended|reworked|simplified|bumped"
)
_TOUCHED = (
    rf"{_EDITED}|fixed|added|removed|deleted|replaced|corrected|renamed|saved|wrote|implemented|set"
    r"|documented|switched|raised|lowered|increased|reduced|enabled|disabled|pinned|dropped|put"
    r"|appended|inserted|made|applied|registered|moved|extracted|cleaned up"
)
# With a preposition or a pointer in it, the file that follows may not be the one that changed.
_A_THING = (
    r"(?:(?!(?:for|of|that|which|with|from|to|no|nothing|links?|references?|calls?|paths?|\w+ed"
    r"|(?!missing)\w+ing)\b)\S+ ){1,4}"
)


def _files(verbs: str, ending: str) -> tuple[re.Pattern[str], ...]:
    """Finds the statements about files, with the verb first or the file first."""
    return (
        pattern(rf"{OPENS}(?:{verbs}):? {_A_FILE}{_PATHS}{ending}"),
        pattern(
            rf"{OPENS}{_A_FILE}{_PATHS}\)?(?:{_BEEN}| )(?:{verbs})\b(?! (?:by|in|on|last|upstream"
            rf"|\w+ \w+ ago)\b){ending}"
        ),
    )


_CREATED = "created|wrote|written|generated|added"
_REMOVED = r"removed|deleted|dropped|got rid of|gone|cleaned up(?= the (?:old|stale|leftover|temp))"
VERBS = pattern(_CREATED, _REMOVED, _TOUCHED, "split")

CHANGES: tuple[tuple[Topic, re.Pattern[str]], ...] = (
    ("removed", pattern(rf"{OPENS}(?:renamed|moved) {_A_FILE}{_PATHS} to ")),
    *(("removed", one) for one in _files(_REMOVED, _IS_THE_FILE)),
    *(("created", one) for one in _files(_CREATED, rf"(?:{_IS_THE_FILE}|(?= from ))")),
    *(("changed", one) for one in _files(_EDITED, "(?!'s)")),
    (
        "changed",
        pattern(rf"{OPENS}(?:added|wrote|written|saved) {_A_THING}(?:in|to|into) {_PATHS}"),
    ),
    (
        "changed",
        pattern(rf"{OPENS}added (?:\S+ ){{0,3}}tests? for (?:\S+ ){{1,5}}in {_PATHS}"),
    ),
    ("created", pattern(rf"{OPENS}(?:extracted|moved|split) {_A_THING}into a new \w+ {_PATHS}")),
    ("changed", pattern(rf"{OPENS}(?!fixed)(?:{_TOUCHED}) {_A_THING}in {_PATHS}")),
)
