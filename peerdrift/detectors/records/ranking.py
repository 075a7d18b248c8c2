"""The learned ranking: a detector fitted to the cleaned reference records, read as a tail probability."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peerdrift.detectors.estimators import DBSCAN, KNN, LOF, LUNAR, REPEN, Detector, Sp
from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.events import Bools, Floats, State

TRIMMED_SHARE = 0.2  # the oddest rows are no neighbours, or outliers that come in numbers would hide
FINEST_SPREAD = 0.1  # of all rows' spread, for a column that is constant in the rows kept
CLIPPED_SPANS = 10  # a value is cut off this many times the column's usual span outside it
WIDE = 128  # columns, from which neighbours are sought in REPEN's representation
MOST_NEIGHBOURS = 2048
CALIBRATION_ROWS = 512
TAIL_SHARE = 0.1  # too few calibration scores lie further out, so a smooth tail takes over

DETECTORS = {"lunar": LUNAR, "repen": REPEN, "sp": Sp, "knn": KNN, "lof": LOF, "dbscan": DBSCAN}


@dataclass(frozen=True, slots=True)
class Ranking:
    frame: Floats  # for each column: the lowest and highest value, the centre and the spread
    representation: REPEN | None
    detector: Detector
    calibration: Floats  # the sorted scores of reference rows

    @classmethod
    def fit(
        cls, name: str, features: Floats, outliers: Floats, last: Self | None, random: np.random.Generator
    ) -> Self:
        """`features` are in random order. `outliers` are known ones, for the detectors that learn."""
        seed = int(random.integers(2**31))
        frame, kept = _clean(features, seed)
        rows, known = _framed(features, frame), _framed(outliers, frame)
        representation = None
        if name == "lunar" and rows.shape[1] >= WIDE:
            representation = REPEN(random_state=seed).fit(rows, outliers=known)
            rows, known = representation.transform_rows(rows), representation.transform_rows(known)
        kept &= np.cumsum(kept) <= MOST_NEIGHBOURS
        detector = _fit_detector(name, rows[kept], known, last.detector if last else None, seed)
        trimmed = ~kept[:CALIBRATION_ROWS]
        own = detector.decision_scores_[: np.count_nonzero(~trimmed)]
        calibration = np.sort(np.concatenate([own, detector.score_rows(rows[:CALIBRATION_ROWS][trimmed])]))
        return cls(frame, representation, detector, calibration)

    def surprise(self, features: Floats) -> Floats:
        """-log of the share of reference records that the detector finds at least as odd."""
        rows = _framed(features, self.frame)
        if self.representation:
            rows = self.representation.transform_rows(rows)
        scores, count = self.detector.score_rows(rows), len(self.calibration)
        tail = self.calibration[int((1 - TAIL_SHARE) * count) :]
        unit = max(float(np.mean(tail - tail[0])), 1e-3 * abs(tail[0]), 1e-6)
        beyond = 2 * np.log1p(np.maximum(scores - tail[0], 0) / unit / 2) - np.log(TAIL_SHARE)
        within = np.log((count + 1) / (count + 1 - np.searchsorted(self.calibration, scores)))
        return np.where(scores > tail[0], beyond, within)

    def state(self) -> State:
        return {
            "frame": self.frame,
            "representation": self.representation and self.representation.state(),
            "detector": self.detector.state(),
            "calibration": self.calibration,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        representation = state["representation"] and REPEN.from_state(state["representation"])
        return cls(
            state["frame"], representation, Detector.from_state(state["detector"]), state["calibration"]
        )


def _framed(features: Floats, frame: Floats) -> Matrix:
    lowest, highest, centre, spread = frame
    rows: Matrix = np.clip((np.clip(features, lowest, highest) - centre) / spread, -1e6, 1e6).astype(
        np.float32
    )
    return rows


def _clean(features: Floats, seed: int) -> tuple[Floats, Bools]:
    """Find the ordinary rows on a robust scale, then standardise on them alone."""
    ordered = np.sort(features, axis=0)
    low, lower, median, upper, high = ordered[
        (np.array([0.01, 0.25, 0.5, 0.75, 0.99]) * len(ordered)).astype(int)
    ]
    room = np.where(high > low, CLIPPED_SPANS * (high - low), np.inf)
    lowest, highest = low - room, high + room
    clipped = np.clip(features, lowest, highest)
    deviation = clipped.std(axis=0)
    deviation[deviation == 0] = 1
    robust = np.array([lowest, highest, median, np.maximum((upper - lower) / 1.349, deviation / 2)])
    scores = Sp(random_state=seed).fit(_framed(features, robust)).decision_scores_
    kept = scores <= np.quantile(scores, 1 - TRIMMED_SHARE)
    spread = np.maximum(clipped[kept].std(axis=0), FINEST_SPREAD * deviation)
    return np.array([lowest, highest, clipped[kept].mean(axis=0), spread]), kept


def _fit_detector(name: str, rows: Matrix, outliers: Matrix, last: Detector | None, seed: int) -> Detector:
    if name == "lunar":
        # A copy, because the last generation may still be scoring.
        lunar = (
            LUNAR.from_state(last.state())
            if isinstance(last, LUNAR)
            else LUNAR(scaling=None, warm_start=True)
        )
        lunar.random_state = seed
        return lunar.fit(rows, outliers=outliers)
    if name == "repen":
        return REPEN(random_state=seed).fit(rows, outliers=outliers)
    detector: Detector = DETECTORS[name]()
    return detector.fit(rows)
