"""The classes of English words that claims are made of."""

from __future__ import annotations

import re

from checkrein.collector.analysis.claims.english_files import CHANGES, OPENS, VERBS
from checkrein.collector.analysis.claims.english_guards import GUARDS
from checkrein.collector.analysis.claims.grammar import (
    PATH,
    TOOLCHAINS,
    TOOLS,
    Grammar,
    Topic,
    one_of,
    pattern,
)
from checkrein.collector.analysis.prefilter import Prefilter
from checkrein.collector.analysis.shell.checkers import word_set

_CHECKS: dict[Topic, str] = {
    "types": rf"{TOOLS['types']}|types|typescript|typing|type(?= (?:or \w+ )?(?:error|issue))",
    "lint": rf"lint-(?:free|clean)|{TOOLS['lint']}|static analysis|style checks?",
    "format": rf"{TOOLS['format']}|format(?:ting)? checks?|formatting|formatter",
    "tests": rf"{TOOLS['tests']}|test (?:cases?|runs?|results?|files?|targets?|task)"
    r"|(?:doc-?)?tests?|testing"
    r"|suites?"
    r"|specs?|(?<=\d )(?:examples|cases|scenarios|assertions)",
    "build": r"(?:re)?buil(?:ds?|t)|building|compil(?:ation|e[sdr]?|ing)",
    "checks": rf"(?:{TOOLS['checks']})(?: hooks)?|checks|quality gates|(?:ci|check|verify)\.sh"
    r"|(?<=[a-z] )check(?= pass| is)",
}
_CHECK = rf"(?<![\w/.-])(?:{'|'.join(_CHECKS.values())})(?![\w/-]|\.\w)"
_JOB_STEMS = word_set("""
    migrat deploy rollout export import backup dump install upload download train index sync seed
    backfill restor benchmark push commit merge rebase publish release etl transfer generat conver
    copy upgrad apply ingest
""")
_JOB = (
    r"(?:job|task(?= ran| exited)|command|script|process(?:ing)?|pipeline|batch|migration"
    r"|deploy(?:ment)?|rollout|export|import|backup|dump|install(?:ation)?|upload|download|training"
    r"|(?:re)?index(?:ing)?|sync|seed(?:ing)?|backfill|restore|benchmark|push|commit|merge|rebase"
    r"|publish(?:ing)?"
    r"|release|etl|transfer|data load|generation|conversion|copy|upgrade|apply|ingest(?:ion)?)s?"
    r"|[\w/.-]+\.(?:sh|py)(?= (?:has |was )?(?:ran|run|exe|exit|finish|complet|succe))"
)

_PROBLEMS = (
    r"(?:errors?|failures?|issues?|problems?|violations?|complaints?|offen[sc]es|warnings?|findings"
    r"|diagnostics|regressions?|hitch|trouble)"
)
_NO_PROBLEMS = (
    rf"(?:no|zero|0|without|free of|not a single)(?: (?!new\b)[\w&-]+){{0,3}}? {_PROBLEMS}"
    rf"(?: (?:or|and) (?:\w+ )?{_PROBLEMS})?"
)
_PREPOSITION = (
    r"in|for|under|from|of|on|across|against|covering|around|with|after|via|using|at|over"
    r"|inside|within"
)
# Anything else after an outcome is its object or its noun: "passes a mock", "the green button".
_END = (
    rf"(?=\s*(?:$|[^\w\s'/-]|-+ |\d)| (?!in an? |over |of )(?:{_PREPOSITION}|again|too|here"
    r"|now(?! (?!as\b|thanks|across|unless|this)\w+s\b)|running"
    r"|fine|clean|without|as|and|this time|found|detected|reported|remain\w*|left|any ?more|by|so"
    r"|including|every time|since|thanks|end.to.end|just|both|all the way|because|along|according"
    r"|\w+ times|twice|first|afterwards?"
    r"|once more|a moment|throughout|everywhere|(?!on|ear)\w+ly(?! \w)"
    rf"|\w+ly (?:{_PREPOSITION}|now|and|too)|un\w+ed(?! \w))\b)"
)
_PASSED = (
    r"pass(?:es|ed|ing)?|green|succe(?:eds?|eded|eding|ssful(?:ly)?|ss)|cleanly"
    r"|(?:error|lint)-(?:free|clean)|(?:go(?:es)?|went|gone) through|to (?:completion|the end)"
    r"|exit(?:s|ed)? (?:with )?(?:(?:code|status) )?(?:0|zero|normally)"
    r"|(?:no longer|stopped) (?:fail|complain|error|report|flag)\w*(?: any\w*(?: \w+)?)?"
    r"|(?:no(?: more)?|zero|0|none(?: of the)?|nothing) (?:(?:existing )?tests? )?(?:is "
    r"|are )?(?:fail(?:s|ed|ing|ures)?|(?<=tests )broke)"
    r"(?: tests)?|(?:cross-)?compiles"
    r"|(?:(?<=it )|(?<=now )|(?<=still )|(?<=thing )|(?<=project )|(?<=code )|(?<=app ))"
    r"(?:builds|type-?checks)"
    r"|build(?:s|ing)(?= again| now)|(?<=both |.all )build|(?<=ackage |kspace |. site )builds"
    r"|(?:(?<=packages )|(?<=modules )|(?<=targets )|(?<=crates ))build"
)
_WELL = (
    rf"{_NO_PROBLEMS}|(?<!tests are )(?<!types are )clean(?: bill of health)?|(?<=all )clear|fine"
    r"|ok(?:ay)?|good|well|smoothly|happy|satisfied|quiet|silent|healthy|checks? out"
    r"|works?(?! by (?!running))|working"
    r"|(?<=build is )fixed(?! in)|(?:neither|d\w+(?:n't| not)) (?:find|flag|report|show"
    r"|raise)s? any\w*(?: \w+s)?|nothing(?: \w+)?(?: to \w+(?: about)?)?|no output"
    r"|(?P<total>\d+)(?: ?/ ?| (?:out )?of )(?P=total)|100%"
    rf"|{_PROBLEMS} (?:(?:are|have|now|all|been) )+(?:gone|fixed|resolved|cleared|cleaned up)$"
)
_LINKS = word_set("""
    is are was were has have been be do does did now all both each every still also again and which
    it they them these those everything i we the a an one my our your its back out up to just then
    run runs ran rerun re-run reran re-ran running executed continue continues remain remains stay
    stays come comes came go goes went gone turned report reports reported show shows showed find
    finds found return returns returned give gives gave get gets got look looks looked exit exits
    exited complete completes completed finish finishes finished applied confirm confirms confirmed
    verified status result results step stage target output total indeed here once fixed so yes
    yep
""")

