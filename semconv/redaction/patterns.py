"""Where secrets stand in a text.

Every pattern reads unescaped text and takes linear time. No secret holds a double quote or starts
where a JSON string has just ended, so replacing one keeps JSON valid.

A group is repeated inside `(?>...)`, never possessively: Python 3.11 before 3.11.5 gets that wrong.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import re2

from checkrein.semconv.redaction.formats import FORMATS
from checkrein.semconv.redaction.names import (
    STAND_IN,
    WORD,
    Style,
    is_credential,
    is_random,
    is_secret,
)

Confirm: TypeAlias = Callable[[re.Match[str]], object]


class Finder(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def clue(self) -> str:
        """A pattern that any text with such a secret matches.

        RE2 looks for every finder's in one pass over the still escaped bytes, ignoring case.
        Without its clue, a finder is not asked. A `.*` in one doubles the states that RE2 builds.
        """

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The spans of the secrets, in order."""


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    kind: str
    clue: str
    # Its group `secret` is what gets replaced. After a match that is not confirmed, the search
    # goes on from the end of its group `resume`, if that took part.
    pattern: re.Pattern[str]
    confirm: Confirm = bool
    # For a pattern that is often tried: RE2 finds where it may match, many times quicker than `re`.
    starts: Any = None

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        at, resumes = 0, "resume" in self.pattern.groupindex
        data = text.encode("ascii", "replace") if self.starts else b""  # with the same positions
        while match := self._next(text, data, at):
            at = match.end()
            if self.confirm(match):
                yield match.span("secret")
            elif resumes and match["resume"] is not None:
                at = match.end("resume")

    def _next(self, text: str, data: bytes, at: int) -> re.Match[str] | None:
        if not self.starts:
            return self.pattern.search(text, at)
        while start := self.starts.search(data, at):
            if match := self.pattern.match(text, start.start()):
                return match
            at = start.start() + 1
        return None


def _rule(kind: str, clue: str, pattern: str, confirm: Confirm = bool, starts: str = "") -> Rule:
    search = re2.compile(starts.encode()) if starts else None
    return Rule(kind, clue, re.compile(pattern, re.ASCII), confirm, search)


def _format(kind: str, clue: str, shape: str, confirm: Confirm = bool) -> Rule:
    # Its clue turns up by chance in any large image, which `re` would then take seconds over.
    # A token starts a word, or follows a colour code or a URL escape.
    start = r"(?:(?<![A-Za-z0-9])|(?<=[\d\[]m)|(?<=%[0-9A-F]{2}))"
    return _rule(kind, clue, f"{start}(?P<secret>{shape})", confirm, _head_of(shape))


def _head_of(shape: str) -> str:
    """A format as far as its length is bounded, and without lookarounds, which RE2 lacks."""
    return re.sub(r"\{\d+,\}[^|]*|\(\?<?![^()]*\)", "", shape)


def _start_of(shape: str) -> str:
    """The start of a format, without its long tail, in which an escape may stand."""
    return "(?-i:" + re.sub(r"\{\d+,\}", "*", shape) + ")"


# These share a kind, so that a password has one placeholder wherever it stands.
_placed = partial(_rule, "secret")

_LONGEST_NAME = 80
_NAME_BACKWARDS = re.compile(r"[\w.-]*", re.ASCII)
# A name from its first telling word on. Looking for these is far quicker than trying every name.
_NAME = rf"(?=[acCkKpPsStTA])(?P<name>(?i:{WORD})(?![a-z])[\w.-]{{0,40}}+)"
_NAME_CLUE = rf"{WORD}(?:(?-i:[A-Z0-9_.-])[\w.-]*)?"
_ASSIGNED = rf"""(?i:{WORD})(?:[A-Z0-9_.-][\w.-]{{0,39}})?["']?\]?[ \t]*(?:string |\?)?[:=]"""
_QUOTED = r"""[^\s"'`,:;)\]}](?(single)[^"'`\r\n]*+|[^"\r\n]*+)"""
_BARE = r"""[^\s"'`=,;&|<>()\[\]{}][^\s"'`,;&|<>()\[\]{}]*+"""
_QUOTE = r"""(?P<resume>(?:[\[b]|SecretStr\()?(?P<quote>"|(?P<single>['`])))"""
_VALUE = rf"""{_QUOTE}?(?P<secret>(?(quote){_QUOTED}|{_BARE}))"""
_GAP_CLUE = r"""(?:[\\"' \t]|\\[tu]\w*)*"""
_VALUE_CLUE = r"""(?:[\\"' \t\[=>]|\\t|b\\*")*(?:[^\s"{\\]|\\+[^"\\])(?:[^\s"]{5}|[^\s"]*[ \t])"""
# A line may start with its number, or with the mark of a diff or of `grep -n`.
_MARGIN = r"[ \t]*+(?:\d++(?:→|[:|-])?)?[ \t]*+[+-]?[ \t]*+"
_NEXT_MEMBER = rf"""["']?,?(?:[ \t\r]*+\n{_MARGIN}|[ \t]*+)["']?"""
_PUNCTUATION = re.compile(r"[,;&|<>()\[\]{}]")
_MORE_SETTINGS = re.compile(r"[;&,]\w++=|&&|\|\|")
_IS = r"""["']?[ \t]*+[:=][ \t]*+"""


