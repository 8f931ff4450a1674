"""Works out from the recordings which obligations each harness supports."""

from collections import defaultdict
from pathlib import Path

from checkrein.collector.config import Config
from checkrein.collector.doctor import support
from checkrein.collector.judge import judge_all
from checkrein.collector.obligations import OBLIGATIONS
from checkrein.semconv.dialects import events_of
from checkrein.shims.recording import replay
from tests.replays import recorded, recording

PATH = Path(support.__file__).with_name(support.FILE)
IDS = [obligation.id for obligation in OBLIGATIONS]


def as_json():
    by_harness = defaultdict(list)
    for driver, scenario in recorded():
        played = recording(driver, scenario)
        by_harness[played.harness].append(played)
    found = {harness: support_in(played) for harness, played in by_harness.items()}
    # What no harness's recordings can decide needs evidence that only `checkrein run` gathers.
    for name in set(IDS).intersection(*(one.unknown for one in found.values())):
        for one in found.values():
            one.unknown.remove(name)
            one.untested = sorted([*one.untested, name], key=IDS.index)
    return support.BY_HARNESS.dump_json(found, indent=1).decode() + "\n"


def support_in(recordings):
    results, versions = defaultdict(set), set()
    for played in recordings:
        events = [event for export in replay(played) for event in events_of(export)]
        for report in judge_all(events, Config()):
            versions.add(report.harness.version)
            for verdict in report.verdicts:
                results[verdict.obligation].add(verdict.result)
    found = support.Support(recordings=len(recordings), versions=sorted(filter(None, versions)))
    for name in IDS:
        if "unknown" in results[name]:
            (found.partly if len(results[name]) > 1 else found.unknown).append(name)
        else:
            (found.decided if results[name] else found.untested).append(name)
    return found
