"""How well the activity detector ranks labelled windows, beside three simple baselines.

    python benchmarks/activity.py FOLDER [STREAM ...] [--set limit=10 ...]

docs/methods/activity.md describes the folder and the figures.
"""

import argparse
import json
from ast import literal_eval
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from peerdrift.config.settings import Settings
from peerdrift.core.windows import Window, from_iso
from peerdrift.detectors.activity.detector import ActivityDetector
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.contract import Moment, Scope
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.sources.decoder import to_events

UNIT = ["entity", "window"]


def read(folder: Path, spec: dict[str, Any]) -> tuple[pd.DataFrame, Scope]:
    fields = {"time": "ts", **{key: spec[key] for key in ("entity", "attributes", "numbers")}}
    scope = Scope.of(Settings.model_validate({"fields": fields, "window": {"size": spec["window"]}}))
    rows = pd.read_csv(
        folder / spec["file"],
        dtype=dict.fromkeys([spec["entity"], *spec["attributes"]], str),
        low_memory=False,
    )
    for field in spec.get("lists", ()):
        rows[field] = rows[field].str.split("|")
    rows["stamp"] = pd.to_datetime(rows.pop("ts"), utc=True).dt.as_unit("us").astype("int64")
    around = scope.settings.windows.around
    rows["window"] = rows["stamp"].map({stamp: around(stamp).start for stamp in rows["stamp"].unique()})
    return rows.assign(entity=rows[spec["entity"]]).sort_values("stamp", kind="stable"), scope


def activity(rows: pd.DataFrame, scope: Scope, parameters: Parameters) -> pd.Series:
    """The drift detector runs too, for its peer groups."""
    detector, grouping, risks = ActivityDetector(scope, parameters=parameters), DriftDetector(scope), {}
    for start, own in rows.groupby("window"):
        window: Window = scope.settings.windows.around(start)
        events = to_events(scope.fields, own[scope.fields.named].to_dict("records"))
        events, moment = (
            replace(events, time=own["stamp"].to_numpy(copy=True)),
            Moment(window, window.end, grouping.peers()),
        )
        for each in (grouping, detector):
            each.update(events, window)
        assessment = detector.score(moment)
        detector.commit(assessment)
        grouping.commit(grouping.score(moment))
        risks |= {
            (name, start): risk for name, risk in zip(assessment.entities, assessment.risks, strict=True)
        }
    return pd.Series(risks)


def own_z_score(rows: pd.DataFrame, scope: Scope) -> pd.Series:
    """How far the logarithm of its count, or of a number's sum, is above its own past."""
    units = rows.groupby(UNIT)
    logs = np.arcsinh(units[list(scope.fields.numbers)].sum().assign(records=units.size()))
    past = logs.groupby("entity").shift().groupby("entity").expanding()
    return ((logs - past.mean().droplevel(0)) / (past.std().droplevel(0) + 0.25)).max(axis=1)


def values_of(rows: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    values = rows.melt(UNIT, list(scope.fields.attributes)).explode("value").dropna()
    return values.drop_duplicates().sort_values("window", kind="stable")


def new_values(rows: pd.DataFrame, scope: Scope) -> pd.Series:
    """How many values the entity has for the first time."""
    return values_of(rows, scope).drop_duplicates(["entity", "variable", "value"]).groupby(UNIT).size()


def rarest_value(rows: pd.DataFrame, scope: Scope) -> pd.Series:
    """How seldom anybody has had its rarest value so far."""
    values = values_of(rows, scope)
    shares = (values.groupby(["variable", "value"]).cumcount() + 1) / np.arange(1, len(values) + 1)
    return -values.assign(share=shares).groupby(UNIT)["share"].min()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("streams", nargs="*")
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE", help="change a constant")
    args = parser.parse_args()
    parameters = Parameters(
        **{name: literal_eval(value) for name, value in (each.split("=") for each in args.set)}
    )

    results = {}
    for name, spec in json.loads((args.folder / "sets.json").read_text()).items():
        if args.streams and name not in args.streams:
            continue
        rows, scope = read(args.folder, spec)
        labels = rows[rows["window"] >= from_iso(spec["warm_up_until"])].groupby(UNIT)["label"].max()
        scores = {method.__name__: method(rows, scope) for method in (own_z_score, new_values, rarest_value)}
        scores["activity"] = activity(rows, scope, parameters)
        results[name] = {"chance": labels.mean()} | {
            method: average_precision_score(labels, score.reindex(labels.index).fillna(-1e9))
            for method, score in scores.items()
        }
    table = pd.DataFrame(results)
    print(table.assign(mean=table.mean(axis=1)).round(2).to_string())


if __name__ == "__main__":
    main()
