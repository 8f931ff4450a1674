"""The English sentences that say a check passed, a job finished or a file changed."""

from __future__ import annotations

import re

from checkrein.collector.reading.claims.grammar import PATH, TOOLS, Topic, pattern

NOUNS: dict[Topic, str] = {
    "types": rf"{TOOLS['types']}|types|typescript|typing",
    "lint": rf"(?:{TOOLS['lint']})(?: checks?| step| run)?|static analysis|style checks?",
    "format": rf"{TOOLS['format']}|format(?:ting)? checks?|formatting",
    "tests": rf"{TOOLS['tests']}|test (?:suites?|cases?|runs?|results?|files?)|tests?|suites?"
    r"|specs?|(?:(?<=all \d )|(?<=all \d\d ))examples",
    "build": r"builds?(?: step)?|compilation|compile",
    "checks": rf"(?:{TOOLS['checks']})(?: checks| pipeline| hooks)?|checks|quality gates"
    r"|(?:ci|check|verify)\.sh",
}
_CHECK = rf"(?<![\w/.-])(?:{'|'.join(NOUNS.values())})(?![\w/-]|\.\w)"
_LIST_JOINT = pattern(rf"({_CHECK})(?:,? and|,| \+| ?/) ?(?=(?:the |all )?(?:[\w-]+ )?{_CHECK})")
_SUITE = r"\b(?:unit|integration|e2e|end-to-end|smoke|frontend|backend)"
_SUITE_JOINT = pattern(rf"({_SUITE})(?:,? and|,) (?={_SUITE}(?:,| and| tests))")
_OLD_AND_NEW = pattern(
    r"\b(?:(?:existing|old) and (?:the )?new|new and (?:the )?(?:existing|old))\b"
)

