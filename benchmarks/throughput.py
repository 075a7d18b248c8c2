"""peerdrift against the pipeline that a user would write, and against its own limits, on one file.

python -m benchmarks.throughput [--events 1000000] [--runs 3]
"""

import argparse
import shlex
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from benchmarks.live_sources import ENTITIES, PER_WINDOW, run_on_file, run_on_kafka
from benchmarks.stages import stages
from benchmarks.workload import FIELDS, NUMBERS, OPTIONS, Cost, cpu_of, events, measure, write
from peerdrift.detectors.estimators.lunar import LUNARModel
from peerdrift.detectors.estimators.neighbours import Neighbours
from peerdrift.detectors.records.parameters import DEFAULTS
from tests.pipeline import COMMAND


def decode(path: Path) -> None:
    with path.open("rb") as lines:
        for line in lines:
            orjson.loads(line)


def search(count: int) -> None:
    random = np.random.default_rng(0)
    reference, rows = random.normal(
        size=(2, DEFAULTS.detector_rows, len(NUMBERS) + len(FIELDS["attributes"]))
    ).astype(np.float32)
    neighbours = Neighbours(reference)
    for _ in range(count // len(rows)):
        neighbours.distances(rows, LUNARModel.n_neighbors)


def side_by_side(left: list[object], right: list[object]) -> list[str]:
    return ["sh", "-c", f"{shlex.join(map(str, left))} & {shlex.join(map(str, right))} && wait $!"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    count, runs = options.events, range(options.runs)
    with TemporaryDirectory() as name:
        folder = Path(name)
        path = write(folder / "logs/events.jsonl", count, ENTITIES, PER_WINDOW)
        scan = [*COMMAND, "scan", path, *OPTIONS, "--window", "1h", "--out"]
        commands = {
            "peerdrift": [*scan, folder / "out"],
            "peerdrift, 2 workers": [*scan, folder / "out", "--workers", 2],
            "Bytewax and River": [sys.executable, "-m", "benchmarks.river_pipeline", path, folder / "river"],
        }
        twins = side_by_side([*scan, folder / "left"], [*scan, folder / "right"])
        rounds = [[measure(*command) for command in (*commands.values(), twins)] for _ in runs]
        *costs, both = [Cost.median(column) for column in zip(*rounds, strict=True)]
        one, two, river = costs
        for label, cost in zip(commands, costs, strict=True):
            print(f"{label:24}{count / cost.cpu:10,.0f} events a CPU-second  {cost}")
        stream = list(events(count, ENTITIES, PER_WINDOW / 3600))
        live = {
            "a file": median(run_on_file(folder / f"file-{run}", path) for run in runs),
            "Kafka": median(run_on_kafka(folder / f"kafka-{run}", stream) for run in runs),
        }
        for source, cpu in live.items():
            print(f"{'run from ' + source:24}{count / cpu:10,.0f} events a CPU-second")
        for label, work in (
            ("decoding alone", lambda: decode(path)),
            ("neighbours alone", lambda: search(count)),
        ):
            print(f"{label:24}{count / median(cpu_of(work) for _ in runs):10,.0f} events a CPU-second")
        print(f"\nagainst River: {river.cpu / one.cpu:.2f} times")
        for source, cpu in live.items():
            print(f"run from {source} against scan: {one.cpu / cpu:.2f} times")
        print(f"two workers: {one.seconds / two.seconds:.2f} times")
        print(f"two separate scans at once: {2 * one.seconds / both.seconds:.2f} times\n")
        stages(path, folder / "stages")


if __name__ == "__main__":
    main()
