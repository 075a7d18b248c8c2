"""Where a scan's time goes: the real dataflow in this process, with a clock around each step."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.workload import FIELDS
from peerdrift.config.settings import Settings
from peerdrift.detectors.activity.detector import ActivityDetector
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.flows.alert_step import AlertStep
from peerdrift.flows.context import Context
from peerdrift.flows.execution import execute
from peerdrift.flows.job import Job, Place, Scan
from peerdrift.flows.read_step import ReadStep
from peerdrift.flows.record_step import RecordStep
from peerdrift.flows.score_step import ScoreStep
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.spool import spool

# Where each stage is, and whether one population's share of it must run in one process.
STAGES = {
    "read and order": (ReadStep, ["poll"], True),
    "learn records": (RecordStep, ["handle"], True),
    "score records": (ScoreStep, ["score"], False),
    "drift": (DriftDetector, ["update", "score", "commit"], True),
    "activity": (ActivityDetector, ["update", "score", "commit"], True),
    "alerts and history": (AlertStep, ["handle", "close"], True),
}


def stages(path: Path, folder: Path) -> None:
    import torch  # so that no stage pays for the import

    torch.set_num_threads(1)
    spent: Counter[str] = Counter()

    def timed(stage, work):
        def wrapper(*arguments, **options):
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
        execute(
            Context(Job(settings, Scan(rows, True), folder, "", folder), lambda _: None, _raise), Place(0, ())
        )

    for stage, seconds in spent.most_common():
        print(f"{stage:24}{seconds:6.2f} CPU-s {seconds / spent.total():5.0%}")
    serial = sum(spent[stage] for stage, (*_, is_serial) in STAGES.items() if is_serial) / spent.total()
    gains = ", ".join(f"{1 / (serial + (1 - serial) / cores):.1f} times on {cores}" for cores in (2, 8, 64))
    print(f"serial share {serial:.0%}; by Amdahl's law, {gains}")
    slowest = max(spent["learn records"], spent["drift"] + spent["activity"])  # those two share a thread
    print(f"with each step on a core of its own, at most {spent.total() / slowest:.1f} times")


def _raise(error: Exception):
    raise error
