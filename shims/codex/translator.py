"""Turns a Codex session's hooks and rollouts into events."""

from checkrein.shims.translator import Translator


class CodexTranslator(Translator):
    pass
