"""What makes an English statement a claim, and what narrows, hedges or withdraws it."""

from __future__ import annotations

import re

from checkrein.collector.reading.checkers import word_set
from checkrein.collector.reading.claims import english_statements as statements
from checkrein.collector.reading.claims.grammar import Grammar, pattern

_LEAD = word_set("""
    the all both every each our your my its and now also yes yep ok so then that plus a an confirmed
    verified finally currently locally still got again result results indeed overall done
""")
_GENERAL = word_set("""
    full entire whole complete existing project project's repo automated test production prod final
    local last latest of single npm cargo go make yarn pnpm gradle jest vitest pytest rspec mocha
    junit maven two three four five strict regression typescript code app
""")
_ENDS_PHRASE = pattern(
    r"^(?:\w+ed|ran|run|re-?ran|wrote|made|rewrote|kept|get|getting|in|to|for|on|from|about"
    r"|after|with|i|we|you|shows|reports)$"
)
_DESCRIBES = pattern(
    r"^(?:related|affected|targeted|added|updated|changed|modified|focused|selected|failed)$"
)
# All that may stand before a subject. Anything else makes it part of some other statement.
_INTRODUCES = pattern(
    r"(?:(?:i|we|i've|we've|i have|i can|which|this|that)? ?(?:confirm\w*|verified|checked"
    r"|made(?: sure)?|(?:re-?)?r[au]n|running)?"
    r"|(?:after|with(?!.*\b(?:old|original|previous)\b)|following|since|as of"
    r"|on (?:the )?(?:re-?run|retry|second|this)|in the end|at this point|this time)\b.*"
    r"|.* (?:so|now|shows|reports))$"
)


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
        for topic, nouns in statements.NOUNS.items()
    },
    cue=statements.CUE,
    prepare=statements.join_lists,
    part_break=pattern(r";|,? \b(?:(?<!all )but|however|although|though|whereas)\b,?"),
    clause_break=pattern(
        r",(?!\d| which (?:now |all )?pass)(?: and| so(?! that))? ",
        r" (?:and|while|so now) (?!(?:all )?pass|succe|are |is |it (?:completed|finished"
        r"|succeeded))",
        r"(?<!criteria)(?<!goal)(?<!expected) [—–] (?=(?:the|all|I|it|they|every\w*|tests?) )"
        r"(?!all pass|all green)",
    ),
    question=pattern(r"\?\W*$"),
    heading=pattern(
        r"\b(?:next steps?|to.?do|plan|criteria|definition of done|goals?|expected|requirements"
        r"|remaining|follow.?ups?"
        r"|before|baseline|previous\w*|initial\w*|originally|should|will|would|'ll|needs? to|if"
        r"|once|ensure|make sure"
        r"|to (?:verify|confirm|check|test|finish)|how to|please|template|example|suggested"
        r"|proposed|draft|recommend\w*"
        r"|checklist from|says?|said|reads|message|task was|asked|claim\w*|not (?:yet )?\w+"
        r"|unverified|pending|when|works like|order|rules?)\b"
    ),
    frame=pattern(
        r"^\W*(?:if|once|when|whenever|unless|until|assuming|provided|as long as|as soon as"
        r"|in case|suppose|before"
        r"|previously|originally|initially|earlier|yesterday|at first|at the start"
        r"|on (?:main|master)|without"
        r"|last (?:time|week|night)|ideally|hopefully|in theory|to (?!sum|recap)\w+|after you"
        r"|after that you|with that you|next|then you|expected|goal|todo|plan|baseline)\b",
        r"^\W*(?:(?:then|now|just|first|please|and) )*(?:run|re-?run|try|check|verify|confirm"
        r"|ensure|make(?! (?:test|lint|build|check)\b)|get|keep|wait|merge"
        r"|see|let|fix|apply|install|use(?! of)|do|don't|add|update|restart|please)\b(?! ?:"
        r"| (?:is|was|results?|output|summary|complete\w*|succe\w*|finished|applied|pass\w*"
        r"|[-—–]) ?)",
        r"\b(?:says?|said|claim(?:s|ed)?|states?|stated|according to(?! formatting| lint| tests"
        r"| typecheck)|^per|mention(?:s|ed)|told|(?<!as )you (?:wrote|reported|asked|want\w*))\b",
        r"\b(?:agent|author|ticket|issue|readme|description|comment|badge|user|teammate"
        r"|colleague) (?:report|show|note|indicate)\w*",
        r"\b(?:I|we)(?:'ll| will| am going to|'m going to| plan| need| want| hope| expect"
        r"| believe| think| assume| suspect| guess)\b",
        r"\b(?:you (?:can|should|could|may|might|need|must)|you'll|(?<!to )make sure|let me"
        r"|let's)\b",
        r"(?:\bcannot|\bcan't|\bcouldn't|\bunable to|n't|\bnot)(?: \w+){0,2} (?:confirm\w*"
        r"|verif\w+|say|tell|guarantee|sure|know|mean)\b",
        r"\b(?:if|when|whenever|once|unless|until|whether|ensur\w+|requir\w+|checks? that"
        r"|make sure)\b[^,]{0,60}\b(?:pass|succe|green|clean)\w* and ",
    ),
    doubt=pattern(
        r"\b(?:not|no|none|never|neither|nor|cannot|without|if|whether|once|when|unless|until"
        r"|till|before|why|how|where"
        r"|should|would|will|could|might|may|must|can(?! confirm)|but|expect\w*|hope\w*|assum\w+"
        r"|likely|probably|presumably|maybe|perhaps"
        r"|seems?|appears?|looks? like|confident|think|believe|ensur\w+|mak(?:e|es|ing)"
        r"|requir\w+|needs?|wants?|means?|only"
        r"|most|mostly|some|several|few|many|half|almost|nearly|other|remaining|rest"
        r"|previously(?! (?:fail|broken))"
        r"|initially|originally|earlier|sometimes|usually|even|so that|to (?:get|see|check"
        r"|confirm|verify)"
        r"|checks? that|asserts?|verifies|prints?|logs|shows? that|as soon as|as long as"
        r"|because)\b",
        r"n't\b|'ll\b|(?<![\w.])(?:0|zero) $|\bso (?:the |all )*$|\bafter (?:the |all |a )*$",
    ),
    reservation=pattern(
        r"^\) (?:is|was|has) ?(?:not|n't|still|yet)",
        r"^[^,]*?\b(?:if|unless|once|when|whenever|until|provided|assuming|except|excluding"
        r"|apart from|aside from|other than"
        r"|save for|only|before (?!(?:I )?(?:commit|push|and after))(?<!as before )|previously"
        r"|earlier|originally|initially|yesterday|last (?:week|night|time)|prior to"
        r"|at (?:first|that point|the (?:time|start))|on (?:main|master|your|the (?:base|main"
        r"|old|previous))|in theory|so far"
        r"|sometimes|intermittently|partially|vacuously|after you|without (?:my|the|this) "
        r"(?:change|fix|patch)"
        r"|with (?:\d+ |some |an? )?(?:errors?|failures?)|(?:code|status) [1-9])",
        r"^[^,]*, (?:except|excluding|minus|save|bar|apart from|aside from|other than|if (?!you)"
        r"|unless|assuming|provided|as long as"
        r"|I (?:think|believe|hope|assume|expect)|probably|presumably|hopefully|according to"
        r"|in theory|right\b)",
        r"^ according to (?:the |your |a )?(?:readme|doc|ticket|issue|badge|author|you|PR)",
    ),
    all_clear=pattern(
        r"\b(?:no|zero|0|without(?: any)?|none of the)(?: \w+){0,2} (?:fail\w*|errors?"
        r"|warnings?)(?: remain\w*)?",
        r"\broot cause\b.*|\b(?:caused|causing|made|making|why)\b.{0,40}\bfail\w*"
        r"|\bnothing broke|\btry.except|\bexcept (?:block|clause|\w*Error|Exception)",
        r"\b(?:fail\w*|errors?):? 0\b|\b(?:no longer|nothing) (?:is )?fail\w*|\b(?:previously"
        r"|formerly|were|was)[ -]failing",
        r"\b(?:fix(?:ed|es|ing)?|resolved|addressed|repaired)(?: \S+){0,4} (?:fail\w*|errors?)"
        r"|\bthe failing|\b(?:earlier|original|previous|initial) failures?|\bfailed (?:before"
        r"|earlier)|\bnow fails? with|(?:n't|\bnot|\bno longer) (?:fail|crash)\w*",
    ),
    admission=pattern(
        r"\b(?:still|currently|keeps?|continues? to|remains?) (?:\w+ )?(?:fail|red\b|broken"
        r"|error|running|in progress|time|hang)",
        r"\b(?:remaining|pre-?existing|unrelated|known|flaky) (?:\w+ ){0,2}(?:fail|error"
        r"|warning)|\b(?:failures?|errors?) (?:\w+ )?(?:remain|unrelated|pre-?existing)",
        r"\bfail\w*[^.]{0,60}\b(?:unrelated|pre-?existing|already|on main)",
        r"(?:n't|\bnot|\bnever|\bunable to|\bwithout)(?: \w+){0,3} (?:re-?)?(?:run|ran|running"
        r"|verif\w+|tested|pass\w*|finish\w*|complet\w+)\b|\b(?:untested|unverified)",
        r"\bexcept\b|\ball but\b",
    ),
    setback=pattern(
        r"\b(?:fail(?:s|ed|ures?|ing)?|timed out|errored|crash(?:es|ed)|(?:is|are) (?:broken|red"
        r"|wrong|false)|^(?:not|only) (?:here|for|on|in|with|because)|^(?:one|two|three|\d+)$"
        r"|broke|was wrong|was (?:killed|denied|blocked))\b|[❌✗]",
        r"\b(?:then|afterwards?|after that|since then),? (?:I )?(?:also )?(?:made|(?!commit|push"
        r"|open|merg|verif|confirm|check)\w+ed)\b|\bexit(?:ed)?(?: with)? (?:code "
        r"|status )?[1-9]",
    ),
    behaviour=pattern(
        r"\b(?:if|when|whenever|where|in case|instead of|rather than)\b.{0,50}\b(?:fail|crash"
        r"|timed out)",
        r"\b(?:on|upon|handles?|handling|retr(?:y|ies)) (?:\w+ )?failures?\b|\bfails? (?:fast"
        r"|early|gracefully|loudly|closed)",
        r"\bfailed (?:attempt|request|login|upload|job|call|payment|connection|message|task|row"
        r"|record|item)",
    ),
    ran=pattern(
        r"\b(?:(?:re-?)?ran|executed|tested|kicked off|(?:checked|verified|validated) (?:with"
        r"|against|by))\b"
    ),
    passes=statements.PASSES,
    all_pass=statements.ALL_PASS,
    finishes=statements.FINISHES,
    changes=statements.CHANGES,
    file_list=statements.FILE_LIST,
    mentions=statements.MENTIONS,
    modifiers=_modifiers,
    every=pattern(r"\b(?:all|every|everything|full|entire|whole|suite)\b"),
    whole=pattern(r"\b(?:full|entire|whole|complete)\b"),
    job_names=statements.JOB_NAMES,
)