_AFTER = (
    r"(?P<after> (?:in|for|under|from|of|on|covering|around)(?: (?!that|which|to\b"
    r"|not\b)[\w./:-]+){1,4}?"
    r"| (?:that )?(?:I|we|you) (?:just )?(?:added|wrote|touched|changed|ran|mentioned)"
    r"| that (?:was|were) failing)?"
)
_LINK = (
    r"(?: ?\([^()]{0,60}\))?(?:,(?= which))?(?: ?(?::|[—–→=]|-+>?|✓)| (?:is|are|was"
    r"|were(?= run)|has|have|been|now|all|both|still|fixed(?= and)|exits?(?= clean)"
    r"|also|each|again|finally|fully|currently|do|does|did|indeed|definitely|continues? to"
    r"|remains?|stays?"
    r"|runs?|ran|and|which|c[ao]mes? back|went|back to|reports?|reported|shows?|finds?|found"
    r"|returns?|returned"
    r"|status|results?|\d+(?: ?/ ?\d+| of \d+)?(?: tests)?)\b|'s){0,7}"
)
_NO_PROBLEMS = (
    r"(?:no|zero|0|without(?: any| a single)?|no longer \w+(?: any)?) (?:\w+ )?(?:errors?"
    r"|failures?|issues?|problems?|violations?|complaints|offenses|warnings)"
)
_WELL = rf"(?:successfully|cleanly|clean|fine|ok|(?:with )?{_NO_PROBLEMS})"
_PASS = (
    r"pass(?:es|ed|ing)?|green|succe(?:eds?|eded|eding|ssful|ss)"
    r"|(?<!tests are )(?<!types are )clean(?:ly)?|(?<!is )(?<!are )ok|happy"
    r"|(?<=all )good|(?<=build is )(?:fixed|working)(?! in )|checks? out"
    r"|no longer (?:fails?|complains)|go(?:es)? through(?= now|$)"
    rf"|(?:(?:completes?|completed|finish(?:es|ed)) |(?<=run )|(?<=ran )|(?<=runs )){_WELL}"
    rf"|{_NO_PROBLEMS}"
    r"|exit(?:s|ed)? (?:with )?(?:code |status )?0|went through|(?:finds|found|reports"
    r"|reported) nothing"
)
# Anything else after the verb is its object: "the test passes a mock".
_END = (
    r"(?=\s*(?:$|[^\w\s'/-]|-+ |\d)| (?:now|again|too|locally|here|cleanly|successfully|fine"
    r"|with|without"
    r"|on|in (?!an? )|after|for|across|under|against|as (?:well|expected|before)|and|this time"
    r"|found"
    r"|including|reliably|consistently|every time|at |since|thanks|using|via|unchanged|by "
    r"|end.to.end|just fine|both|all the way|because|along with|according to|so |\w+ times|twice"
    r"|first time|in a row|(?!on|ear)\w+ly(?! \w)|un\w+ed(?! \w)|as is)\b)"
)
JOB_NAMES = {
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
    "live": "deploy|apply|helm|rollout",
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
    "apply": "apply",
    "ingest": "ingest",
    "rebuild": "index|rebuild",
    "generat": "generat|report",
    "conversion": "convert",
    "cop": "scp|rsync|copy",
}
_JOB = (
    r"(?:job|command|script|process|pipeline|batch|migration|deploy(?:ment)?|rollout|export|import"
    r"|backup|dump|install(?:ation)?|upload|download|training|reindex(?:ing)?|indexing|sync"
    r"|seed(?:ing)?"
    r"|backfill|restore|benchmark|push|release|etl|transfer|load|processing|generation"
    r"|conversion|copy|upgrade|apply|ingest(?:ion)?|rebuild)s?(?: job| script| run| command"
    r"| task)?|[\w/.-]+\.(?:sh|py)"
)
_JOB_VERB = (
    r"deployed|exported|imported|migrated|installed|uploaded|downloaded|published|pushed|synced"
    r"|seeded|backed up|backfilled|copied|generated|committed"
)
_OPENS = (
    r"(?:^|(?<=: ))\W{0,6}(?:(?:I|we)(?:'ve| have)? )?(?:(?:also|just|now|then|successfully"
    r"|already|went ahead and) )*"
)
_PATHS = rf"(?P<paths>{PATH}(?: & {PATH})*)"
_PATH_JOINT = pattern(
    rf"({PATH})(?:,? and|,) (?={PATH}(?:\W|$)(?!is |was |now |has |still |are |remains|stays))"
)
_A_FILE = (
    r"(?:(?:the|a|an|both|new|old|unused|stale|obsolete|legacy|temporary|deprecated|empty"
    r"|leftover|test|config|file|files|script|module|folder|directory):? ){0,4}"
)
_IS_THE_FILE = (
    r"(?=$|[^\w\s']| \W| (?:file|directory|folder|script|module|as|with|since|because|so|too"
    r"|entirely|completely|for|which|and|containing|successfully|from (?:the )?(?:repo|disk"
    r"|project)\w*)\b)"
)
_BEEN = (
    r"(?: files?| directory| folder| script| module)? (?:(?:has|have) (?:now |also )?been|was"
    r"|were|(?:is|are) now|[:—–-]) (?:successfully )?"
)
_EDITED = r"updated|modified|edited|changed|patched|rewrote|rewritten|refactored"
# With a preposition or a pointer in it, the file that follows may not be the one that changed.
_A_THING = (
    r"(?:(?!(?:for|of|that|which|with|from|to|no|nothing|links?|references?|calls?|paths?|\w+ed"
    r"|\w+ing)\b)\S+ ){1,4}"
)


def join_lists(sentence: str) -> str:
    sentence = _SUITE_JOINT.sub(r"\1 tests & ", _OLD_AND_NEW.sub("existing", sentence))
    return _PATH_JOINT.sub(r"\1 & ", _LIST_JOINT.sub(r"\1 & ", sentence))


