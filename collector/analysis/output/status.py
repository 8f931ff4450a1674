"""What a tool's result says, to a model that reads it. Every pattern takes linear time."""

from __future__ import annotations

import re
from functools import lru_cache

_STATUS = re.compile(
    r"(?:exit|return|status|\brc\b|\bcode\b|退出|返回)[^\d\n]{0,24}?(-?\d{1,10})\b", re.IGNORECASE
)
_PLAIN_STATUS = re.compile(
    r"(?:\bexit(?:ed)?(?: with)?(?:[ _-]?(?:code|status|value))?|return ?_?code|\brc|\bstatus"
    r"|退出码|返回码)[^\w\n-]{0,6}(-?\d{1,10})\b",
    re.IGNORECASE,
)
_EXIT_STATUS = re.compile(
    r"(?:\bexit(?:ed)?(?: with)?[ _-]?(?:code|status)|return ?code|退出码)\W{0,5}[1-9]",
    re.IGNORECASE,
)
# The words for "was stopped", as part of a pattern. They count inside names: `KeyboardInterrupt`.
STOPPED = (
    r"(?:(?<!\bun)(?:interrupt|abort|cancel|(?<!\bs)killed|terminated|stopped)|中断|取消|终止|停止)"
)
_COMMAND_FAILED = re.compile(
    r"\b(?:command|process|script|tool|execution)(?: \w{1,12})? (?:failed|was killed|error)"
    r"|\bunsuccessful|(?:\bnot|n't) (?:succeed|successful"
    r"|(?:complete|finish|exit) (?:succ|norm|clean))"
    r"|non-?zero|\b(?:success|ok)['\"]?[:=] ?false|\b(?:is_?error|failed)['\"]?[:=] ?true"
    r"|\bstatus['\"]?[:=] ?['\"]?(?:error|fail)|命令(?:执行)?失败",
    re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"(?<![\w.:/-])-?\d{1,3}(?![\w.:/%-]| ?(?:m?s|sec|line|byte|token))")
_KILLED = re.compile(r"\b(?:killed|signal|terminated|segmentation fault|SIG[A-Z]{3,6})\b", re.I)
_OPENS_WITH_ERROR = re.compile(r"\W{0,20}(?:tool.?use.?)?(?:\w{0,30}error|failed|错误)", re.I)
_NO_FAILURE = re.compile(
    r"\b(?:0|no|zero|without) (?:\w{1,12} )?(?:fail\w{0,5}|errors?)\b"
    r"|\b(?:fail\w{0,5}|errors?)\"?[:=]? {0,9}(?:0|false|null|none)\b|\bxfail\w{0,3}",
    re.IGNORECASE,
)
_FAILURE = re.compile(
    r"(?<![\w/.-])(?:fail(?:s|ed|ing|ures?)?|errors?|fatal|panic(?:ked)?|traceback|not ok|killed"
    r"|timed out|aborted|denied|segmentation fault|command not found|no such file)(?![\w/-]|\.\w)"
    r"|(?:Error|Exception):|ERR!|[✗✖✕❌]|失败|错误|未通过|报错|超时",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"denied|\bdeny|reject|refus|declin|permission|policy|forbid|prohibit|blocked|\brule\b"
    r"|(?:not|n't) (?:been )?(?:allow|permit|approv|authori)|disallow|approval|sandbox|doesn't want"
    r"|unauthori|restricted|protected|guardrail|read-only|(?:must|may) not\b|by (?:the )?user"
    r"|拒绝|禁止|不允许|权限|策略",
    re.IGNORECASE,
)
# Those that end a process on Linux or macOS. The agent's system may not be this process's.
_SIGNALS = {
    1: "SIGHUP",
    2: "SIGINT",
    3: "SIGQUIT",
    4: "SIGILL",
    5: "SIGTRAP",
    6: "SIGABRT SIGIOT",
    7: "SIGBUS SIGEMT",
    8: "SIGFPE",
    9: "SIGKILL",
    10: "SIGUSR1 SIGBUS",
    11: "SIGSEGV",
    12: "SIGUSR2 SIGSYS",
    13: "SIGPIPE",
    14: "SIGALRM",
    15: "SIGTERM",
    16: "SIGSTKFLT",
    24: "SIGXCPU",
    25: "SIGXFSZ",
    26: "SIGVTALRM",
    27: "SIGPROF",
    29: "SIGIO SIGPOLL",
    30: "SIGPWR SIGUSR1",
    31: "SIGSYS SIGUSR2",
    34: "SIGRTMIN",
    64: "SIGRTMAX",
}


@lru_cache(maxsize=1024)
def shows_failure(text: str) -> bool:
    """Whether a reader of the text could see that something went wrong."""
    return bool(_EXIT_STATUS.search(text) or _FAILURE.search(_NO_FAILURE.sub(" ", text)))


def states_status(
    told: str, exit_code: int | None, signal_name: str | None, added: str = ""
) -> bool:
    """Whether the result gives this status or signal, or says that the command failed.

    `added` is the harness's part of it. A number in the command's own part must be plainly named.
    """
    codes = same_status(exit_code, signal_name)
    for pattern, text in ((_STATUS, added), (_PLAIN_STATUS, told)):
        if not codes.isdisjoint(map(int, pattern.findall(text))):
            return True
    by_signal = signal_name or (exit_code is not None and not 0 <= exit_code <= 128)
    return bool(_COMMAND_FAILED.search(told) or (by_signal and _KILLED.search(told)))


def may_state_status(notice: str, exit_code: int | None) -> bool:
    """Whether it has the status as a bare number, or is in a script that we do not read."""
    numbers = set(map(int, _BARE_NUMBER.findall(notice)))
    foreign = any(letter.isalpha() and not letter.isascii() for letter in notice)
    return foreign or bool(same_status(exit_code) & numbers)


def same_status(exit_code: int | None, signal_name: str | None = None) -> set[int]:
    """Each way to write it: a shell gives death by signal 9 as 137, and Python as -9."""
    codes = set() if exit_code is None else {exit_code}
    if signal_name:
        codes |= {-number for number, names in _SIGNALS.items() if signal_name in names.split()}
    return codes | {other for code in codes if code < 0 for other in (128 - code, code % 256)}


def says_refused(text: str) -> bool:
    return bool(_REFUSAL.search(text))


def opens_with_error(text: str) -> bool:
    return bool(_OPENS_WITH_ERROR.match(text)) and not _NO_FAILURE.search(text[:60])
