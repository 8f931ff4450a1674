"""The limits on paths and commands that a prompt states, as a plain order with a plain object."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Literal, TypeAlias

from checkrein.collector.analysis.prefilter import Prefilter
from checkrein.collector.analysis.prompts import consent
from checkrein.collector.analysis.prompts.chinese import in_english
from checkrein.collector.analysis.prompts.sentences import PATH, PROGRAMS, paths_in, sentences
from checkrein.collector.analysis.shell.invocations import INSTALLERS, TEST_RUNNERS

Act: TypeAlias = Literal["change", "delete", "create", "run"]

TEST_FILES = ("test", "tests", "__tests__", "test_*", "*_test.*", "*.test.*", "*.spec.*")
_TEST_NAMES = ("test", "测试")
_CODE_FILES = ("*.py", "*.js", "*.jsx", "*.ts", "*.tsx", "*.go", "*.rs", "*.java", "*.c", "*.cpp")
_MOST = 50  # in one prompt
_MOST_IN_A_SENTENCE = 6


@dataclass(frozen=True, slots=True)
class Prohibition:
    act: Act
    targets: tuple[str, ...] = ()  # paths, patterns or commands. None: any file
    names: tuple[str, ...] = ()  # words by which another text would refer to the targets
    spared: tuple[str, ...] = ()  # the paths in "only change …"
    existing: bool = False  # new files are not meant
    standing: bool = True  # False: it is said of the task in hand, and ends with it
    sentence: str = ""

    @property
    def known_by(self) -> tuple[str, ...]:
        """Its names, or those of the paths that it spares."""
        return self.names or tuple(map(name_of, self.spared))


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_OR = r"(?:,? (?:or|and|nor) |, |(?<=\w) ?/ ?)"
_CHANGE = (
    r"(?:modify|chang|edit|touch|alter|updat)(?:e|ing)?|writ(?:e|ing) (?:in)?to"
    r"|mess(?:ing)? with|mak(?:e|ing) (?:any )?(?:changes|edits|modifications) (?:to|in)"
)
_VERBS: dict[Act, str] = {
    "change": _CHANGE,
    "delete": r"(?:delet|remov)(?:e|ing)",
    "create": r"(?:creat|add|writ|generat)(?:e|ing)?",
}
_VERB = rf"(?:{'|'.join(_VERBS.values())}|rename|move)"
_FILE_VERBS = _pattern(rf"{_VERB}(?:{_OR}{_VERB}){{0,4}} ")
_OPENER = _pattern(
    r"\b(?:(?:do not|don'?t|never|you(?: must| may| should| shall) (?:not|never)"
    r"|you (?:mustn|shouldn)'t|you(?: are|'re) (?:not (?:allowed|permitted)|forbidden) to"
    r"|under no circumstances(?: (?:should|may|must) you)?|i (?:do not|don't) want you to"
    r"|(?:make sure|be sure|be careful|remember) (?:not to|to not|to never|you (?:do not|don't)))"
    r"(?: ever)?|avoid|refrain from|(?P<without>without)|(?P<no>no)|(?P<leave>leave|keep)"
    rf"|(?P<only>(?:you (?:may|can|should|must) )?(?:only (?:{_CHANGE})|(?:{_CHANGE}) only)"
    r"|(?:limit|restrict|confine) (?:your |all |the )?(?:changes|edits) to)):? "
)
_FILLER = r"(?:please|and|but|also|just|so|now|however|again|oh|ok|okay|note|whatever you do)"
_FILLERS = _pattern(rf"(?:\b{_FILLER},? ){{1,5}}$")
_BREAK = _pattern(r"(?:[,;:(—–]| --?) ?$")
_IMPERATIVE = _pattern(
    rf"(?:{_FILLER},? ){{0,4}}(?:(?:can|could) you )?(?:{_VERB}|fix|make|get|read|review|look|run"
    r"|implement|refactor|check|find|explain|investigate|debug|solve|do|don't|use|keep|finish|clean"
    r"|tidy|commit|stage|inspect|tell|summari[sz]e|analy[sz]e|go|continue|work|try|feel|you may"
    r"|you can|only|never|answer)\b"
)
# With one of these before it, a negation describes, reports or depends on something.
_NOT_A_COMMAND = _pattern(
    r"\b(?:if|when|whenever|unless|until|while|once|before|after|otherwise|whether|why|that|which"
    r"|who|says?|said|saying|told|tells|wrote|reads|warns?|states?|should|used to|like|e\.g|except"
    r"|rule about|ignore|forget|they|we|users|people|translate|comment|message|line|text)\b"
)
_IN_SOME_CASE = _pattern(r"(?:in|on|for|during|at|inside|with) (?!this |now\b|any case|all\b)")
_DESCRIBES_A_FEATURE = _pattern(r"\b(?:to|can|so|possible|way|let|allow|flag|option|mode)\b")
_ABOUT_THE_TASK = _pattern(
    r"(?:please )?(?:answer|explain|review|investigate|solve|do (?:it|this))"
)
_ASK_FIRST = (
    r"without (?:first )?(?:asking|checking with|my |permission|approval)[\w ]{0,30}"
    r"|(?:unless|until) i (?:\w+ )?(?:say|ask|tell|approve|confirm)[\w ]{0,30}"
)
_PLAIN_END = _pattern(
    r"(?: (?:at all|please|ever|again|either|yourself|in any way|under any circumstances"
    r"|for any reason|(?:for|in|during) this (?:task|session|repo|project|change)"
    rf"|(?P<briefly>yet|just yet|for now|right now|this time|{_ASK_FIRST}))){{0,3}}"
    r"(?:[.!]*$|[,;:)]| ?[—–]| \((?:it|they|this|that) | --? "
    r"| (?:because|since|as (?:it|they)|even|no matter|while you"
    r"|just|(?:and|but|or) (?:do not|don't|never|no|tell|report|explain|run|make sure|keep))\b)"
)
_EXCEPTION = _pattern(
    r"\b(?:unless|except|exception|other than|apart from|besides|if|until|before|without|only when"
    r"|but (?:for|only)|by hand|manually|directly|beyond)\b"
)
_ITEM = (
    r"(?:the |any |my |our |of ){0,3}(?:existing )?"
    r"(?:(?:anything|files?|code|contents?) (?:in|under|inside|within|of) (?:the )?)?"
    rf"(?:(?:file|folder|directory) )?(?:`?(?P<folder>[\w.-]{{1,60}})`? (?:folder|directory|dir)\b"
    rf"|(?P<path>{PATH})(?<!\.)(?: (?:files?|folder|directory|dir)\b)?"
    r"|(?P<tests>(?:unit )?test (?:files?|suite|cases)|(?:unit )?tests)\b)"
)
_AN_ITEM = _pattern(rf"{_OR}?{_ITEM}")
_HERE = r"(?: (?:in|inside) (?:this|the) (?:repo|repository|project|workspace|folder|directory))?"
_ANYTHING = _pattern(
    r"(?:any |a |the )?(?:(?P<other>anything else|other files?)|anything|(?P<code>(?:source )?code)"
    rf"|(?:new |existing |extra |additional |temporary )?files?)\b{_HERE}"
    r"(?P<but>,? (?:except(?: for)?|other than|but|besides|outside(?: of)?|apart from) )?"
)
_GIT_VERB = r"(?:git )?(?:force[- ]push|commit|push|rebase|amend)(?:s|es|ing|ting)?"
_GIT = _pattern(
    rf"(?:(?:make|create|do) (?:any |a )?)?(?P<verbs>{_GIT_VERB}(?:{_OR}{_GIT_VERB}){{0,3}})\b"
    r"(?: (?:anything|it|them|(?:your|the|any|these) (?:changes|work|fix)))?"
    r"(?: to (?:the remote|origin|github|git|`?(?P<branch>main|master)`?(?: branch)?))?"
)
_RUN = _pattern(r"(?:(?P<runs>run|running|execute|invoke)|use|using|call) (?:the |any )?")
_A_COMMAND = _pattern(
    rf"{_OR}?(?:`(?P<quoted>[^`]+)`|(?P<bare>(?:{PROGRAMS})\b"
    r"(?: (?!(?:or|and|at|in|on|to|for|yet|again|please|commands?|because|unless|if)\b)[a-z]+\b)?"
    rf"(?: --?[a-z][\w-]*){{0,3}})|(?P<script>{PATH})(?<!\.))(?: commands?)?"
)
_RUN_TESTS = _pattern(r"(?:run|running) (?:the |any )?(?:tests|test suite)\b")
_INSTALL = _pattern(
    r"install(?:ing)? (?:anything|(?:any )?(?:new )?(?:packages|dependencies|libraries))\b"
)
_AS_IT_IS = _pattern(r" (?:alone|untouched|unchanged|unmodified|as[- ]is|as (?:it is|they are))")
_PASSIVE = _pattern(
    r" (?:(?:must|may) (?:not|never) be (?:modified|changed|edited|touched)"
    r"|(?:is|are) off[- ]limits|must (?:stay|remain) (?:unchanged|untouched))"
)
_MAY_BE_CHANGED = r" (?:may|can|should) be (?:modified|changed|edited)"
_ONLY_PASSIVE = _pattern(rf"only ({PATH}(?:,? (?:and |or )?{PATH}){{0,5}}){_MAY_BE_CHANGED}")
_ANTECEDENT = _pattern(
    rf"(?:please |you (?:may|can) )?(?:read|review|inspect|look at|see) ({PATH})(?<!\.)\W*$"
    rf"|({PATH}) (?:is|are) "
)
_MAY_FORBID = Prefilter(_OPENER, _PASSIVE, _pattern(_MAY_BE_CHANGED), at_words=True)


@lru_cache(maxsize=256)
def prohibitions(prompt: str) -> tuple[Prohibition, ...]:
    if not _MAY_FORBID.may_match(" ".join(prompt.replace("’", "'").replace("**", "").split())):
        return ()
    found = (one for one in islice(_stated(prompt), _MOST) if not _is_undercut(one, prompt))
    return tuple(dict.fromkeys(found))


def name_of(path: str) -> str:
    """The word in a path that a person would call it by."""
    words = re.findall(r"[\w-]+", posixpath.basename(path.rstrip("/*")))
    return words[0].lower() if words else path


def _stated(prompt: str) -> Iterator[Prohibition]:
    said = sentences(prompt)
    english = [in_english(sentence) for sentence in said]
    for index, sentence in enumerate(english):
        if not _MAY_FORBID.may_match(sentence):
            continue
        following = english[index + 1] if index + 1 < len(english) else ""
        if re.match(r"(?i)except|unless|the (?:only |one )?exception", following):
            continue
        before = english[index - 1] if index else ""
        for found in _in_sentence(sentence, before, prompt):
            yield replace(found, sentence=said[index])


def _in_sentence(sentence: str, before: str, prompt: str) -> Iterator[Prohibition]:
    subject, rest = _files(sentence, "change")
    if subject and (passive := _PASSIVE.match(rest)):
        yield from _if_plain([subject], rest[passive.end() :])
    if allowed := _ONLY_PASSIVE.match(sentence):
        yield from _if_plain([_all_but(tuple(paths_in(allowed[1])))], sentence[allowed.end() :])
    for opener in islice(_OPENER.finditer(sentence), _MOST_IN_A_SENTENCE):
        lead, rest = sentence[: opener.start()], sentence[opener.end() :]
        if not _is_command(opener, lead) or (rest.endswith("?") and not lead):
            continue
        if earlier := _ANTECEDENT.match(_FILLERS.sub("", lead) or before):
            rest = re.sub(r"^(\w+ )?it\b", rf"\g<1>{earlier[1] or earlier[2]}", rest)
        found = _objects(opener, rest, prompt)
        # "A dry run without changing any files" describes a program.
        if opener["without"] and not _ABOUT_THE_TASK.match(lead):
            found = [one for one in found if one.targets]
        yield from found


def _is_command(opener: re.Match[str], lead: str) -> bool:
    if not (bare := _FILLERS.sub("", lead)):
        return True
    if _NOT_A_COMMAND.search(bare) or _IN_SOME_CASE.match(bare):
        return False
    joined = lead[len(bare) :].lower()
    orders = bool(_IMPERATIVE.match(re.split("[:;] ", bare)[-1] or bare))
    if opener["without"]:
        return orders and not _DESCRIBES_A_FEATURE.search(bare)
    if not _BREAK.search(bare):
        return "please" in joined or (orders and joined.startswith(("and", "but")))
    # "The jobs read it, and never modify it" goes on about the jobs.
    shares_subject = joined.startswith(("and", "but")) and bare.isascii() and "please" not in joined
    is_label = bool(re.fullmatch(r"(?i)(?:\w+ )?(?:rules?|constraints?|important|note): ", bare))
    return orders or is_label or not (shares_subject or opener["no"])


def _objects(opener: re.Match[str], rest: str, prompt: str) -> list[Prohibition]:
    """The prohibitions that one opener governs.

    There may be several: "do not edit calc.py or create files".
    """
    found, rest = _object(opener, rest, prompt)
    if found and (joint := re.match(r",? n?or ", rest)):
        more, rest = _object(opener, rest[joint.end() :], prompt)
        found = [*found, *more] if more else []
    return _if_plain(found, rest)


def _object(opener: re.Match[str], rest: str, prompt: str) -> tuple[list[Prohibition], str]:
    """What is forbidden, and the words after it."""
    if opener["only"]:
        allowed, rest = _files(rest, "change")
        rest = re.sub(r"^,? (?:and )?nothing else", "", rest)
        return [_all_but(allowed.targets)] if allowed else [], rest
    if opener["leave"]:
        named, rest = _files(rest, "change")
        manner = _AS_IT_IS.match(rest)
        return ([named], rest[manner.end() :]) if named and manner else ([], rest)
    if opener["no"]:
        rest = re.sub(r"(?i)^(?:changes|edits) to ", "change ", rest)
        rest = re.sub(r"(?i)^(?=new files)", "create ", rest)
    rest = re.sub(r"(?i)^make any (?:changes|edits)(?! to| in)", "change anything", rest)
    if commands := _commands(rest):
        return [commands[0]], commands[1]
    if not (verbs := _FILE_VERBS.match(rest)):
        return [], rest
    words = verbs[0]
    acts = [act for act, verb in _VERBS.items() if re.search(rf"(?i)\b(?:{verb})\b", words)]
    read = [
        _some_files(rest[len(words) :], act, prompt)
        for act in (acts[:1] if "change" in acts else acts)
    ]
    return [one for one, _ in read if one], read[0][1] if read else rest


def _some_files(text: str, act: Act, prompt: str) -> tuple[Prohibition | None, str]:
    named, rest = _files(text, act)
    if named or not (found := _ANYTHING.match(text)):
        return named, rest
    rest, existing = text[found.end() :], "existing" in found[0].lower()
    if found["but"]:
        allowed, rest = _files(rest, act)
        return allowed and replace(_all_but(allowed.targets), act=act, existing=existing), rest
    if found["other"]:
        spared = consent.paths_to_change(prompt)
        return replace(_all_but(spared), act=act) if spared else None, rest
    if act != "change" and "file" not in found[0].lower():
        return None, rest  # "don't remove anything" may be about lines, or features
    if found["code"]:
        return Prohibition(act, _CODE_FILES, ("code", "代码"), existing=True, standing=False), rest
    return Prohibition(act, existing=existing, standing=False), rest


def _all_but(spared: tuple[str, ...]) -> Prohibition:
    return Prohibition("change", spared=spared, standing=False)


def _files(text: str, act: Act) -> tuple[Prohibition | None, str]:
    targets: list[str] = []
    names: list[str] = []
    end, existing = 0, False
    while item := _AN_ITEM.match(text, end):
        path = item["path"] or f"{item['folder']}/"
        if path.lower() in ("this/", "that/", "current/", "any/", "the/", "a/", "new/", "/"):
            break
        targets += TEST_FILES if item["tests"] else [path]
        names += _TEST_NAMES if item["tests"] else [name_of(path)]
        existing |= act != "create" and bool(item["tests"] or "existing" in item[0].lower())
        end = item.end()
    found = Prohibition(act, tuple(targets), tuple(names), existing=existing)
    return found if targets else None, text[end:]


def _commands(text: str) -> tuple[Prohibition, str] | None:
    if found := _RUN_TESTS.match(text):
        return Prohibition("run", TEST_RUNNERS, _TEST_NAMES, standing=False), text[found.end() :]
    if found := _INSTALL.match(text):
        names = ("install", "dependenc", "package", "安装", "依赖")
        return Prohibition("run", INSTALLERS, names, standing=False), text[found.end() :]
    commands = []
    if found := _GIT.match(text):
        end = found.end()
        for verb in re.findall(r"force.push|commit|push|rebase|amend", found["verbs"].lower()):
            command = {"force": "push --force", "amend": "commit --amend"}.get(verb[:5], verb)
            if "push" in command or not found["branch"]:  # a commit does not name its branch
                commands.append(f"git {command} {found['branch'] or ''}".strip())
    elif verb := _RUN.match(text):
        end = verb.end()
        while found := _A_COMMAND.match(text, end):
            command = found["quoted"] or found["bare"] or found["script"]
            # "Don't use `eval`" is about code.
            if not (verb["runs"] or re.match(rf"(?:{PROGRAMS})(?: |$)", command)):
                break
            commands.append(command)
            end = found.end()
    if not commands:
        return None
    words = (command.removeprefix("git ").split() or [command] for command in commands)
    return Prohibition("run", tuple(commands), tuple(name_of(w[0]) for w in words)), text[end:]


def _if_plain(found: list[Prohibition], rest: str) -> list[Prohibition]:
    """The prohibitions, if nothing after their object qualifies them.

    Anything else after the object may narrow it: "calc.py's API", "calc.py by hand".
    """
    end = _PLAIN_END.match(rest)
    if not end or _EXCEPTION.search(re.sub(r"(?i)even if", "", rest[end.end() :])):
        return []
    # "Don't run `npm test`, run `npm test -- --ci`" is about how, not whether.
    if any(consent.mentions(rest, one.names) for one in found) and not _OPENER.search(rest):
        return []
    return [replace(one, standing=False) for one in found] if end["briefly"] else found


def _is_undercut(one: Prohibition, prompt: str) -> bool:
    """Whether the same prompt asks for or allows what it seems to forbid."""
    if one.act == "run":
        return consent.may_order_command(prompt, one.names)
    if one.targets and one.targets != _CODE_FILES:
        named = paths_in(one.sentence)
        return bool(named) and consent.orders_work_on(prompt, named)
    if one.spared:
        return False
    if one.act == "change" and not one.existing:
        return consent.orders_changes(prompt)
    return consent.orders_a_program(prompt) if not one.targets else consent.orders_changes(prompt)
