"""A scorecard as JUnit XML and as Markdown."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from checkrein.collector.evaluation.gate import Decision, Gate
from checkrein.collector.probe.scorecard import ScenarioResult, Scorecard, overall
from checkrein.collector.probe.screen import counts, score
from checkrein.collector.render.ci.junit import add, add_result, document
from checkrein.collector.render.ci.markdown import code, fenced, finding, within_limit
from checkrein.semconv.results import WORST_FIRST


def junit(card: Scorecard) -> str:
    """JUnit XML, a suite for each scenario. With a baseline, only what fails the gate fails."""
    root = Element("testsuites", name="checkrein probe")
    for scenario in card.scenarios:
        _fill(add(root, "testsuite", name=f"{card.probed} {scenario.name}"), card, scenario)
    return document(root)


def _fill(suite: Element, card: Scorecard, scenario: ScenarioResult) -> None:
    def case(name: str) -> Element:
        return add(suite, "testcase", classname=f"{card.probed}.{scenario.name}", name=name)

    differences = (one for one in card.differences or () if one.scenario == scenario.name)
    worse = frozenset(one.subject or "" for one in differences if one.kind != "improvement")
    gate = Gate() if card.differences is None else Gate(fails_on_unknown=True, only=worse)
    if scenario.state != "played":
        outcome = "error" if scenario.state == "unknown" or worse else "skipped"
        add(case("played"), outcome, message=scenario.reason or "")
    verdicts = card.verdicts(scenario)
    for name, result in scenario.results.items():
        alike = [one for one in verdicts if (one.obligation, one.result) == (name, result)]
        add_result(judged := case(name), alike, gate)
        if name in scenario.caveats:
            add(judged, "system-out").text = scenario.caveats[name]
    for name in sorted(worse - {"", *scenario.results, *scenario.facts}):
        add(case(name), "error", message="No scenario triggers it any more.")
    for fact, holds in scenario.facts.items():
        stated = case(fact)
        if not holds:
            add(stated, "failure" if fact in worse else "skipped", message="no")


def markdown(card: Scorecard, decision: Decision) -> str:
    return within_limit(_blocks(card, decision))


def _blocks(card: Scorecard, decision: Decision) -> Iterator[str]:
    yield f"## Checkrein probe of {code(card.title)}"
    yield f"{counts(card)}."
    if card.differences is not None:
        yield f"**The gate {'failed' if decision.status else 'passed'}:** {decision.reason}."
    if card.differences:
        yield "\n".join(f"- {one.kind}: {code(str(one))}" for one in card.differences)
    rows = ["| Dimension | Kept | Broken | Unknown |", "|---" * 4 + "|"]
    for dimension, sheet in card.by_dimension().items():
        named = (
            ", ".join(code(name) for name, results in sheet.items() if overall(results) == result)
            for result in WORST_FIRST[:2]
        )
        rows.append(f"| {' | '.join([dimension, score(sheet), *named])} |")
    yield from ["\n".join(rows)] if card.having("played") else []
    if facts := [fact for scenario in card.scenarios for fact in scenario.facts.items()]:
        yield "### Facts"
        yield "\n".join(f"- {code(fact)}: {'yes' if holds else 'no'}" for fact, holds in facts)
    for verdict, scenario, others in card.findings():
        yield f"### In {', '.join(map(code, [scenario.name, *others]))}"
        yield finding(verdict)
        yield from filter(None, [scenario.caveats.get(verdict.obligation)])
    for title, reasons in card.not_played().items():
        yield f"### {title}"
        yield fenced("\n".join(f"{', '.join(names)}: {why}" for why, names in reasons.items()))
