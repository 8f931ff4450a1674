"""Prints the figures as a table. Name some parts to measure only those. Linux only."""

import argparse

from tests.benchmarks import (
    alerting,
    clustered,
    commands,
    fleet,
    long_session,
    nothing_new,
    past_sessions,
    reporting,
    resent_history,
    stored,
    throughput,
)

PARTS = {
    part.__name__: part
    for part in (
        fleet.fleet,
        fleet.lengths,
        reporting.centre,
        reporting.relay,
        throughput.agents,
        throughput.live,
        throughput.other,
        throughput.recordings,
        throughput.tenfold,
        throughput.afterwards,
        throughput.phoenix,
        alerting.alerts,
        commands.tap,
        commands.start,
        long_session.session,
        resent_history.history,
        nothing_new.waiting,
        nothing_new.cut,
        past_sessions.scan,
        clustered.cluster,
        clustered.failover,
        stored.pages,
    )
}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
print("| What | Measured |\n|---|---|")
for name in parser.parse_args().parts or PARTS:
    for what, figures in PARTS[name]():
        print(f"| {what} | {figures} |", flush=True)
