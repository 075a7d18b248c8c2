"""How a scan's cost grows with events and entities, and what it costs to start.

python -m benchmarks.growth [--runs 3] [CASE ...]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.workload import OPTIONS, Cost, measure, write
from tests.pipeline import COMMAND


class Case(NamedTuple):
    events: int
    entities: int
    per_window: int
    one_offs: bool = False
    workers: tuple[int, ...] = (1,)


CASES = {
    "1,000 rows": Case(1000, 50, 250),
    "500,000 events": Case(500_000, 20_000, 100_000),
    "5,000,000 events": Case(5_000_000, 20_000, 100_000, workers=(1, 2)),
    "500,000 one-offs": Case(1_000_000, 2000, 20_000, one_offs=True),
    "1,500,000 one-offs": Case(3_000_000, 2000, 20_000, one_offs=True),
    "1,000,000 entities": Case(9_000_000, 1_053_000, 3_000_000),  # of whom 1,000,000 are active in a window
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"any of {list(CASES)}")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    runs = range(options.runs)
    print(f"{'--help':32}{Cost.median([measure(*COMMAND, '--help') for _ in runs]).seconds:6.2f} s")
    for label in options.cases:
        *size, one_offs, counts = CASES[label]
        with TemporaryDirectory() as folder:
            path = write(Path(folder, "events.jsonl"), *size, one_offs=one_offs)
            scan = [*COMMAND, "scan", path, *OPTIONS, "--window", "1h", "--out", Path(folder, "out")]
            rounds = [[measure(*scan, "--workers", count) for count in counts] for _ in runs]
        for count, costs in zip(counts, zip(*rounds, strict=True), strict=True):
            print(f"{label:20}--workers {count} {Cost.median(costs)}", flush=True)


if __name__ == "__main__":
    main()
