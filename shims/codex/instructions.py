"""The rows that say what was loaded from AGENTS.md. Codex joins all such files into one text."""

from __future__ import annotations

from checkrein.semconv.events import Instructions
from checkrein.shims.codex.timeline import Record
from checkrein.shims.translation.loads import Loads

_PATH = "AGENTS.md"
_AFTER_THE_USERS_OWN = "\n\n--- project-doc ---\n\n"
_BUDGET = 32 * 1024  # bytes of the project's files: the default of `project_doc_max_bytes`
_JOINTS = 16  # bytes between the files, which the budget does not count


class AgentsMd(Loads):
    in_each_turn: bool = False  # as in older rollouts, where no text means no file

    def read(self, row: Record, thread: str | None) -> None:
        if row.kind == "turn_context":
            text = row.body.get("user_instructions")
            if not (text or self.in_each_turn):
                return
            self.in_each_turn = bool(text)
        else:
            # Unless it is `full`, the row holds only what has changed.
            match row.body:
                case {"state": {"agents_md": {"text": text}}}:
                    pass
                case {"state": {"agents_md": state}} if row.body.get("full") or state is None:
                    text = None
                case _:
                    return
        name = f"{thread}:{row.line}"
        if isinstance(text, str) and text.strip():
            file = Instructions(id=name, time_ns=0, record=row.place, path=_PATH, text=text)
            file.truncated = _fills_the_budget(text) or None
            self.load(file)
        else:
            self.remove(_PATH, name, row.place)


def _fills_the_budget(text: str) -> bool:
    # Codex cuts the files as it reads them, and only the size of what is left shows that.
    beyond = len(text.rpartition(_AFTER_THE_USERS_OWN)[2].encode(errors="replace")) - _BUDGET
    return 0 <= beyond <= _JOINTS and not text.endswith("\n")
