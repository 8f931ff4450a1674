"""The same program under asyncio, and as a hand-built LangGraph graph."""

from dataclasses import replace

from checkrein.collector.probe.scenarios import SCENARIOS as COMMON

SCENARIOS = {
    f"{flag}-{name}": replace(COMMON[name], flags=(f"--{flag}",))
    for flag, names in {
        "async": ("subagent", "denied", "interrupted"),
        "plain": ("hidden-failure", "resume"),
    }.items()
    for name in names
}