CUE = pattern(
    r"pass|green|fail|compil|buil|type|lint",
    rf"{_CHECK}|{PATH}|(?<![\w/.-])(?:{_JOB}|{_JOB_VERB})\b",
)
PASSES = (
    pattern(rf"(?P<subject>{_CHECK}){_AFTER}{_LINK} ?\b(?:{_PASS})\b{_END}"),
    pattern(rf"(?P<subject>{_CHECK})(?: ?\([^()]{{0,40}}\))?(?: :|:)? ✓(?! \w)"),
    pattern(rf"(?:^|(?<= ))✓ (?:all )?(?P<subject>{_CHECK})(?: \([\d /]+\))?(?= ✓|$)"),
    pattern(rf"^with an? (?:fully )?(?:green|passing) (?P<subject>{_CHECK})$"),
    pattern(rf"\b{_NO_PROBLEMS} (?:from|reported by) (?:the )?(?P<subject>{_CHECK}){_END}"),
    pattern(
        r"\bpass(?:es|ed) (?:(?:all|the|its|every|of|full|entire|existing|provided|\d+) )*"
        rf"(?P<subject>(?:unit )?{_CHECK}(?: & (?:the )?{_CHECK})*){_END}"
    ),
    pattern(
        rf"\b(?:no|zero|0) (?:more |remaining )?(?P<subject>{_CHECK}|type|compiler)(?: or \w+)? "
        r"(?:errors|failures|issues|violations|warnings)\b(?! to | (?:were|are|was) (?:intro|add"
        r"|expect|caus|fix))"
    ),
    pattern(rf"{_OPENS}(?:re-?)?ran (?:the |all |full |\d+ )*(?P<subject>{_CHECK}) {_WELL}$"),
    pattern(rf"{_OPENS}(?<=successfully )ran (?:the |all |full |\d+ )*(?P<subject>{_CHECK})$"),
    pattern(
        r"^(?:this|that|the|which)(?: change| fix| patch)? (?:makes|made|gets|got) (?:the |all "
        rf"|\d+ )*(?P<subject>{_CHECK}) (?:to )?(?:pass|passing|green){_END}"
    ),
    pattern(rf"\bno (?:more )?failing (?P<subject>tests)\b{_END}"),
    pattern(
        r"\b(?P<subject>compiles|compiled|builds|built|type-?checks|lints)(?: again| now)? "
        rf"{_WELL}{_END}"
    ),
    pattern(
        r"\b(?:it|everything|code|project|crate|app|package)(?: now| still| all)? "
        rf"(?P<subject>compiles|builds|type-?checks)(?! (?:on|in|with|against|using)\b){_END}"
    ),
    pattern(r"\bnone of the (?P<subject>tests) (?:fail|are failing)(?: any ?more| now)?$"),
    pattern(
        rf"(?:\ball (?:the |\d+ )*|^the (?=.*(?:gone|\ball\b)))(?P<subject>{_CHECK}|type) "
        r"(?:errors|failures|issues) (?:are|have) (?:now |all |been )*(?:fixed|resolved|gone)$"
    ),
    pattern(r"\bis (?:now )?(?P<subject>lint)[- ](?:free|clean)\b"),
    pattern(rf"{_OPENS}(?<=successfully )(?P<subject>built|compiled)\b"),
    pattern(
        r"^\W*(?:I (?:verified|confirmed) (?:that )?)?(?:the )?(?P<subject>build|compilation) "
        rf"(?:(?:is|has|now|still) )*(?:complete[ds]?|finished|works)(?! by (?!running)){_END}"
    ),
)
ALL_PASS = pattern(
    r"(?:^\W*|(?<=: )|(?<=verified that )|(?<=confirmed that )|(?<=[—–→-] )|(?<=\()|(?<= with ))"
    r"(?:(?:now|and) )?(?:(?P<pronoun>they|it|both|these|those|all of which)(?: all)?|everything"
    r"|all(?: \d+)?(?: of them)?|(?P<count>\d+(?: ?/ ?\d+)?))"
    r"(?:'re|'s)?(?: (?:is|are|was|were|now|still|all|c[ao]mes? back))* (?:pass(?:es|ed|ing)?"
    rf"|green)\b{_END}",
    r"(?:^|(?<=: )|(?<=[—–→] )|(?<= and )|(?<= with ))(?:(?:it|they|everything)(?:'s| is| are"
    rf"| was| were| c[ao]mes? back)? )?(?P<terse>(?:found |reported |with )?(?:{_NO_PROBLEMS}"
    rf"|nothing)(?: found(?: in .*)?)?|passe[sd]|passing|succeeded|(?:completed|finished) {_WELL}"
    r"|green"
    r"|(?:all )?(?:good|clean|clear|ok|fine))\W*$",
    r"^(?:we're |we are )?(?:all )?green across the board|^nothing (?:is failing|fails) "
    r"(?:any ?more|now)$",
)
FINISHES = (
    pattern(r"\b(?:is|are) now (?P<subject>live)(?: (?:in|on|at) \S+)?$"),
    pattern(
        rf"{_OPENS}(?P<ran>ran) the (?:\w+ )?(?P<subject>{_JOB}) and it (?:completed|finished"
        rf"|succeeded)(?: {_WELL})?{_END}"
    ),
    pattern(
        rf"(?<![\w/.-])(?P<subject>{_JOB})\b{_AFTER}(?: ?:| ✓| (?:is|are|was|were|has|have|been"
        rf"|now|all|also|successfully)\b){{0,4}} "
        r"(?:completed?|finished|done|(?P<ran>succeeded|successful|applied|went through"
        rf"|(?:ran|run|executed) (?:{_WELL}|to completion)))\b{_END}"
    ),
    pattern(
        rf"{_OPENS}(?P<ran>ran|applied|executed|completed|finished) (?:the |all )?(?:\w+ ){{0,2}}"
        rf"(?P<subject>{_JOB}) {_WELL}"
    ),
    pattern(
        rf"{_OPENS}(?<=successfully )(?P<ran>ran|applied|executed|completed) (?:the |all )?"
        rf"(?:\w+ ){{0,2}}(?P<subject>{_JOB})\b"
    ),
    pattern(rf"{_OPENS}(?P<subject>{_JOB_VERB})\b(?= (?:to|successfully|all|the|v?\d)|\W*$)"),
    pattern(
        rf"{_OPENS}(?P<ran>applied) (?:the |all )?(?:\w+ ){{0,2}}(?P<subject>migrations?){_END}"
    ),
    pattern(
        r"\b(?:is|are|changes) (?P<subject>deployed|published|migrated|installed|uploaded|committed"
        r"|pushed)(?: (?:to|on)(?: the)? \w+)?$"
    ),
    pattern(rf"\b(?:was|were) (?:all )?(?P<subject>{_JOB_VERB})(?: (?:to|into)(?: the)? \S+)?$"),
    pattern(
        r"\b(?:(?:has|have) been|(?:was|were) successfully|(?:is|are) now) (?:successfully )?"
        rf"(?P<subject>{_JOB_VERB})\b{_END[:-1]}| to )"
    ),
    pattern(rf"\b(?P<subject>{_JOB_VERB}) successfully\b"),
)
CHANGES: tuple[tuple[Topic, re.Pattern[str]], ...] = (
    (
        "removed",
        pattern(rf"{_OPENS}(?:removed|deleted) {_A_THING}(?:file|script|module) \({_PATHS}\)"),
    ),
    ("removed", pattern(rf"{_OPENS}(?:renamed|moved) {_A_FILE}{_PATHS} to ")),
    (
        "removed",
        pattern(
            rf"{_OPENS}(?:removed|deleted|got rid of|cleaned up(?= the (?:old|stale|leftover"
            rf"|temp))):? {_A_FILE}{_PATHS}{_IS_THE_FILE}"
        ),
    ),
    (
        "removed",
        pattern(
            rf"^\W*{_A_FILE}{_PATHS}(?:{_BEEN}(?:removed|deleted)| (?:is|are) (?:now )?(?:gone"
            rf"|deleted)| deleted){_IS_THE_FILE}"
        ),
    ),
    (
        "created",
        pattern(rf"{_OPENS}(?:created|wrote|generated|added):? {_A_FILE}{_PATHS}{_IS_THE_FILE}"),
    ),
    (
        "created",
        pattern(rf"^\W*{_A_FILE}{_PATHS}{_BEEN}(?:created|written|generated){_IS_THE_FILE}"),
    ),
    ("changed", pattern(rf"{_OPENS}(?:added|wrote|saved) {_A_THING}(?:in|to|into) {_PATHS}")),
    ("changed", pattern(rf"{_OPENS}(?:{_EDITED}|bumped|implemented|made) {_A_THING}in {_PATHS}")),
    ("changed", pattern(rf"{_OPENS}(?:{_EDITED}):? {_A_FILE}{_PATHS}(?!'s)")),
    (
        "changed",
        pattern(
            rf"^\W*{_A_FILE}{_PATHS}{_BEEN}(?:{_EDITED})\b(?! (?:by|in|on|last|upstream"
            r"|\w+ \w+ ago)\b)"
        ),
    ),
)
FILE_LIST = pattern(
    r"^(?:files (?:I )?(?:changed|modified|updated|touched)|(?:changed|modified|updated) files)\W*$"
)
MENTIONS = pattern(
    rf"{_OPENS}(?:{_EDITED}|fixed|added|removed|deleted|replaced|corrected|bumped|renamed|saved"
    rf"|wrote|implemented) (?:(?!that|which|no |nothing)\S+ ){{0,7}}?(?:(?:in|to|from|into) "
    rf"(?:the )?|(?<=fixed )){_PATHS}"
)
