"""The chosen detector, fitted to the trimmed reference records, and what its scores mean."""

from dataclasses import dataclass
from math import log, log1p
from typing import Self

import numpy as np

from peerdrift.core.arrays import Bools, Floats, State
from peerdrift.core.events import Events
from peerdrift.detectors.estimators.dbscan import DBSCANModel
from peerdrift.detectors.estimators.knn import KNNModel
from peerdrift.detectors.estimators.lof import LOFModel
from peerdrift.detectors.estimators.lunar import LUNARModel
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.estimators.model import OutlierModel
from peerdrift.detectors.estimators.neighbours import Neighbours
from peerdrift.detectors.estimators.repen import REPENModel
from peerdrift.detectors.estimators.sp import SpModel
from peerdrift.detectors.kernels import kernel
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.scorer import NeighbourScorer

GAUSSIAN_IQR = 1.349
ROUNDING = 1e-3  # units: a smaller spread is none
STRETCHES, HELD_OUT = 32, 4  # one stretch in four calibrates the scores
PROBES = 256  # from a tenth of the limit to a hundred times it

UNLEARNED = {"sp": SpModel, "knn": KNNModel, "lof": LOFModel, "dbscan": DBSCANModel}


@dataclass(frozen=True)
class Ranking:
    detector: str
    frame: Matrix  # each column's centre and spread
    representation: REPENModel | None
    model: OutlierModel
    calibration: Floats  # the sorted scores of held-out reference rows
    tail: Floats  # where their oddest part begins, its mean excess over that, and its share
    probes: Floats  # the sorted scores of made-up rows, and below them their sorted sizes

    @classmethod
    def fit(cls, name: str, scorer: NeighbourScorer, outliers: Events, last: Self | None, seed: int) -> Self:
        """Learn from the scorer's recent records, and from labelled `outliers`."""
        features, parameters = scorer.read(scorer.recent.hashed()).features, scorer.parameters
        random = np.random.default_rng(seed)
        places = random.permutation(len(features))
        frame, kept = _trim(features[places], parameters, seed)
        rows = _framed(features[places], frame)
        known = _framed(scorer.read(HashedRecords.of(outliers)).features, frame)
        # Whole stretches are held out: a sensor's next reading is a nearer neighbour than new records find.
        held_out = places * STRETCHES // len(places) % HELD_OUT == 1
        kept = (kept | (name == "repen")) & ~held_out  # REPEN learns from the likely outliers
        training, held = rows[kept][: parameters.detector_rows], rows[held_out]
        probes, sizes = _probes(training, held, parameters, random)
        representation = None
        if name == "lunar" and rows.shape[1] >= parameters.wide:
            representation = REPENModel(random_state=seed).fit_rows(rows, known)
            transform = representation.transform_rows
            training, held, probes, known = map(transform, (training, held, probes, known))
        model = _new_model(name, last, parameters.training_steps, seed).fit_rows(training, known)
        scores = np.sort([model.score_rows(probes), sizes])
        calibration, share = np.sort(model.score_rows(held)), parameters.ordinary_share
        oddest = calibration[int(share * len(calibration)) :]
        tail = np.array([oddest[0], max(float(np.mean(oddest - oddest[0])), ROUNDING), 1 - share])
        return cls(name, frame, representation, model, calibration, tail, scores)

    def score(self, features: Matrix) -> Floats:
        """On the model's own scale."""
        rows = _framed(features, self.frame)
        if self.representation:
            rows = self.representation.transform_rows(rows)
        return self.model.score_rows(rows)

    def surprises(self, scores: Floats) -> Floats:
        """-log of the share of reference rows that are as odd."""
        found = np.empty(len(scores))
        _find_surprises(scores, self.calibration, self.tail, found)
        return found

    def sizes(self, scores: Floats) -> Floats:
        """Those of probes with the same scores."""
        return np.asarray(np.interp(scores, self.probes[0], self.probes[1], right=np.inf))

    def state(self) -> State:
        representation = self.representation and self.representation.state()
        return vars(self) | {"representation": representation, "model": self.model.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        state = state | {"model": OutlierModel.from_state(state["model"])}
        state["representation"] = state["representation"] and REPENModel.from_state(state["representation"])
        return cls(**state)


@kernel
def _find_surprises(scores: Floats, calibration: Floats, tail: Floats, found: Floats) -> None:
    """Few reference rows lie past the ordinary ones, so a smooth tail takes over there."""
    start, unit, share = tail[0], tail[1], tail[2]
    for row in range(len(scores)):
        if scores[row] > start:
            found[row] = 2 * log1p((scores[row] - start) / unit / 2) - log(share)
            continue
        below, count = 0, len(calibration) + 1
        while count > 1:
            half = count // 2
            below += half * (calibration[np.uint64(below + half - 1)] < scores[row])
            count -= half
        found[row] = log((len(calibration) + 1) / (len(calibration) + 1 - below))


def _framed(features: Matrix, frame: Matrix) -> Matrix:
    rows: Matrix = (features - frame[0]) / frame[1]
    return rows


def _trim(features: Matrix, parameters: RecordParameters, seed: int) -> tuple[Matrix, Bools]:
    """Find the ordinary rows on a robust scale, then standardise on them alone."""
    clipped = np.clip(features, -parameters.farthest, parameters.farthest)
    lower, upper = np.sort(clipped, axis=0)[[len(clipped) // 4, len(clipped) * 3 // 4]]
    deviation = clipped.std(axis=0)
    deviation[deviation < ROUNDING] = 1 / parameters.finest_spread
    robust = np.maximum((upper - lower) / GAUSSIAN_IQR, deviation / 2)
    scores = SpModel(random_state=seed).fit_rows(clipped / robust).decision_scores_
    kept = scores <= np.quantile(scores, 1 - parameters.trimmed_share)
    spread = np.maximum(clipped[kept].std(axis=0), parameters.finest_spread * deviation)
    return np.array([clipped[kept].mean(axis=0), spread]), kept


def _probes(
    training: Matrix, held: Matrix, parameters: RecordParameters, random: np.random.Generator
) -> tuple[Matrix, Floats]:
    """Real rows moved ever further in random directions, and their sizes by plain neighbour distance.

    Every model has a scale of its own, and real rows never reach its limit. These do.
    """
    origins, search = held[random.integers(len(held), size=PROBES)], Neighbours(training)
    neighbours = min(LUNARModel.n_neighbors, len(training))
    ordinary = np.quantile(search.distances(origins, neighbours).mean(axis=1), parameters.ordinary_share)
    directions = random.normal(size=origins.shape)
    lengths = np.geomspace(0.1, 100, PROBES) * (ordinary + parameters.detector_margin)
    moves = directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]
    probes = (origins + moves).astype(np.float32)
    distances = search.distances(probes, neighbours).mean(axis=1, dtype=np.float64)
    return probes, np.maximum(distances - ordinary, 0) / parameters.detector_margin


def _new_model(name: str, last: Ranking | None, steps: int, seed: int) -> OutlierModel:
    if name in UNLEARNED:
        model: OutlierModel = UNLEARNED[name]()
        return model
    if name == "repen":
        return REPENModel(random_state=seed)
    lunar = LUNARModel(steps=steps, scaling=None, warm_start=True, random_state=seed)
    if last and isinstance(last.model, LUNARModel):
        lunar.network_ = last.model.network_
    return lunar
