"""How a scan's cost grows with events and entities, and what it costs to start.

python -m benchmarks.growth [--runs 3]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.workload import OPTIONS, Cost, measure, write
from tests.pipeline import COMMAND

SIZES = {  # events, entities, and events in a window
    "1,000 rows": (1000, 50, 250),
    "500,000 events": (500_000, 20_000, 100_000),
    "5,000,000 events": (5_000_000, 20_000, 100_000),
    "1,000,000 entities": (9_000_000, 1_053_000, 3_000_000),  # of whom 1,000,000 are active in a window
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = range(parser.parse_args().runs)
    print(f"{'--help':20}{Cost.median([measure(*COMMAND, '--help') for _ in runs]).seconds:6.2f} s")
    for label, size in SIZES.items():
        with TemporaryDirectory() as folder:
            path = write(Path(folder, "events.jsonl"), *size)
            scan = [*COMMAND, "scan", path, *OPTIONS, "--window", "1h", "--out", Path(folder, "out")]
            print(f"{label:20}{Cost.median([measure(*scan) for _ in runs])}", flush=True)


if __name__ == "__main__":
    main()
