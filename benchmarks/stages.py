"""Where a scan's time goes: the real dataflow in this process, with a clock around each step."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.workload import FIELDS
from peerdrift.config.settings import Settings
from peerdrift.core.events import Events
from peerdrift.detectors.ensemble import Ensemble
from peerdrift.detectors.shards import WHOLE
from peerdrift.flows.alert_step import AlertStep
from peerdrift.flows.context import Context
from peerdrift.flows.execution import execute
from peerdrift.flows.job import Job, Place, Scan
from peerdrift.flows.read_step import ReadStep
from peerdrift.flows.record_step import RecordStep
from peerdrift.flows.score_step import ScoreStep
from peerdrift.flows.sharding import Sharding
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.spool import spool
from tests.detectors.sharding import on_shards

SHARDS = 8  # on which the entity detectors run a second time, to find the work that dividing does not spare

# Where each stage is, and how much of one population's share of it must run in one process.
STAGES = {
    "read and order": (ReadStep, ["poll"], 1),
    "learn records": (RecordStep, ["handle"], 1),
    "score records": (ScoreStep, ["score"], 0),
    "judge entities": (Ensemble, ["update", "judge"], None),
    "alerts and history": (AlertStep, ["handle", "close"], 1),
}


def stages(path: Path, folder: Path) -> None:
    spent: Counter[str] = Counter()
    calls = []  # to the ensemble

    def timed(stage, work):
        def wrapper(*arguments, **options):
            if stage == "judge entities":
                calls.append((work, *arguments[1:]))
            started = time.thread_time()
            result = work(*arguments, **options)
            result = list(result) if isinstance(result, Iterator) else result
            spent[stage] += time.thread_time() - started
            return result

        return wrapper

    for stage, (owner, names, _) in STAGES.items():
        for name in names:
            setattr(owner, name, timed(stage, getattr(owner, name)))
    settings = Settings.model_validate({"fields": FIELDS})
    rows = timed("decode and sort", spool)(Inputs([path], folder), settings.fields, folder, sort=True)
    with threadpool_limits(1):
        job = Job(settings, Scan(rows, True), folder, "", folder)
        execute(Context(job, lambda _: None, _raise), Place(0, ()))
        whole, slowest = _slowest_shard(settings, calls, 1), _slowest_shard(settings, calls, SHARDS)

    shares = {stage: share for stage, (*_, share) in STAGES.items()}
    shares["judge entities"] = (SHARDS * slowest / whole - 1) / (SHARDS - 1)  # by Amdahl's law
    serial = {stage: seconds * shares.get(stage, 0) for stage, seconds in spent.items()}
    for stage, seconds in spent.most_common():
        print(f"{stage:24}{seconds:6.2f} CPU-s {seconds / spent.total():5.0%}{serial[stage]:6.2f} serial")
    share = sum(serial.values()) / spent.total()
    gains = ", ".join(f"{1 / (share + (1 - share) / cores):.1f} times on {cores}" for cores in (2, 8, 64))
    print(f"serial share {share:.0%}; by Amdahl's law, {gains}")


def _slowest_shard(settings: Settings, calls: list, count: int) -> float:
    """Its CPU time for the same calls, with that of the exchange."""
    sharding = Sharding(settings.fields, {}, list(map(str, range(count))))
    firsts = [
        sharding.split(first) if isinstance(first, Events) else [first] * count for _, first, *_ in calls
    ]

    def work(shard):
        ensemble, started = Ensemble(settings, shard=shard if count > 1 else WHOLE), time.thread_time()
        for (method, _, *others), first in zip(calls, firsts, strict=True):
            method(ensemble, first[shard.number], *others)
        return time.thread_time() - started

    return max(on_shards(count, work))


def _raise(error: Exception):
    raise error