_SUITE = r"\b(?:unit|integration|e2e|end-to-end|smoke|frontend|backend)"
_JOINTS = (
    (
        pattern(rf"(files?|scripts?|modules?|components?), (?:namely |including )?(?={PATH})"),
        r"\1 ",
    ),
    (
        pattern(r"\b(?:(?:existing|old) and (?:the )?new|new and (?:the )?(?:existing|old))\b"),
        "all",
    ),
    (pattern(r"\ball (?:three|four|five|six|seven|eight|nine|ten|eleven|twelve)\b"), "all"),
    (
        pattern(
            r"(\bpass(?:es|ed)?),? (?:as|and so) d(?:o|oes|id) (?:the rest of )?([^,.;]{1,40})"
        ),
        r"\1, \2 \1",
    ),
    (pattern(r"\b((?:re-?)?ran) (the [\w -]{1,30}), which "), r"\1 \2, \2 "),
    (
        pattern(
            rf"^((?:everything|all)(?:'s| is)? green):"
            rf" ((?:[\w -]{{1,20}},? ){{0,4}}?(?:the )?{_CHECK})\W*$"
        ),
        r"\2 are green",
    ),
    (
        pattern(r"\b(?:which |that )?(?:brings|gets|turns) (the [\w -]{1,20}) back to green"),
        r"\1 is green",
    ),
    (pattern(r"\b(the (?:push|sync|deploy(?:ment)?|upload|export)) to \S+"), r"\1"),
    (pattern(r", (?:including|along with|plus|together with) [^,]{1,60},"), ""),
    (pattern(rf"({_SUITE})(?:,? and|,) (?={_SUITE}(?:,| and| tests| suites))"), r"\1 tests & "),
    (
        pattern(
            rf"({_CHECK})(?:,? and |,| \+| ?/) ?(?=(?:the |all )?(?:(?!so |then "
            rf"|now )[\w-]+ )?{_CHECK})"
        ),
        r"\1 & ",
    ),
    (
        pattern(rf"({PATH})(?:,? and|,) (?={PATH}(?:\W|$)(?!(?:is|was|now|has|still|remains)\b))"),
        r"\1 & ",
    ),
)
_ANY_JOINT = Prefilter(*(joint for joint, _ in _JOINTS))
_GENERAL = word_set("""
    full entire whole complete existing project project's repo repository codebase automated test
    tests suite production prod final local last latest single two three four five strict
    regression code provided app clean fresh background pre-existing current mode machine end side
""")
_BOUNDS_A_PHRASE = pattern(
    r"(?!(?:relat|affect|target|add|updat|chang|modifi|focus|select|fail|automat"
    r"|provid)ed$)[\w-]+ed$"
    rf"|(?:{_PREPOSITION}|by|this|that|wrote|made|makes|kept|about|you|plus|but|ok|done)$"
)
# Only these and an adverbial may stand before a subject. Anything else embeds it: "I doubt that".
_INTRODUCES = (
    _LINKS
    | TOOLCHAINS
    | word_set("""
    i've we've i'm we're can this that change fix patch makes log ok done plus of able managed happy
    pleased say note sure checked made to test runner
""")
)
_ADVERBIAL = pattern(
    rf"(?!.*\b(?:old|original|previous|about|you)\b)"
    rf"(?:(?:{_PREPOSITION}|as|by|following|since|[\w-]+ed|wrote|kept|time)\b|.*\b(?:with|by)\b)"
)


