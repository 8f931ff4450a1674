"""The catalogue as `checkrein obligations` and the reference page describe it."""

from __future__ import annotations

from collections.abc import Iterator

from pydantic import BaseModel
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from checkrein.collector import catalogue
from checkrein.collector.attribution import CHAINS
from checkrein.collector.config import Config, Tuning
from checkrein.collector.mechanisms import MECHANISMS
from checkrein.collector.terminal.text import plain
from checkrein.semconv.results import Layer, Severity


class Entry(BaseModel):
    id: str
    layer: Layer
    dimension: str
    origin: catalogue.Origin
    enabled: bool
    severity: Severity
    heuristic: bool
    demands: str
    why: str
    broken: str
    innocent: str
    needs: str
    remedy: str
    leads_to: list[str]
    caused_by: list[str]
    mechanisms: list[str]

    @property
    def sentence(self) -> str:
        return f"The {self.layer} must {self.demands}."

    @property
    def traits(self) -> list[str]:
        kind = "heuristic" if self.heuristic else "exact"
        own = [self.origin] * (self.origin != "built-in")
        return [f"{self.severity} severity", kind, *own, *["off"] * (not self.enabled)]

    def paragraphs(self) -> dict[str, str]:
        found = {
            "Why": self.why,
            "Broken": self.broken,
            "Not broken": self.innocent,
            "Needs": self.needs,
            "What to do": self.remedy,
            "Can lead to": ", ".join(f"`{name}`" for name in self.leads_to),
            "Can follow from": ", ".join(f"`{name}`" for name in self.caused_by),
            "Mechanisms": ", ".join(self.mechanisms),
        }
        return {label: text for label, text in found.items() if text}


def entries(config: Config) -> Iterator[Entry]:
    for origin, obligations in catalogue.by_origin(config).items():
        for one in obligations:
            tuning = config.obligations.get(one.id, Tuning())
            yield Entry(
                **{name: getattr(one, name) for name in Entry.model_fields if hasattr(one, name)}
                | {"severity": tuning.severity or one.severity},
                origin=origin,
                enabled=tuning.enabled,
                leads_to=list(CHAINS.get(one.id, ())),
                caused_by=[cause for cause, effects in CHAINS.items() if one.id in effects],
                mechanisms=[m.id for m in MECHANISMS if one.id in m.obligations],
            )


def table(listed: list[Entry]) -> Iterator[RenderableType]:
    for layer in ("harness", "agent"):
        rows = Table(box=None, pad_edge=False)
        rows.add_column("Obligation", overflow="fold", width=max(len(one.id) for one in listed))
        rows.add_column("Severity", no_wrap=True)
        rows.add_column(f"The {layer} must…")
        for entry in listed:
            if entry.layer == layer:
                notes = [trait for trait in entry.traits[1:] if trait != "exact"]
                demands = plain(entry.demands)
                demands.append(f" ({', '.join(notes)})" if notes else "", "dim")
                style = "" if entry.enabled else "dim"
                rows.add_row(plain(entry.id), entry.severity, demands, style=style)
        yield rows
        yield ""
    yield Text("`checkrein obligations explain ID` says more.", "dim")


def page(entry: Entry) -> RenderableType:
    rows = Table.grid(padding=(0, 2))
    rows.add_column(style="bold", no_wrap=True)
    rows.add_column(overflow="fold")
    for label, text in entry.paragraphs().items():
        rows.add_row(label, plain(text.strip()))
    title = Text.assemble(plain(entry.id, "bold"), "  ", (" · ".join(entry.traits), "dim"))
    return Group(title, plain(entry.sentence), "", rows)