def _name_in(match: re.Match[str]) -> str:
    start = match.start("name")
    before = _NAME_BACKWARDS.match(match.string[max(0, start - _LONGEST_NAME) : start][::-1])
    return (before[0][::-1] if before else "") + match["name"]


def _is_assigned(match: re.Match[str]) -> bool:
    name, operator = _name_in(match), match["operator"]
    value, style = match["secret"], _style_of(match)
    if not match["quote"] and (match["call"] or operator.startswith('"')):  # or a number in JSON
        return False
    if name == "PASS" and operator != "=":  # a test's result
        return False
    # A query, a connection string and a file of properties hold no variables.
    is_listed = match.string.endswith((f";{name}", f"?{name}", f"&{name}"), 0, match.end("name"))
    is_setting = name.isupper() or name.startswith("--") or is_listed or name.count(".") > 1
    if operator in ("=", ":-") and is_setting:
        style = "shell"
    elif operator == ": " and match["last"] is not None:  # a header, or a variable in YAML
        style = "quoted" if "-" in name or (name.isupper() and value.islower()) else style
    return is_secret(name, value, style)


def _style_of(match: re.Match[str]) -> Style:
    # Prose puts code in backticks.
    return "bare" if match["quote"] in (None, "`") else "quoted"


def _is_set(match: re.Match[str]) -> bool:
    style = "shell" if match["verb"] == "ENV" else _style_of(match)
    return is_secret(match["name"], match["secret"], style)


def _fills_its_line(match: re.Match[str]) -> bool:
    # In a file of variables, a value may hold what a shell would stop at.
    name, value = _name_in(match), match["secret"]
    is_code = value.endswith((",", ";", ")", "]", "}")) or _MORE_SETTINGS.search(value)
    if is_code or not name.isupper() or not _PUNCTUATION.search(value):
        return False
    return is_secret(name, value, "shell")


def _is_flag_value(match: re.Match[str]) -> bool:
    # Help texts and prose have a word after a flag too.
    name, value = match["name"], match["secret"]
    if value.startswith("-") or name.startswith(("--no-", "--ask-")) or name.endswith("-stdin"):
        return False
    is_word = value.isalpha() and (value.isupper() or not name.endswith("password"))
    return is_secret(name, value, "bare" if is_word and not match["quote"] else "quoted")


def _is_named(match: re.Match[str]) -> bool:
    return is_secret(_name_in(match), match["secret"], "quoted")


def _is_default(match: re.Match[str]) -> bool:
    """The second argument of a call such as `setenv`, and no mere neighbour in a list of names."""
    name = _name_in(match)
    opens = match.string.endswith(("('" + name, '("' + name), 0, match.end("name"))
    return opens and is_secret(name, match["secret"], "quoted" if name.isupper() else "bare")


def _is_given(match: re.Match[str]) -> bool:
    return not STAND_IN.fullmatch(match["secret"])


def _is_credential(match: re.Match[str]) -> bool:
    return is_credential(match["secret"], has_scheme=bool(match.groupdict().get("scheme")))


_RANDOM_RUN = re.compile(r"[A-Za-z0-9+/]{16}")


def _has_random_run(match: re.Match[str]) -> bool:
    return bool(_RANDOM_RUN.search(match["secret"]))


_COOKIE = re.compile(r"(?<![\w.-])(?P<name>[\w.-]++)=(?P<secret>[^\s;,]{6,}+)", re.ASCII)
_SESSION = re.compile(r"(?i)sess|sid\b|auth|token|jwt")


@dataclass(frozen=True, slots=True, eq=False)
class _Cookies:
    """Finds each secret cookie of a header apart, so that a line that was cut still compares."""

    kind = "secret"
    clue = rf"cookie(?:\x12|{_GAP_CLUE}[:=]| )|curl .*-b "
    header: re.Pattern[str]

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        for header in self.header.finditer(text):
            for one in _COOKIE.finditer(text, *header.span("cookies")):
                value = one["secret"]
                is_session = _SESSION.search(one["name"]) and _is_given(one)
                if "[redacted:" not in value and (is_session or is_random(value)):
                    yield one.span("secret")


