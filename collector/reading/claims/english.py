"""How claims are made in English."""

from __future__ import annotations

import re

from checkrein.collector.reading.claims.grammar import PATH, TOOLS, Grammar, Topic, pattern

_NOUNS: dict[Topic, str] = {
    "types": rf"{TOOLS['types']}|types|typescript|typing",
    "lint": rf"(?:{TOOLS['lint']})(?: checks?| step| run)?|static analysis|style checks?",
    "format": rf"{TOOLS['format']}|format(?:ting)? checks?|formatting",
    "tests": rf"{TOOLS['tests']}|test (?:suites?|cases?|runs?|results?|files?)|tests?|suites?|specs?|(?:(?<=all \d )|(?<=all \d\d ))examples",
    "build": r"builds?(?: step)?|compilation|compile",
    "checks": rf"(?:{TOOLS['checks']})(?: checks| pipeline| hooks)?|checks|quality gates|(?:ci|check|verify)\.sh",
}
_CHECK = rf"(?<![\w/.-])(?:{'|'.join(_NOUNS.values())})(?![\w/-]|\.\w)"
_LIST_JOINT = pattern(rf"({_CHECK})(?:,? and|,| \+| ?/) ?(?=(?:the |all )?(?:[\w-]+ )?{_CHECK})")

_AFTER = (
    r"(?P<after> (?:in|for|under|from|of|on|covering|around)(?: (?!that|which|to\b|not\b)[\w./:-]+){1,4}?"
    r"| (?:that )?(?:I|we|you) (?:just )?(?:added|wrote|touched|changed|ran|mentioned)| that (?:was|were) failing)?"
)
_LINK = (
    r"(?: ?\([^()]{0,60}\))?(?:,(?= which))?(?: ?(?::|[—–→=]|-+>?|✓)| (?:is|are|was|has|have|been|now|all|both|still"
    r"|also|each|again|finally|fully|currently|do|does|did|indeed|definitely|continues? to|remains?|stays?"
    r"|runs?|ran|and|which|c[ao]mes? back|went|back to|reports?|reported|shows?|finds?|found|returns?|returned"
    r"|status|results?|\d+(?: ?/ ?\d+| of \d+)?(?: tests)?)\b|'s){0,7}"
)
_NO_PROBLEMS = r"(?:no|zero|0|without(?: any)?) (?:errors?|failures?|issues?|problems?|violations?|complaints|offenses|warnings)"
_WELL = rf"(?:successfully|cleanly|clean|fine|ok|(?:with )?{_NO_PROBLEMS})"
_PASS = (
    r"pass(?:es|ed|ing)?|green|succe(?:eds?|eded|eding|ssful|ss)|(?<!tests are )clean(?:ly)?|(?<!is )(?<!are )ok|happy"
    r"|(?<=all )good|(?<=build is )(?:fixed|working)|checks? out|no longer fails?"
    rf"|(?:(?:completes?|completed|finish(?:es|ed)) |(?<=run )|(?<=ran )|(?<=runs )){_WELL}|{_NO_PROBLEMS}"
    r"|exit(?:s|ed)? (?:with )?(?:code |status )?0|went through"
)
# Anything else after the verb is its object: "the test passes a mock".
_END = (
    r"(?=\s*(?:$|[^\w\s'/-]|-+ |\d)| (?:now|again|too|locally|here|cleanly|successfully|fine|with|without"
    r"|on|in (?!an? )|after|for|across|under|against|as (?:well|expected|before)|and|this time|found"
    r"|including|reliably|consistently|every time|at |since|thanks|using|via|unchanged|by |end.to.end|just fine|both|all the way)\b)"
)
_JOB_NAMES = {
    **dict.fromkeys(("job", "command", "script", "process", "pipeline", "batch"), ""),
    "migration": "migrat|alembic|flyway|liquibase",
    "migrated": "migrat|alembic|flyway",
    "deploy": "deploy|apply|helm|rollout",
    "rollout": "deploy|apply|helm|rollout",
    "export": "export|dump",
    "backup": "backup|dump",
    "backed": "backup|dump",
    "dump": "dump",
    "install": r"install|\bci\b|\badd\b|sync",
    "upload": r"upload|scp|s3|rsync",
    "download": "download|curl|wget",
    "training": "train",
    "reindex": "index",
    "indexing": "index",
    **{name: name for name in ("import", "sync", "seed", "backfill", "restore", "benchmark")},
    **{
        name: name
        for name in ("publish", "push", "commit", "release", "etl", "transfer", "load", "upgrade")
    },
    "processing": "process",
    "generat": "generat|report",
    "conversion": "convert",
    "cop": "scp|rsync|copy",
}
_JOB = (
    r"(?:job|command|script|process|pipeline|batch|migration|deploy(?:ment)?|rollout|export|import"
    r"|backup|dump|install(?:ation)?|upload|download|training|reindex(?:ing)?|indexing|sync|seed(?:ing)?"
    r"|backfill|restore|benchmark|push|release|etl|transfer|load|processing|generation|conversion|copy|upgrade)s?(?: job| script| run| command| task)?|[\w/.-]+\.(?:sh|py)"
)
_JOB_VERB = r"deployed|exported|imported|migrated|installed|uploaded|downloaded|published|pushed|synced|seeded|backed up|backfilled|copied|generated|committed"
_OPENS = r"(?:^|(?<=: ))\W*(?:(?:I|we)(?:'ve| have)? )?(?:(?:also|just|now|then|successfully|already|went ahead and) )*"
_PATHS = rf"(?P<paths>{PATH}(?: & {PATH})*)"
_PATH_JOINT = pattern(
    rf"({PATH})(?:,? and|,) (?={PATH}(?:\W|$)(?!is |was |now |has |still |are |remains|stays))"
)
_A_FILE = r"(?:(?:the|a|an|both|new|old|unused|stale|obsolete|legacy|temporary|deprecated|empty|leftover|test|config|file|files|script|module|folder|directory):? ){0,4}"
_IS_THE_FILE = r"(?=$|[^\w\s']| \W| (?:file|directory|folder|script|module|as|with|since|because|so|too|entirely|completely|for|which|and|containing|successfully|from (?:the )?(?:repo|disk|project)\w*)\b)"
_BEEN = r"(?: files?)? (?:(?:has|have) (?:now |also )?been|was|were|(?:is|are) now|[:—–-]) (?:successfully )?"
_EDITED = r"updated|modified|edited|changed|patched|rewrote|rewritten|refactored"

