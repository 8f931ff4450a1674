"""`--schema`: holds the final answer, or a named artifact, to a JSON Schema."""

from __future__ import annotations

import json
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.signals import handling
from checkrein.collector.runs import Run
from checkrein.semconv.messages import as_text, parts_of
from checkrein.semconv.redaction.redactor import PLACEHOLDER

MAX_BYTES = 16 * 2**20
VALIDATION_SECONDS = 10.0
_FENCED = re.compile(r"```(?:json)?[ \t]*\r?\n(.*)\n```", re.DOTALL | re.IGNORECASE)

Fit = tuple[bool | None, str | None]  # whether it is valid, and the problem


class Schema:
    """The JSON Schema that the deliverable must fit.

    Make it before the agent starts, which could change the schema or leave an old artifact.
    """

    def __init__(self, path: Path, artifact: Path | None = None) -> None:
        try:
            schema = json.loads(_read(path))
            names_draft = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
            kind = validator_for(schema if names_draft else {}, Draft202012Validator)
            kind.check_schema(schema)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not valid JSON: {error}") from None
        except SchemaError as error:
            problem = f"{error.json_path}: {error.message}"
            raise UserError(f"{path} is not a JSON Schema: {problem}") from None
        self._validator = kind(schema, registry=Registry())  # which fetches nothing
        self._artifact = artifact
        self._left_over = _changed_ns(artifact) if artifact else None

    def fit(self, run: Run) -> Fit:
        return self._of_artifact(self._artifact) if self._artifact else self._of_answer(run)

    def _of_artifact(self, path: Path) -> Fit:
        try:
            if not path.is_file():
                return False, f"There is no file {path}."
            if _changed_ns(path) == self._left_over:
                return None, f"{path} is from before the run."
            return self._of_json(_read(path))
        except OSError as error:
            return None, f"Cannot read {path}: {error.strerror}."

    def _of_answer(self, run: Run) -> Fit:
        by_tool = [c.event for c in run.calls if c.event.action == "answer" and not c.failed]
        given = by_tool[-1].arguments if by_tool else run.answer
        if given is None:
            return None, "The final answer is not on record."
        answer = as_text(given).strip()
        fenced = _FENCED.fullmatch(answer)
        valid, problem = self._of_json(fenced[1] if fenced else answer)
        reply = run.event.output or (run.turns[-1].event.output if run.turns else None)
        cut = any(part.cut for part in parts_of(reply, "text"))
        if not valid and (cut or PLACEHOLDER.search(answer)):
            return None, "Checkrein's copy of the answer is redacted or cut."
        return valid, problem

    def _of_json(self, text: str | bytes) -> Fit:
        try:
            value = json.loads(text, parse_constant=_refuse)
        except ValueError as error:
            return False, f"It is not JSON: {error}"
        except RecursionError:
            return None, "It is nested too deeply."
        try:
            with _time_limit():
                fault = best_match(self._validator.iter_errors(value))
        except Unresolvable as error:
            return None, f"The schema refers to {error.ref}, which is not in its file."
        except (TimeoutError, RecursionError, ArithmeticError):
            return None, "Validation did not finish."
        return (False, f"{fault.json_path}: {fault.message}") if fault else (True, None)


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise OSError(0, f"it is over the limit of {MAX_BYTES:,} bytes")
    return data


def _changed_ns(path: Path) -> int | None:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")


@contextmanager
def _time_limit() -> Iterator[None]:
    """Limits the time of a validation.

    A schema's `pattern` can take exponential time on an agent's text.
    """

    def expire(_: int) -> NoReturn:
        raise TimeoutError

    with handling([signal.SIGALRM], expire):
        signal.setitimer(signal.ITIMER_REAL, VALIDATION_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
