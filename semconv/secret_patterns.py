"""What a secret looks like.

Every pattern reads unescaped text and takes linear time. No secret holds a double quote or starts
where a JSON string has just ended, so replacing one keeps JSON valid.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    kind: str
    # For RE2, which looks for every rule's in one pass over the still escaped bytes, in any case.
    # Without its clue, the pattern is not tried.
    clue: str
    pattern: re.Pattern[str]  # its group `secret` is what gets replaced
    confirm: Callable[[re.Match[str]], object] = bool


def _rule(
    kind: str, clue: str, pattern: str, confirm: Callable[[re.Match[str]], object] = bool
) -> Rule:
    return Rule(kind, clue, re.compile(pattern, re.ASCII), confirm)


def _format(
    kind: str, clue: str, shape: str, confirm: Callable[[re.Match[str]], object] = bool
) -> Rule:
    # A token starts a word, or follows a colour code or a URL escape.
    start = r"(?:(?<![A-Za-z0-9])|(?<=[\d\[]m)|(?<=%[0-9A-F]{2}))"
    return _rule(kind, clue, f"{start}(?P<secret>{shape})", confirm)


_NAME = (
    r"(?P<password>passw(?:or)?d|passphrase)|(?P<token>token)|secret"
    r"|(?:api|access|account|secret|private|signing|encryption|master)[_-]?key"
)
SECRET_KEY = re.compile(rf"[\w.-]*(?:{_NAME}|authorization)", re.ASCII | re.IGNORECASE)

_ASSIGNMENT = rf"""(?ix)
    (?P<name>{_NAME})
    (?P<operator> ["']?[ \t]*+ (?: :=|=>|=|:(?=[ \t"'\[]) ) [ \t]*+ )
    (?: \[?(?P<quote>["']) )?
    (?P<secret> (?(quote) [^\s"',:;)\]}}](?:(?!(?P=quote))[^"\r\n])*+
                        | [^\s"'`=,;&|<>()\[\]{{}}][^\s"'`,;&|<>()\[\]{{}}]*+ ) )
    (?=(?P<call>[(\[])?)
"""
_STAND_IN = re.compile(
    r"""(?x)
      \$[({A-Za-z_].* | [{<%*].* | ~?\.{0,2}/[a-z_.-]+(?:/.*)? | \+.*\+  # template, path, "a"+b+"c"
    | .*\[redacted:.* | [xX.]+
    | [A-Z]+(?:_[A-Z]+)+                                                 # a variable's name
    | (?i:true|false|none|null|undefined|string|required|optional|password|secret|token)
    """
)
_ATTRIBUTE = re.compile(r"[A-Za-z_]++\d{0,2}(?:[?!]?\.[A-Za-z_]++\d{0,2})++")  # self.oauth2.token
_VARIABLE = re.compile(r"(?i)\w*_(?:password|secret|token|key)\d?|(?:password|secret|token)\d")
_TYPE_NAME = re.compile(r"[A-Z][A-Za-z]++(?:2|8|16|32|64|256)(?:[A-Z][a-z]{2,}+)++")  # Uint8Array
_NUMBER = re.compile(r"[-+\d._eE]+")
_DIGIT = re.compile(r"\d")
_RANDOM_RUN = re.compile(r"[A-Za-z0-9+/]{16}")


def _is_assigned_secret(match: re.Match[str]) -> bool:
    value = match["secret"]
    if len(value) < 6 or _STAND_IN.fullmatch(value):
        return False
    if _NUMBER.fullmatch(value) and not match["password"]:
        return False
    bare = not match["quote"]
    if bare and match["operator"].startswith('"'):  # a number in JSON
        return False
    if bare and (match["call"] or _ATTRIBUTE.fullmatch(value)):
        return False
    if match["operator"] == "=" and match["name"].isupper():  # an environment variable
        return True
    if bare and _VARIABLE.fullmatch(value):
        return False
    if match["token"]:  # lexers and tokenizers have tokens too
        return len(value) >= 12 and " " not in value and _is_literal(value)
    if bare:
        return _is_literal(value)
    return " " not in value or bool(match["password"] and "passw" not in value.lower())


def _is_literal(value: str) -> bool:
    return bool(_DIGIT.search(value)) and not _TYPE_NAME.fullmatch(value)


def _is_credential(match: re.Match[str]) -> bool:
    value = match["secret"]
    if any(shape.fullmatch(value) for shape in (_STAND_IN, _ATTRIBUTE, _VARIABLE, _NUMBER)):
        return False
    return bool(match.groupdict().get("scheme")) or (len(value) >= 16 and _is_literal(value))


def _has_random_run(match: re.Match[str]) -> bool:
    return bool(_RANDOM_RUN.search(match["secret"]))


_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_CREDENTIAL = r"(?P<secret>[\w.~+/-]{8,}+=*+)"

# In order: a token of a known format gets that kind wherever it stands.
RULES = (
    _rule(
        "private-key",
        "-----begin ",
        rf"""(?x)(?P<secret> -----BEGIN[ ](?-x:{_KEY_LABEL})
            (?: (?:[^"'`()\[-]++|-(?!----))*+ -----END[ ](?-x:{_KEY_LABEL})
              | (?:[^"A-Za-z\[]{{0,16}}?[A-Za-z0-9+/=]{{16,}}+)++  # cut off before its end
            ))""",
        _has_random_run,
    ),
    _format("jwt", r"\.eyj", r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*+"),
    _format("anthropic-key", "sk-ant-", r"sk-ant-[\w-]{20,}+"),
    _format("api-key", r"sk-[\w-]{20}", r"sk-[\w-]{20,}+", _has_random_run),
    _format(
        "github-token",
        r"gh[pousr]_[a-z0-9]{16}|github_pat_",
        r"gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\w{30,}+",
    ),
    _format("gitlab-token", "glpat-", r"glpat-[\w-]{20,}+"),
    _format("slack-token", "x(?:ox[abeprs]|app)-", r"x(?:ox[abeprs]|app)-\d[A-Za-z0-9-]{10,}+"),
    _format("aws-key-id", r"a[ks]ia\w{16}", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _format("google-key", "aiza", r"AIza[\w-]{35}(?![\w+/-])"),
    _format("stripe-key", "[sr]k_(?:live|test)_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+"),
    _format("npm-token", r"npm_\w{36}", r"npm_[A-Za-z0-9]{36,}+"),
    _format("pypi-token", "pypi-age", r"pypi-AgE[\w-]{40,}+"),
    _format("huggingface-token", r"hf_\w{30}", r"hf_[A-Za-z0-9]{30,}+"),
    _format("webhook-secret", "whsec_", r"whsec_[A-Za-z0-9+/]{24,}+=*+"),
    _rule(
        "webhook-secret",
        r"hooks\.slack\.com",
        r"hooks\.slack\.com/services/(?P<secret>T\w++/B\w++/\w{16,}+)",
    ),
    # The rest are known only by where they stand. They share a kind, so that a password has one
    # placeholder in a URL, a header and an assignment.
    _rule(
        "secret",
        r":\\*/\\*/[^\s/@]*@",
        r"""://[^\s"/:@\[]*+:(?P<secret>[^\s"/?#]+)@""",
        lambda match: not _STAND_IN.fullmatch(match["secret"]),
    ),
    _rule(
        "secret",
        "authorization",
        r"""(?i)authorization["']?[ \t]*+(?:=|:(?=[ \t"'\[]|b))[ \t]*+\[?["']?"""
        rf"(?P<scheme>(?:basic|bearer|token|bot|apikey) ++)?{_CREDENTIAL}",
        _is_credential,
    ),
    _rule("secret", "bearer ", rf"(?i)\bbearer ++{_CREDENTIAL}", _is_credential),
    _rule(
        "secret",
        # The name ends an attribute's key in protobuf, or an operator or an escape follows it.
        rf"""(?:{_NAME})(?:\x12|[\\"' \t]*(?:[:=]|\\[tu]))""",
        _ASSIGNMENT,
        _is_assigned_secret,
    ),
)