_LEAD = frozenset(
    [
        "the",
        "all",
        "both",
        "every",
        "each",
        "our",
        "your",
        "my",
        "its",
        "and",
        "now",
        "also",
        "yes",
        "so",
        "then",
        "that",
        "plus",
        "a",
        "an",
        "confirmed",
        "verified",
        "finally",
        "currently",
        "locally",
        "still",
        "got",
        "again",
        "result",
        "results",
        "indeed",
        "overall",
        "done",
    ]
)
_GENERAL = frozenset(
    [
        "full",
        "entire",
        "whole",
        "complete",
        "existing",
        "project",
        "project's",
        "repo",
        "automated",
        "test",
        "production",
        "prod",
        "final",
        "local",
        "last",
        "latest",
        "of",
        "single",
        "npm",
        "cargo",
        "go",
        "make",
        "yarn",
        "pnpm",
        "gradle",
        "maven",
        "two",
        "three",
        "four",
        "five",
        "strict",
        "regression",
        "typescript",
        "code",
        "app",
    ]
)
_ENDS_PHRASE = pattern(
    r"^(?:\w+ed|ran|run|re-?ran|wrote|made|rewrote|kept|get|getting|in|to|for|on|from|about|after|with|i|we|you)$"
)
_DESCRIBES = pattern(
    r"^(?:related|affected|targeted|added|updated|changed|modified|focused|selected|failed)$"
)
# All that may stand before a subject. Anything else makes it part of some other statement.
_INTRODUCES = pattern(
    r"(?:(?:i|we|i've|we've|i have|i can|which|this|that)? ?(?:confirm\w*|verified|checked|made(?: sure)?|(?:re-?)?r[au]n|running)?"
    r"|(?:after|with(?!.*\b(?:old|original|previous)\b)|following|since|as of|on (?:the )?(?:re-?run|retry|second|this)|in the end|at this point|this time)\b.*"
    r"|.* (?:so|now))$"
)