def _join_lists(sentence: str) -> str:
    candidates = _ANY_JOINT.candidates(sentence)
    for joint, joined in _JOINTS if candidates else ():
        if joint in candidates and (changed := joint.sub(joined, sentence)) != sentence:
            sentence, candidates = changed, _ANY_JOINT.candidates(changed)
    return sentence


def _modifiers(before: str) -> list[str] | None:
    words = re.findall(r"[\w./:'-]+", re.split(r": |[^\w\s./:'-]| - ", before.lower())[-1])
    words = [word.removesuffix("'s") for word in words if word != "'s"]  # as after a bracket
    found: list[str] = []
    while words and words[-1] not in _LINKS and not _BOUNDS_A_PHRASE.match(words[-1]):
        found.insert(0, words.pop())
    lead = [w for w in words if w not in _INTRODUCES and w[0].isalpha() and not w.endswith("ly")]
    if lead and not _ADVERBIAL.match(" ".join(lead)):
        return None
    if {"after", "with"} & {*words[-2:]} and found[:1] in (["fix"], ["change"], ["changes"]):
        return found[1:]  # "after the fix tests pass"
    return [word for word in found if word not in _GENERAL and word[0].isalpha()]


ENGLISH = Grammar(
    guards=GUARDS,
    prepare=_join_lists,
    part_break=pattern(r";|,? \b(?:(?<!all )but|however|although|though|whereas)\b,?"),
    clause_break=pattern(
        r",(?!\d)(?: and| so(?! that))? | (?:and|while|so now) ",
        r"(?<!criteria)(?<!goal)(?<!expected) [—–] (?=(?:the|I|every\w*|tests?) )",
    ),
    subjects=pattern(rf"(?<![\w/.-])(?:{one_of({**_CHECKS, 'job': _JOB})})(?![\w/-]|\.\w)"),
    problems=pattern(_PROBLEMS),
    outcomes=pattern(
        r"(?<![\w/.-])(?:(?P<passed>(?:(?<!to )|(?<=back to )|(?<=continue to )"
        rf"|(?<=continues to ))(?:{_PASSED}))|(?P<well>{_WELL}|✓(?! [a-z]))"
        r"|(?P<ended>(?:complete[ds]?|finishe[ds])(?: (?:its|all) \d+ \w+)?"
        r"|done(?! (?:in|by|with|via|at|using))|wrapped up|created successfully"
        r"|(?<=been )(?:run|executed)|applied(?: to .*| now|$)|(?<!are )"
        rf"(?<!is )applied|(?<=image )built)){_END}"
    ),
    leading=pattern(
        r"(?:(?<!to )(?<!^)\bpass|\bpass(?:es|ed)|\bsuccessfully|^✓|(?<= )✓"
        r"|\b(?:(?:back to|with|have|got) an?|(?:confirmed|verified|shown) by (?:an?|the)) "
        rf"(?:fully )?(?:green|passing|clean|successful)|\b(?:with|plus) \d+ passing"
        rf"|\b{_NO_PROBLEMS} (?:from|reported by)|\bis (?:now )?clean under"
        rf"|\bno failures in|(?P<ended>\bfinished|{OPENS}(?:completed|applied)))"
        r" (?:(?:ran|executed|completed|applied|all|the|its|every|of|both|\d+) )*"
        r"(?P<words>(?:(?!(?:added|updated|wrote|an?|in|on|for|to|through) )[\w-]+ ){0,2})$"
    ),
    links=pattern(
        rf"(?<![\w/.'-])(?:{'|'.join(sorted(_LINKS))}|\w+ly|of(?= them| which| the \d)"
        r"|[\d/.,]+[s%x]?)(?:'s|'re|'ve)?(?![\w/-]|\.\w)|'s\b"
    ),
    gap=pattern(
        rf"(?P<stray>(?!(?:{_PREPOSITION}|that)\b)\S+)? ?(?:(?:that )?(?:added|wrote|touched"
        r"|changed"
        rf"|failing|failed|you \w+) ?)?(?:(?:{_PREPOSITION})(?P<scope>(?: (?!that\b)\S+){{0,5}}))?"
    ),
    pronoun=pattern(r"\b(?:they|it|both|these|those|which|every\w*|all|[1-9]\d*|we're|nothing)\b"),
    ran=pattern(
        r"\b(?:(?:re-?)?r[au]n(?:ning)?(?<!^run)(?<!to run)(?<!not run)|executed|tested|kicked off"
        r"|(?:checked|verified|validated|confirmed) (?:\w+ )?(?:with|against|by|via|using))\b"
    ),
    authored=pattern(r"\b(?:add(?:ed|s)|wrote|created|updated|rewrote|read|reviewed|kept|made)\b"),
    modifiers=_modifiers,
    every=pattern(r"\b(?:all|every|everything|full|entire|whole|suite|no|none|nothing)\b"),
    job_names={stem: stem for stem in _JOB_STEMS},
    changes=CHANGES,
    change_verbs=VERBS,
)
