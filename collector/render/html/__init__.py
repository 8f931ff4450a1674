"""Renders the templates. Every value is escaped, so what an agent wrote stays text."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from checkrein import __version__
from checkrein.collector.base.text import SHORT_ID, counted, harmless, utc
from checkrein.collector.render import failures, grouping
from checkrein.collector.report import layout
from checkrein.semconv.results import DIMENSIONS

if TYPE_CHECKING:
    from jinja2 import Environment

_CODE = re.compile(r"`([^`\n]{1,200})`")


@cache
def static(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


def _readable(value: Any) -> Any:
    """The text without terminal codes, or the marks that reorder the text around them."""
    if value is None:
        return ""
    return harmless(value) if type(value) is str and not value.isprintable() else value


def _prose(text: str) -> Markup:
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(_readable(text)))))


def _duration(nanoseconds: int) -> str:
    seconds = nanoseconds / 1e9
    if abs(seconds) < 1:
        return f"{seconds * 1e3:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # many servers show no page

    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_readable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "prose": _prose,
        "utc": utc,
        "duration": _duration,
        "counted": counted,
        "thousands": "{:,}".format,
        "percent": "{:.3%}".format,
        "short": lambda run_id: run_id[:SHORT_ID],
    }
    templates.globals |= {
        "layout": layout,
        "failures": failures,
        "grouping": grouping,
        "static": static,
        "zip": zip,
        "DIMENSIONS": DIMENSIONS,
        "VERSION": __version__,
    }
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
