"""How well the graded rule finds planted drifters, beside the paper's rule and three baselines.

    python benchmarks/entities.py FOLDER [STREAM ...] [--methods graded paper] [--set decay=0.9 ...]

docs/methods/entity-drift.md describes the folder, and how alerts are scored.
"""

import argparse
import csv
import gzip
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from entities_baselines import Judgement, cdoutlier_like, ebc_like, own_history
from sklearn.metrics import average_precision_score

from peerdrift.config.entities import EntitySettings
from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.core.windows import Window, Windows, to_stamp
from peerdrift.detectors.contract import Moment, Scope
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.detectors.drift.parameters import DriftParameters

FIELD_KEYS = "entity", "attributes", "numbers"
UNSCORED = -1e30
Pair = tuple[str, int]  # an entity, and the start of a window


class Stream:
    def __init__(self, folder: Path, spec: dict[str, Any]) -> None:
        self.spec, self.fields = spec, Fields(time="ts", **{k: spec[k] for k in FIELD_KEYS if k in spec})
        with gzip.open(folder / spec["file"]) as lines:
            events = self._events(list(map(orjson.loads, lines)))
        windows = Windows(spec["window"])
        self.windows: dict[Window, Events] = {}
        while len(events):
            window = windows.around(events.time.min())
            self.windows[window] = events[events.time < window.end]
            events = events[events.time >= window.end]
        with (folder / f"{spec['file'].split('.')[0]}.truth.csv").open(newline="") as truth:
            self.drifters = [(row["entity"], _stamp(row["window_start"])) for row in csv.DictReader(truth)]
        self.pairs = set(self._pairs())

    def _events(self, rows: list[dict[str, Any]]) -> Events:
        def texts(field: str) -> Texts:
            cells = (row[field] if isinstance(row.get(field), list) else [row.get(field)] for row in rows)
            return Texts.from_cells(
                [list(dict.fromkeys(str(v) for v in cell if v is not None)) for cell in cells]
            )

        return Events.unnamed(
            np.array([_stamp(row["ts"]) for row in rows]),
            np.arange(len(rows)),
            Texts.blank(len(rows)),
            texts(self.fields.entity),
            tuple(map(texts, self.fields.attributes)),
            np.array([[row.get(field) for field in self.fields.numbers] for row in rows], float),
        )

    def _pairs(self) -> Iterator[Pair]:
        """What counts: an entity seen before, with `min_records` in this window and the one before."""
        seen: set[str] = set()
        before: dict[str, int] = {}
        for window, events in self.windows.items():
            now = Counter(events.entities.values)
            for entity in seen & now.keys():
                if min(now[entity], before.get(entity, 0)) >= self.spec["min_records"]:
                    yield entity, window.start
            seen, before = seen | now.keys(), now


def _stamp(text: str) -> int:
    return to_stamp(datetime.fromisoformat(text))


def detector(
    rule: str, fields: Fields, windows: dict[Window, Events], **changed: float
) -> Iterator[Judgement]:
    scope = Scope(fields, Settings(fields=fields, entities=EntitySettings(rule=rule)))
    drift = DriftDetector(scope, tuning=DriftParameters(**changed))
    for window, events in windows.items():
        drift.update(events, window)
        found = drift.score(Moment(window, window.end, drift.peers()))
        drift.commit(found)
        yield found.verdict.scores, found.verdict.reasons == ""


METHODS = {
    "graded": partial(detector, "graded"),
    "paper": partial(detector, "paper"),
    "ebc-like": ebc_like,
    "cdoutlier-like": cdoutlier_like,
    "own-history": own_history,
}


class Result(NamedTuple):
    average_precision: float
    f1: float
    alerts: float

    def __str__(self) -> str:
        quality = "" if np.isnan(self.f1) else f"{self.average_precision:.2f}/{self.f1:.2f} "
        return f"{quality}({self.alerts:,.0f})"


def assess(stream: Stream, method: str) -> Result:
    """A drifter is one positive, found if flagged soon after its onset. Its later windows do not count."""
    scores: dict[Pair, float] = defaultdict(lambda: UNSCORED)
    flagged: set[Pair] = set()
    judgements = METHODS[method](stream.fields, stream.windows)
    for (window, events), (found, flags) in zip(stream.windows.items(), judgements, strict=True):
        pairs = [(entity, window.start) for entity in sorted(set(events.entities.values))]
        scores.update(zip(pairs, np.nan_to_num(found, nan=UNSCORED), strict=True))
        flagged.update(pairs[row] for row in np.flatnonzero(flags))
    if not stream.drifters:
        return Result(np.nan, np.nan, len(flagged))

    negatives, positives, hits = set(stream.pairs), [], 0
    for entity, onset in stream.drifters:
        since = [(entity, window.start) for window in stream.windows if window.start >= onset]
        soon = stream.pairs.intersection(since[: stream.spec.get("hit_windows", 2)])
        positives.append(max((scores[pair] for pair in soon), default=UNSCORED))
        hits += bool(soon & flagged)
        negatives.difference_update(since)
    labels = [True] * len(positives) + [False] * len(negatives)
    precision = average_precision_score(labels, positives + [scores[pair] for pair in negatives])
    return Result(precision, 2 * hits / (hits + len(negatives & flagged) + len(positives)), len(flagged))


def show(name: str, cells: list[Any]) -> None:
    print(f"{name:15}", *(f"{cell!s:>19}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("streams", nargs="*")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument(
        "--set", nargs="+", default=[], metavar="NAME=VALUE", help="of the graded rule's parameters"
    )
    args = parser.parse_args()
    changed = {name: orjson.loads(value) for name, value in (pair.split("=") for pair in args.set)}
    METHODS["graded"] = partial(detector, "graded", **changed)

    print("average precision/F1 (alerts)")
    show("", args.methods)
    families = defaultdict(list)
    for name, spec in orjson.loads((args.folder / "sets.json").read_bytes()).items():
        if name in args.streams or not args.streams:
            stream = Stream(args.folder, spec)
            results = [assess(stream, method) for method in args.methods]
            families[spec["family"], bool(stream.drifters)].append(results)
            show(name, results)
    for (family, _), rows in families.items():
        if len(rows) > 1:
            show(f"mean: {family}", [Result(*mean) for mean in np.mean(rows, axis=0)])


if __name__ == "__main__":
    main()
