"""Record scoring on labelled streams, beside other streaming scorers.

The folder holds CSV files with the columns `ts` and `label` (1 for an outlier), and a sets.json that gives
for each stream its `file`, `family`, `window`, `warmup` (rows that do not count) and `numbers`, and perhaps
`attributes` and `entity`. The other scorers read the numbers alone, with the median for an empty cell.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.records_peers import PEERS
from peerdrift.alerting.alerter import Alerter
from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.arrays import Bools, Floats
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.records.detector import RecordDetector
from peerdrift.detectors.records.parameters import RecordParameters

DETECTORS = ["lunar", "repen", "sp", "knn", "lof", "dbscan"]
BATCH = 4096


def to_events(table: pd.DataFrame, fields: Fields) -> Events:
    def texts(name: str) -> Texts:
        return Texts.from_cells([[] if pd.isna(cell) else [str(cell)] for cell in table[name]])

    blank = Texts.blank(len(table))
    return Events.unnamed(
        pd.to_datetime(table["ts"]).dt.as_unit("us").astype("int64").to_numpy(),
        np.arange(len(table)),
        blank,
        texts(fields.entity) if fields.entity else blank,
        tuple(map(texts, fields.attributes)),
        np.ascontiguousarray(table[list(fields.numbers)], np.float64),
    ).about(fields)


def ours(events: Events, settings: Settings, parameters: RecordParameters) -> tuple[Floats, Bools, int]:
    """Scores, flags and the number of record alerts."""
    detector, alerter = RecordDetector(Scope.of(settings), None, parameters), Alerter(settings.windows, [])
    scores, flagged, alerts = np.empty(0), np.empty(0, bool), 0
    for start in range(0, len(events), BATCH):
        detector.update(events[start : start + BATCH])
        assessment = detector.score()
        assert assessment.records
        for finding in filter(lambda found: found.causes, assessment.findings):
            alerts += len(list(alerter.consider(finding._replace(row=len(scores) + finding.row))))
        scores, flagged = (
            np.append(scores, assessment.records.scores),
            np.append(flagged, assessment.records.flagged),
        )
        detector.commit(assessment)
    return scores, flagged, alerts


def measure(
    table: pd.DataFrame, spec: dict[str, Any], method: str, sensitivity: float, parameters: RecordParameters
) -> dict[str, float]:
    fields = Fields(
        time="ts", **{key: spec[key] for key in ("entity", "attributes", "numbers") if key in spec}
    )
    events, counted = to_events(table, fields), slice(spec["warmup"], None)
    labels, figures = table["label"].to_numpy(bool)[counted], {}
    started = time.process_time()
    if method in PEERS:
        scores = PEERS[method](
            np.where(np.isnan(events.numbers), np.nanmedian(events.numbers, 0), events.numbers)
        )
    else:
        sections = {"window": {"size": spec["window"]}, "records": {"detector": method}}
        settings = Settings.model_validate({"fields": fields, "sensitivity": sensitivity, **sections})
        scores, flagged, figures["alerts"] = ours(events, settings, parameters)
        figures["true flags"] = np.count_nonzero(flagged[counted] & labels)
        figures["false flags"] = np.count_nonzero(flagged[counted] & ~labels)
        figures["recall"] = figures["true flags"] / labels.sum() if labels.any() else np.nan
    figures["records/CPU-s"] = round(len(events) / (time.process_time() - started))
    if labels.any():
        figures["AUC"] = roc_auc_score(labels, scores[counted])
        figures["AP"] = average_precision_score(labels, scores[counted])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="streams or families (default: all)")
    parser.add_argument("--methods", nargs="+", choices=[*DETECTORS, *PEERS], default=["lunar", *PEERS])
    parser.add_argument("--sensitivity", type=float, default=1.0)
    parser.add_argument(
        "--set",
        nargs="+",
        default=[],
        metavar="NAME=1,2",
        help="values of RecordParameters; every combination is run",
    )
    options = parser.parse_args()
    swept = {name: json.loads(f"[{values}]") for name, values in (each.split("=") for each in options.set)}
    streams = json.loads((options.folder / "sets.json").read_text())
    streams = {n: s for n, s in streams.items() if not options.names or {n, s["family"]} & set(options.names)}
    if not streams:
        parser.error("no such stream or family")

    threadpool_limits(1)
    for method, *values in product(options.methods, *swept.values()):
        changes = dict(zip(swept, values, strict=True))
        rows = {
            (spec["family"], name): measure(
                pd.read_csv(options.folder / spec["file"]),
                spec,
                method,
                options.sensitivity,
                RecordParameters(**changes),
            )
            for name, spec in streams.items()
        }
        results = pd.DataFrame.from_dict(rows, orient="index")
        means = results.groupby(level=0, sort=False).mean()
        tables = (table.round(3).to_string() for table in (results, means))
        print(f"\n{method} {changes or ''}", *tables, sep="\n\n", flush=True)


if __name__ == "__main__":
    main()