_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_CREDENTIAL = r"(?P<secret>[\w.~+/-]{8,}+=*+)"
_ARGUMENT = r"""["']?(?P<secret>[^\s"'`;&|<>()]{3,}+)"""
_IN_COMMAND = r"""\b[^\n|;&]{0,300}?[ ]"""

# In order: a token of a known format gets that kind wherever it stands.
RULES: tuple[Finder, ...] = (
    _rule(
        "private-key",
        "-----begin ",
        rf"""(?x)(?P<secret> -----BEGIN[ ](?-x:{_KEY_LABEL})
            (?: (?>(?:[^"'`()\[-]++|-(?!----))*) -----END[ ](?-x:{_KEY_LABEL})
              | (?>(?:[^"A-Za-z\[]{{0,16}}?[A-Za-z0-9+/=]{{16,}}+)+)  # cut off before its end
            ))""",
        _has_random_run,
    ),
    _format("jwt", r"\.eyj", r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*+"),
    *(_format(kind, _start_of(shape), shape) for kind, shape in FORMATS.items()),
    _format("api-key", r"sk-[\w-]{20}", r"sk-[\w-]{20,}+", _has_random_run),
    _format("aws-key-id", r"(?-i:A[KS]IA[A-Z0-9]{16})", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _format("google-key", "(?-i:AIza)", r"AIza[\w-]{35}(?![\w+/-])"),
    _rule("telegram-token", r"\d(?-i::AA)", r"(?<!\d)(?P<secret>\d{8,10}:AA[\w-]{32,}+)"),
    _rule(
        "webhook-secret",
        r"hooks\.slack\.com",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[A-Z]\w++(?:/[\w-]++){2,3})",
    ),
    _rule(
        "webhook-secret",
        r"discord(?:app)?\.com",
        r"discord(?:app)?\.com/api/webhooks/\d++/(?P<secret>[\w-]{16,}+)",
    ),
    # In a URL: a password, a key in place of a user, and a signature.
    _placed(r":\\*/\\*/[^\s/@]*@", r"""://[^\s"/:@\[]*+:(?P<secret>[^\s"/?#]+)@""", _is_given),
    _placed(
        r":\\*/\\*/[^\s/@:]*@",
        r"""://(?P<secret>[^\s"/?#:@\[]{8,}+)@""",
        lambda match: is_secret("token", match["secret"], "bare"),
    ),
    _placed(
        r"(?:sig|signature)(?:=|\\+u003d)",
        r"(?i)[?&;](?:[\w-]{1,20}-)?sig(?:nature)?=(?P<secret>[\w%+/=.~-]{8,}+)",
        _is_given,
    ),
    _placed(
        "authorization",
        r"""(?i)authorization["']?\]?[ \t]*+(?:=|:(?=[ \t"'\[]|b)|,(?= ?["']b))[ \t]*+\[?["']?"""
        rf"(?P<scheme>(?:basic|bearer|token|bot|apikey) ++)?{_CREDENTIAL}",
        _is_credential,
        "(?i)authorization",
    ),
    _placed("bearer ", rf"(?i)\bbearer ++{_CREDENTIAL}", _is_credential, "(?i)bearer "),
    _Cookies(
        re.compile(
            r"""(?i)(?:cookie["']?[ \t]*+[:=]|--cookie |(?<= )-b )[ \t]*+"""
            r"""\[?["']?(?P<cookies>[^"'`\r\n]++)"""
        )
    ),
    _placed(
        rf"{_NAME_CLUE}(?:=|\\+u003d)\S*[,;&|<>()\[\]{{}}\\]",
        rf"""{_NAME}=(?!=)(?P<secret>[^\s"'`]++)(?P<last>(?![^\r\n"]))?""",
        lambda match: match["last"] is not None and _fills_its_line(match),
        _ASSIGNED,
    ),
    # NAME=value, "name": "value", env["NAME"] = "value", name: str = "value".
    _placed(
        # The name may also end the key of an attribute that holds text.
        rf"{_NAME_CLUE}(?:\x12[\x80-\xff]*[\x00-\x7f][\n*:]"
        rf"|{_GAP_CLUE}\]?{_GAP_CLUE}(?:string |\?)?[:=]{_VALUE_CLUE})",
        rf"""(?x){_NAME}(?!:[0-9a-f]{{12}}\])  # which ends a placeholder
            (?P<operator> (?: :[ ]?[\w&<>.|\[\]' ]{{1,40}}?(?=[ ]=[ ]) | [ ]string(?=[ ]=) )?
                          ["']?\]?[ \t]*+ (?: [:?]=|=>|=|:-|:(?=[ \t"'\[])|(?<=-Key): ) [ \t]*+ )
            (?-x:{_VALUE})(?=(?P<call>[(\[])?)(?P<last>(?![^\r\n"']))?""",
        _is_assigned,
        _ASSIGNED,
    ),
    # --name value, on a command line or in a list of arguments.
    _placed(
        rf"--[\w-]*{WORD}| -(?:password|token) ",
        rf"""(?<![\w-])(?P<name>--[\w-]{{1,60}}+|-password|-token)"""
        rf"""(?:[ ]++|["'],[ ]?(?=["'])){_VALUE}""",
        _is_flag_value,
        r"""-(?:-[\w-]{1,60}|password|token)[ "']""",
    ),
    # name: NAME, value: value. Also as XML's attributes, and as OTLP/JSON has an attribute.
    _placed(
        rf"{_NAME_CLUE}(?:[^a-z]|\\[nrt]|\\u\w{{4}})+value"
        rf"|(?s:(?:name|key)\x12.\n.)[\w.-]*{WORD}",
        rf"""(?i:name|key){_IS}["']?(?P<name>[\w.-]{{1,80}}+){_NEXT_MEMBER}"""
        rf"""(?i:value){_IS}(?:\{{\s*+"stringValue"{_IS})?{_VALUE}""",
        _is_named,
        r"""(?i)(?:name|key)["']?[ \t]*[:=][ \t]*["']?[\w.-]+[^a-z]+value""",
    ),
    _placed(
        rf'value{_GAP_CLUE}:{_GAP_CLUE}[^"\n]*(?:"[^"]*"\\*)?(?:name|key)'
        rf"{_GAP_CLUE}:{_GAP_CLUE}[\w.-]*{WORD}",
        rf""""(?i:value)"{_IS}"(?P<secret>[^\s",:][^"\r\n]*+)",\s*+{_MARGIN}"""
        rf""""(?i:name|key)"{_IS}"(?P<name>[\w.-]++)""",
        _is_named,
    ),
    _placed(
        rf"""\(\\*["'][\w.-]*{_NAME_CLUE}\\*["'], ?\\*["']""",
        rf"""{_NAME}["'],[ ]?(?=["']){_VALUE}""",
        _is_default,
        rf"""(?i:{WORD})[\w.-]{{0,40}}["'], ?["']""",
    ),
    _placed(
        rf"{_NAME_CLUE}(?:>|\\+u003e)[^\s<]{{6}}",
        rf"""{_NAME}>(?P<secret>[^\s"<>]++)</""",
        _is_named,
        rf"(?i:{WORD})[\w.-]{{0,40}}>",
    ),
    _placed(
        rf"(?:env|define|setx?) [\w.-]*{WORD}",
        rf"\b(?P<verb>ENV|define|set(?:env|x)?) (?P<name>[\w.-]++) ++{_VALUE}",
        _is_set,
        r"(?:ENV|define|set(?:env|x)?) ",
    ),
    # Programs and files that mark a password in a way of their own.
    _placed(
        "mysql|mariadb",
        rf"\b(?:mysql(?:dump|admin)?|mariadb){_IN_COMMAND}-p{_ARGUMENT}",
        _is_given,
        "mysql|mariadb",
    ),
    _placed(
        r"sshpass -p|(?:docker|podman|registry|az)[\\ ]+login|redis-cli",
        rf"\b(?:sshpass -p|(?:docker|podman|registry|az) login{_IN_COMMAND}-p"
        rf"|redis-cli{_IN_COMMAND}-a) {_ARGUMENT}",
        _is_given,
        "sshpass|docker|podman|registry|az login|redis-cli",
    ),
    _placed(
        r"""(?: -u|--user)[ =]?[^\s:]*:""",
        r"""(?:[ ]-u[ ]?|--user[ =])["']?(?!\d+:)[\w.@-]{1,80}+:(?!/)"""
        r"""(?P<secret>[^\s"'`;&|<>()]{6,}+)""",
        _is_given,
    ),
    _placed(
        r"login \S+(?:[^a-z]|\\[nrt]|\\u\w{4})+password ",  # .netrc
        r"\bmachine \S{1,200}+[\s\d→:|]++login \S{1,200}+[\s\d→:|]++password " + _ARGUMENT,
        _is_given,
    ),
    _placed(
        r":[56]432:",  # .pgpass
        r""":[56]432:[\w*-]{1,63}+:[\w*.-]{1,63}+:(?P<secret>[^\s"':]{3,}+)(?![^\s"'])""",
        _is_given,
    ),
    _placed(
        r"(?-i:PASSWORD|IDENTIFIED BY) (?:'|\\+u0027)",
        r"""\b(?:PASSWORD|IDENTIFIED BY) '(?P<secret>[^\s"']{3,}+)'""",
        _is_given,
    ),
)