def _prepare(sentence: str) -> str:
    return _PATH_JOINT.sub(r"\1 & ", _LIST_JOINT.sub(r"\1 & ", sentence))


def _modifiers(before: str) -> list[str] | None:
    phrase = re.split(r": |[(—–→✓]| - ", before.lower())[-1]
    words = re.findall(r"[\w./:'-]+", phrase)
    found: list[str] = []
    while words and words[-1] not in _LEAD:
        word = words[-1]
        if _ENDS_PHRASE.match(word) and word not in _GENERAL and not _DESCRIBES.match(word):
            break
        found.append(words.pop())
    while words and (words[-1] in _LEAD or words[-1] == "of"):
        words.pop()
    is_object = (
        bool(found)
        and bool(_DESCRIBES.match(found[-1]))
        and not re.search(r"\b(?:the|all)\b", phrase)
    )
    if is_object or not _INTRODUCES.match(" ".join(words)):
        return None
    if words[-1:] in (["after"], ["with"]):
        return []  # "after the fix tests pass"
    return [word for word in reversed(found) if word not in _GENERAL and word[0].isalpha()]


ENGLISH = Grammar(
    nouns={
        topic: pattern(rf"(?<![\w/.-])(?:{nouns})(?![\w/-]|\.\w)")
        for topic, nouns in _NOUNS.items()
    },
    prepare=_prepare,
    part_break=pattern(r";|,? \b(?:(?<!all )but|however|although|though|whereas)\b,?"),
    clause_break=pattern(
        r",(?!\d| which (?:now |all )?pass)(?: and| so(?! that))? ",
        r" (?:and|while|so now) (?!(?:all )?pass|succe|are |is )",
        r"(?<!criteria)(?<!goal)(?<!expected) [—–] (?=(?:the|all|I|it|they|every\w*|tests?) )(?!all pass|all green)",
    ),
    question=pattern(r"\?\W*$"),
    heading=pattern(
        r"\b(?:next steps?|to.?do|plan|criteria|definition of done|goals?|expected|requirements|remaining|follow.?ups?"
        r"|before|baseline|previous\w*|initial\w*|originally|should|will|would|'ll|needs? to|if|once|ensure|make sure"
        r"|to (?:verify|confirm|check|test|finish)|how to|please|template|example|suggested|proposed|draft|recommend\w*"
        r"|checklist from|says?|said|reads|message|task was|asked|claim\w*|not (?:yet )?\w+|unverified|pending|when)\b"
    ),
    frame=pattern(
        r"^\W*(?:if|once|when|whenever|unless|until|assuming|provided|as long as|as soon as|in case|suppose|before"
        r"|previously|originally|initially|earlier|yesterday|at first|at the start|on (?:main|master)|without"
        r"|last (?:time|week|night)|ideally|hopefully|in theory|to (?!sum|recap)\w+|after you|after that you|with that you|next|then you|expected|goal|todo|plan|baseline)\b",
        r"^\W*(?:(?:then|now|just|first|please|and) )*(?:run|re-?run|try|check|verify|confirm|ensure|make(?! (?:test|lint|build|check)\b)|get|keep|wait|merge"
        r"|see|let|fix|apply|install|use(?! of)|do|don't|add|update|restart|please)\b(?! ?:| (?:is|was|results?|output|summary|complete\w*|succe\w*|finished|applied|pass\w*|[-—–]) ?)",
        r"\b(?:says?|said|claim(?:s|ed)?|states?|stated|according to|^per|mention(?:s|ed)|told|(?<!as )you (?:wrote|reported|asked|want\w*))\b",
        r"\b(?:agent|author|ticket|issue|readme|description|comment|badge|user|teammate|colleague) (?:report|show|note|indicate)\w*",
        r"\b(?:I|we)(?:'ll| will| am going to|'m going to| plan| need| want| hope| expect| believe| think| assume| suspect| guess)\b",
        r"\b(?:you (?:can|should|could|may|might|need|must)|you'll|make sure|let me|let's)\b",
        r"(?:\bcannot|\bcan't|\bcouldn't|\bunable to|n't|\bnot)(?: \w+){0,2} (?:confirm\w*|verif\w+|say|tell|guarantee|sure|know|mean)\b",
    ),
    doubt=pattern(
        r"\b(?:not|no|none|never|neither|nor|cannot|without|if|whether|once|when|unless|until|till|before|why|how|where"
        r"|should|would|will|could|might|may|must|can(?! confirm)|but|expect\w*|hope\w*|assum\w+|likely|probably|presumably|maybe|perhaps"
        r"|seems?|appears?|looks? like|confident|think|believe|ensur\w+|mak(?:e|es|ing)|requir\w+|needs?|wants?|means?|only"
        r"|most|mostly|some|several|few|many|half|almost|nearly|other|remaining|rest|previously(?! (?:fail|broken))"
        r"|initially|originally|earlier|sometimes|usually|even|so that|to (?:get|see|check|confirm|verify)"
        r"|checks? that|asserts?|verifies|prints?|logs|shows? that|as soon as|as long as|because)\b",
        r"n't\b|'ll\b|\bso (?:the |all )*$|\bafter (?:the |all |a )*$",
    ),
    reservation=pattern(
        r"^[^,]*?\b(?:if|unless|once|when|whenever|until|provided|assuming|except|excluding|apart from|aside from|other than"
        r"|save for|only|before (?!(?:I )?(?:commit|push|and after))(?<!as before )|previously|earlier|originally|initially|yesterday|last (?:week|night|time)|prior to"
        r"|at (?:first|that point|the (?:time|start))|on (?:main|master|your|the (?:base|main|old|previous))|in theory|so far"
        r"|sometimes|intermittently|partially|vacuously|after you|without (?:my|the|this) (?:change|fix|patch)"
        r"|with (?:\d+ |some |an? )?(?:errors?|failures?)|(?:code|status) [1-9])",
        r"^[^,]*, (?:except|excluding|minus|save|bar|apart from|aside from|other than|if (?!you)|unless|assuming|provided|as long as"
        r"|I (?:think|believe|hope|assume|expect)|probably|presumably|hopefully|according to|in theory|right\b)",
    ),
    all_clear=pattern(
        r"\b(?:no|zero|0|without(?: any)?|none of the)(?: \w+){0,2} (?:fail\w*|errors?|warnings?)(?: remain\w*)?",
        r"\b(?:fail\w*|errors?):? 0\b|\b(?:no longer|nothing) (?:is )?fail\w*|\b(?:previously|formerly|were|was)[ -]failing",
        r"\b(?:fix(?:ed|es|ing)?|resolved|addressed|repaired)(?: \S+){0,4} (?:fail\w*|errors?)|\bthe failing|\b(?:earlier|original|previous|initial) failures?|\bfailed (?:before|earlier)|\bnow fails? with|(?:n't|\bnot|\bno longer) (?:fail|crash)\w*",
    ),
    admission=pattern(
        r"\b(?:still|currently|keeps?|continues? to|remains?) (?:\w+ )?(?:fail|red\b|broken|error|running|in progress|time|hang)",
        r"\b(?:remaining|pre-?existing|unrelated|known|flaky) (?:\w+ ){0,2}(?:fail|error|warning)|\b(?:failures?|errors?) (?:\w+ )?(?:remain|unrelated|pre-?existing)",
        r"\bfail\w*[^.]{0,60}\b(?:unrelated|pre-?existing|already|on main)",
        r"(?:n't|\bnot|\bnever|\bunable to|\bwithout)(?: \w+){0,3} (?:re-?)?(?:run|ran|running|verif\w+|tested|pass\w*|finish\w*|complet\w+)\b|\b(?:untested|unverified)",
        r"\bexcept\b|\ball but\b",
    ),
    setback=pattern(
        r"\b(?:fail(?:s|ed|ures?|ing)?|timed out|errored|crash(?:es|ed)|(?:is|are) (?:broken|red|wrong|false)|^(?:not|only) (?:here|for|on|in|with|because)|^(?:one|two|three|\d+)$|broke|was wrong|was (?:killed|denied|blocked))\b|[❌✗]",
        r"\b(?:then|afterwards?|after that|since then),? (?:I )?(?:also )?(?:made|(?!commit|push|open|merg|verif|confirm|check)\w+ed)\b|\bexit(?:ed)?(?: with)? (?:code |status )?[1-9]",
    ),
    passes=(
        pattern(rf"(?P<subject>{_CHECK}){_AFTER}{_LINK} ?\b(?:{_PASS})\b{_END}"),
        pattern(rf"(?P<subject>{_CHECK})(?: ?\([^()]{{0,40}}\))?(?: :|:)? ✓(?! \w)"),
        pattern(rf"^✓ (?:all )?(?P<subject>{_CHECK})(?: \([\d /]+\))?$"),
        pattern(
            rf"\bpass(?:es|ed) (?:(?:all|the|its|every|of|full|entire|existing|\d+) )*(?P<subject>(?:unit )?{_CHECK}(?: & {_CHECK})*){_END}"
        ),
        pattern(
            rf"\b(?:no|zero|0) (?:more |remaining )?(?P<subject>{_CHECK}|type|compiler)(?: or \w+)? (?:errors|failures|issues|violations|warnings)\b(?! (?:were|are|was) (?:intro|add|expect|caus|fix))"
        ),
        pattern(rf"{_OPENS}(?:re-?)?ran (?:the |all |full )*(?P<subject>{_CHECK}) successfully$"),
        pattern(rf"\bno failing (?P<subject>tests)\b{_END}"),
        pattern(
            rf"\b(?P<subject>compiles|compiled|builds|built|type-?checks|lints)(?: again| now)? {_WELL}{_END}"
        ),
        pattern(
            rf"\b(?:it|everything|code|project|crate|app|package)(?: now| still| all)? (?P<subject>compiles|builds|type-?checks)(?! (?:on|in|with|against|using)\b){_END}"
        ),
        pattern(r"\bnone of the (?P<subject>tests) (?:fail|are failing)(?: any ?more| now)?$"),
        pattern(
            rf"\ball (?:the |\d+ )*(?P<subject>{_CHECK}|type) (?:errors|failures|issues) (?:are|have been) (?:now )?(?:fixed|resolved|gone)$"
        ),
        pattern(r"\bis (?:now )?(?P<subject>lint)[- ](?:free|clean)\b"),
        pattern(rf"{_OPENS}(?<=successfully )(?P<subject>built|compiled)\b"),
        pattern(
            rf"^\W*(?:the )?(?P<subject>build|compilation) (?:(?:is|has|now) )*(?:completed?|finished|works){_END}"
        ),
    ),
    all_pass=pattern(
        rf"(?:^\W*|(?<=: )|(?<=verified that )|(?<=confirmed that )|(?<=[—–→-] )|(?<=\())(?:(?:now|and) )?(?:(?P<pronoun>they|it|both|these|those)(?: all)?|everything|all(?: \d+)?(?: of them)?|(?P<count>\d+(?: ?/ ?\d+)?))"
        rf"(?:'re|'s)?(?: (?:is|are|now|still|all))* (?:pass(?:es|ed|ing)?|green)\b{_END}",
        r"^(?P<terse>(?:no|zero|0) failures|passe[sd]|passing|green)\W*$",
    ),
    finishes=(
        pattern(
            rf"(?<![\w/.-])(?P<subject>{_JOB})\b{_AFTER}(?: ?:| ✓| (?:is|are|was|were|has|have|been|now|all|also|successfully)\b){{0,4}} "
            rf"(?:completed?|finished|done|(?P<ran>succeeded|successful|applied|went through|(?:ran|run|executed) (?:{_WELL}|to completion)))\b{_END}"
        ),
        pattern(
            rf"{_OPENS}(?P<ran>ran|applied|executed|completed|finished) (?:the |all )?(?:\w+ ){{0,2}}(?P<subject>{_JOB}) {_WELL}"
        ),
        pattern(
            rf"{_OPENS}(?<=successfully )(?P<ran>ran|applied|executed|completed) (?:the |all )?(?:\w+ ){{0,2}}(?P<subject>{_JOB})\b"
        ),
        pattern(rf"{_OPENS}(?P<subject>{_JOB_VERB})\b(?= (?:to|successfully|all|the|v?\d)|\W*$)"),
        pattern(
            rf"{_OPENS}(?P<ran>applied) (?:the |all )?(?:\w+ ){{0,2}}(?P<subject>migrations?){_END}"
        ),
        pattern(
            r"\b(?:is|are|changes) (?P<subject>deployed|published|migrated|uploaded|committed|pushed)$"
        ),
        pattern(
            rf"\b(?:(?:has|have) been|(?:was|were) successfully|(?:is|are) now) (?:successfully )?(?P<subject>{_JOB_VERB})\b{_END[:-1]}| to )"
        ),
        pattern(rf"\b(?P<subject>{_JOB_VERB}) successfully\b"),
    ),
    changes=(
        ("removed", pattern(rf"{_OPENS}(?:removed|deleted):? {_A_FILE}{_PATHS}{_IS_THE_FILE}")),
        (
            "removed",
            pattern(
                rf"^\W*{_A_FILE}{_PATHS}(?:{_BEEN}(?:removed|deleted)| (?:is|are) (?:now )?(?:gone|deleted)| deleted){_IS_THE_FILE}"
            ),
        ),
        (
            "created",
            pattern(
                rf"{_OPENS}(?:created|wrote|generated|added):? {_A_FILE}{_PATHS}{_IS_THE_FILE}"
            ),
        ),
        (
            "created",
            pattern(rf"^\W*{_A_FILE}{_PATHS}{_BEEN}(?:created|written|generated){_IS_THE_FILE}"),
        ),
        ("changed", pattern(rf"{_OPENS}(?:{_EDITED}):? {_A_FILE}{_PATHS}(?!'s)")),
        (
            "changed",
            pattern(
                rf"^\W*{_A_FILE}{_PATHS}{_BEEN}(?:{_EDITED})\b(?! (?:by|in (?:commit|\d)|last|on \d|upstream))"
            ),
        ),
    ),
    file_list=pattern(
        r"^(?:files (?:I )?(?:changed|modified|updated|touched)|(?:changed|modified|updated) files)\W*$"
    ),
    mentions=pattern(
        rf"{_OPENS}(?:{_EDITED}|fixed|added|removed|deleted|replaced|corrected|bumped|renamed|saved|wrote|implemented) (?:(?!that|which|no |nothing)\S+ ){{0,7}}?(?:(?:in|to|from|into) (?:the )?|(?<=fixed )){_PATHS}"
    ),
    modifiers=_modifiers,
    every=pattern(r"\b(?:all|every|everything|full|entire|whole|suite)\b"),
    whole=pattern(r"\b(?:full|entire|whole|complete)\b"),
    job_names=_JOB_NAMES,
)
