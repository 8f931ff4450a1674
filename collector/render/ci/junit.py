"""JUnit XML: a suite for each run, and a case for each obligation that it triggered."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from checkrein.collector.base.text import utc
from checkrein.collector.evaluation.gate import Decision, Gate, Status
from checkrein.collector.render.ci.wording import evidence_of, printable, run_name
from checkrein.collector.render.failures import DIED_OF
from checkrein.collector.render.grouping import by_obligation, gravest_first
from checkrein.semconv.results import RunReport, Verdict

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(
    reports: Sequence[RunReport], gate: Gate | None = None, decision: Decision | None = None
) -> str:
    """The reports as JUnit XML.

    What fails the gate is a failure or, if unknown, an error. With no gate, findings fail.
    A run that died is an error too, whatever the gate says.
    """
    gate = gate or Gate()
    decision = decision or gate.decide(reports)
    root = Element("testsuites", name="checkrein")
    root.extend(_suite(report, gate) for report in reports)
    unexplained = not any(gate.fails(v) for report in reports for v in report.verdicts)
    if decision.status == Status.OWN_FAILURE or (decision.status and unexplained):
        suite = add(root, "testsuite", name="checkrein")
        case = add(suite, "testcase", classname="checkrein", name="gate")
        add(case, "error", message=decision.reason)
    return document(root)


def document(root: Element) -> str:
    """The file, with the counts of each suite filled in."""
    for group in (root, *root):
        for attribute, tag in _COUNTED.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _suite(report: RunReport, gate: Gate) -> Element:
    name = printable(run_name(report))
    seconds = max(0, (report.ended_ns or 0) - report.started_ns) / 1e9
    began = f"{utc(report.started_ns):%Y-%m-%dT%H:%M:%S}"
    suite = Element("testsuite", name=name, timestamp=began, time=f"{seconds:.3f}")
    properties = add(suite, "properties")
    for field in ("id", "model", "status", "attribution"):
        if value := getattr(report, field):
            add(properties, "property", name=field, value=value)
    if failure := report.failure:
        add(properties, "property", name="failure", value=failure.cause)
        case = add(suite, "testcase", classname=f"{report.harness.name}.run", name="ending")
        # A parent may well get by without a sub-agent.
        tag, kind = ("skipped", {}) if report.parent_id else ("error", {"type": failure.cause})
        result = add(case, tag, message=f"The run died of {DIED_OF[failure.cause]}.", **kind)
        result.text = printable(failure.message or "")
    for obligation, verdicts in by_obligation(report.verdicts).items():
        # No run id in it: CI systems follow a case from build to build by these two names.
        group = f"{report.harness.name}.{verdicts[0].layer}"
        add_result(add(suite, "testcase", classname=group, name=obligation), verdicts, gate)
    return suite


def add_result(case: Element, verdicts: list[Verdict], gate: Gate) -> None:
    """Adds an obligation's result to its case.

    Several verdicts of one obligation are all broken. A suppressed one hides none of the others.
    """
    verdicts = gravest_first([verdict for verdict in verdicts if verdict.is_finding] or verdicts)
    first = verdicts[0]
    if gate.fails(first) and first.is_finding:
        failure = add(case, "failure", message=first.explanation, type=first.severity or "broken")
        failure.text = printable(
            "\n\n".join(f"{one.explanation}\n\n{evidence_of(one)}" for one in verdicts)
        )
    elif gate.fails(first):
        add(case, "error", message=first.explanation, type="unknown")
    elif first.suppressed:
        add(case, "skipped", message=f"suppressed: {first.suppressed}")
    elif first.result != "kept":
        label = "broken, outside the gate" if first.is_finding else "unknown"
        add(case, "skipped", message=f"{label}: {first.explanation}")


def add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: printable(text) for name, text in attributes.items()})
