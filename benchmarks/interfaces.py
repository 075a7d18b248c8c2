"""The CPU time of the Python interfaces against their peers, and of decoding each format.

python -m benchmarks.interfaces [estimators] [stream] [formats]
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.workload import FIELDS, NUMBERS, cpu_of, events, write
from peerdrift.config.fields import Fields
from peerdrift.detectors import KNN, LOF, StreamScorer
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.spool import spool

RUNS = 3
TABLE_ROWS, RECORDS, EVENTS = 20_000, 20_000, 200_000


def least_cpu(work) -> float:
    """The first run also pays for imports and for compiling."""
    return min(cpu_of(work) for _ in range(RUNS))


def estimators() -> None:
    from pyod.models import knn, lof

    for columns in (3, 10, 100):
        rows = np.random.default_rng(0).normal(size=(TABLE_ROWS, columns))
        for pair in ((KNN, knn.KNN), (LOF, lof.LOF)):
            pair[0]().fit(rows[:5000])
            ours, theirs = (cpu_of(partial(kind().fit, rows)) for kind in pair)
            print(f"{pair[0].__name__}, {columns:3} columns: {ours:.2f} CPU-s, and PyOD's {theirs:.2f}")


def stream() -> None:
    from river import anomaly, preprocessing

    rows = list(events(RECORDS, 1000, 1))
    numbers = [{name: row[name] for name in NUMBERS} for row in rows]

    def one_by_one(make, records) -> None:
        model = make()
        for record in records:
            model.score_one(record)
            model.learn_one(record)

    scorers = {
        "StreamScorer": (StreamScorer, numbers),
        "River": (lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), numbers),
        "StreamScorer, with an entity and two attributes": (
            partial(StreamScorer, NUMBERS, FIELDS["attributes"], FIELDS["entity"]),
            rows,
        ),
    }
    for name, given in scorers.items():
        print(f"{RECORDS / least_cpu(partial(one_by_one, *given)):8,.0f} records a CPU-second: {name}")


def formats() -> None:
    def decode(source) -> None:
        with TemporaryDirectory() as scratch:
            spool(Inputs(source, Path(scratch)), Fields(**FIELDS), Path(scratch), sort=True)

    with TemporaryDirectory() as name:
        path = write(Path(name, "events.jsonl"), EVENTS, 20_000, 100_000)
        frame = pd.read_json(path, lines=True)
        frame.to_csv(path.with_suffix(".csv"), index=False)
        frame.to_parquet(path.with_suffix(".parquet"))
        files = {suffix: [path.with_suffix(suffix)] for suffix in (".jsonl", ".csv", ".parquet")}
        for label, source in (files | {"pandas": frame}).items():
            print(f"{label:10}{EVENTS / least_cpu(partial(decode, source)):10,.0f} events a CPU-second")


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in (estimators, stream, formats):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
