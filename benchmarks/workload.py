"""The events that the speed benchmarks read, and how a command's cost is measured."""

import resource
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
import psutil

NUMBERS = [f"n{column}" for column in range(8)]
FIELDS = {
    "time": "ts",
    "entity": "user",
    "record_id": "",
    "attributes": ["action", "resource"],
    "numbers": NUMBERS,
}
OPTIONS = [
    word
    for key, value in FIELDS.items()
    for word in ("--" + key.replace("_", "-"), value if isinstance(value, str) else ",".join(value))
]
START = 1_767_225_600_000  # 2026-01-01, in milliseconds
TEAMS, AT_ONCE = 20, 50_000
LOOK_SECONDS = 0.25  # between looks at the memory, which take a core from the command


def events(count: int, entities: int, per_second: float, start: int = START) -> Iterator[dict[str, Any]]:
    """Each team has its own resources, favourite actions and typical numbers."""
    random = np.random.default_rng(0)
    centres = random.normal(100, 10, (TEAMS, len(NUMBERS)))
    for first in range(0, count, AT_ONCE):
        size = min(AT_ONCE, count - first)
        stamps = start + ((first + np.arange(size)) * 1000 / per_second).astype(int)
        users = random.integers(entities, size=size)
        actions = (users % TEAMS + random.geometric(0.5, size)) % 12
        resources = users % TEAMS * 10 + random.integers(10, size=size)
        numbers = (centres[users % TEAMS] + random.normal(0, 5, (size, len(NUMBERS)))).round(2)
        columns = (column.tolist() for column in (stamps, users, actions, resources, numbers))
        for stamp, user, action, resource_, values in zip(*columns, strict=True):
            names = {"ts": stamp, "user": f"u{user}", "action": f"a{action}", "resource": f"r{resource_}"}
            yield names | dict(zip(NUMBERS, values, strict=True))


def write(path: Path, count: int, entities: int, per_hour: int, *, one_offs: bool = False) -> Path:
    """With `one_offs`, every second event has an entity and a value that never return."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for row, event in enumerate(events(count, entities, per_hour / 3600)):
            if one_offs and row % 2:
                event |= {"user": f"visitor{row}", "resource": f"request{row}"}
            file.write(orjson.dumps(event) + b"\n")
    return path


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float  # the peak of the resident memory of all its processes together

    @classmethod
    def median(cls, runs: Sequence[Self]) -> Self:
        return cls(*map(median, zip(*runs, strict=True)))

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s {self.cpu:6.1f} CPU-s {self.megabytes:6.0f} MB"


def measure(*command: object) -> Cost:
    cpu, started, peak = _children_cpu(), time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    with ThreadPoolExecutor(1) as waiter:
        ended = waiter.submit(lambda: (process.wait(), time.perf_counter()))
        while not wait([ended], LOOK_SECONDS).done:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(member.memory_info().rss for member in family(psutil.Process(process.pid)))
                )
    if process.returncode:
        raise SystemExit(process.stderr.read().decode())
    return Cost(ended.result()[1] - started, _children_cpu() - cpu, peak / 1e6)


def cpu_of(work: Callable[[], None]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
