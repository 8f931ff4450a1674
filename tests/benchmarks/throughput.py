"""CPU, memory and disk of the servers."""

import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.benchmarks import contenders, loads
from tests.benchmarks.sink import sink

ROUNDS = 3
_PHOENIX_BATCHES = 4  # it takes minutes over the whole load


@dataclass(frozen=True)
class Cost:
    cpu_us: float  # for each record
    records_per_second: float
    idle_mb: float
    peak_mb: float
    disk: dict[str, float]  # bytes for each record, by database


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def cost(start, batches):
    """Start-up and a first small batch, which loads code, are left out."""
    warming = loads.agent_runs(runs=4, seed=0)
    warmed, records = (sum(batch.records for batch in some) for some in (warming, batches))
    with scratch() as folder, sink() as destination:
        with start(folder, destination) as contender:
            _deal_with(contender, warming, warmed)
            idle_mb = contender.process.memory_info().rss / 1e6
            cpu, began = _cpu_seconds(contender.process), time.monotonic()
            peak_mb = _deal_with(contender, batches, warmed + records)
            cpu, took = _cpu_seconds(contender.process) - cpu, time.monotonic() - began
        disk = {file.stem: file.stat().st_size / records for file in folder.rglob("*.db")}
    return Cost(cpu / records * 1e6, records / took, idle_mb, peak_mb, disk)


def _deal_with(contender, batches, total):
    """Returns the most memory that the process has held, in MB."""
    loads.send(contender.port, batches)
    while not contender.has_finished(total):
        assert contender.process.is_running()
        time.sleep(0.1)
    status = Path(f"/proc/{contender.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1e3


def _cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def beside_peers(batches):
    """The contenders take turns, so that a busy moment does not fall on one alone."""
    starts = (contenders.rotel, contenders.otelcol, contenders.checkrein)
    rounds = [[cost(start, batches) for start in starts] for _ in range(ROUNDS)]
    rotel, otelcol, ours = (
        median(one.cpu_us for one in costs) for costs in zip(*rounds, strict=True)
    )
    figures = (
        f"{ours:.0f} µs, {ours / rotel:.1f} × rotel ({rotel:.0f}; the Collector {otelcol:.0f})"
    )
    return figures, rounds[-1][-1]


def agents():
    figures, ours = beside_peers(loads.agent_runs())
    yield "CPU a span", figures
    yield "Memory", f"{ours.idle_mb:.0f} MB idle, {ours.peak_mb:.0f} MB at most"
    parts = ", ".join(f"{name} {size:.0f}" for name, size in sorted(ours.disk.items()))
    yield "Disk a span", f"{sum(ours.disk.values()):.0f} bytes ({parts})"


def other():
    yield "CPU a span that is not about agents", beside_peers(loads.other_traffic())[0]


def recordings():
    yield "CPU a record of the real recordings", beside_peers(loads.recordings())[0]


def tenfold():
    ours = cost(contenders.checkrein, loads.agent_runs(4000))
    yield "Memory on ten times the load", f"{ours.peak_mb:.0f} MB at most"
    yield "CPU a span on it", f"{ours.cpu_us:.0f} µs, {ours.records_per_second:.0f} spans a second"


def phoenix():
    theirs = cost(contenders.phoenix, loads.agent_runs()[:_PHOENIX_BATCHES])
    yield "Phoenix", f"{theirs.cpu_us:.0f} µs a span, {theirs.peak_mb:.0f} MB at most"
