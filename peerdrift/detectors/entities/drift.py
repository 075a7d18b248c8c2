"""The drift detector: it judges each window's entities against their own past and their peers."""

from typing import Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, vstack
from scipy.special import logsumexp

from peerdrift.alerts import Alert, AlertType
from peerdrift.config.entities import EntitySettings
from peerdrift.config.fields import Fields
from peerdrift.detectors.entities.tree import IndexTree
from peerdrift.events import Floats, Ints, State, Strings, Texts
from peerdrift.verdicts import NO_GROUP, Group, Verdict
from peerdrift.windows import Window

MOST_GROUPS = 24


class DriftDetector:
    def __init__(self, fields: Fields, settings: EntitySettings) -> None:
        self._fields = fields
        self._entities: Strings = np.empty(0, object)
        self._values: Strings = np.empty(0, object)
        self._history = csr_array((0, 0))
        self._groups: Ints = np.empty(0, np.int64)

    def judge(self, tree: IndexTree, window: Window) -> Verdict:
        tree = tree.owned()
        names, owners = tree.entities.names, tree.owners()
        records = np.diff(owners.indptr).astype(np.int64)
        if not len(names) or not tree.attributes:
            nothing = np.full(len(names), np.nan), np.full(len(names), NO_GROUP)
            reasons = np.full(len(names), "no usable values", object)
            return Verdict(window, names, records, *nothing, reasons, Texts.blank(len(names)), [], [], nothing[1])
        counts = hstack([owners @ layer.matrix(len(tree)) for layer in tree.attributes], "csr")
        labels = [f"{f}=" + v.names for f, v in zip(self._fields.attributes, tree.attributes, strict=True)]
        self._entities, rows = _extend(self._entities, names)
        self._values, columns = _extend(self._values, np.concatenate(labels))
        shape = len(self._entities), len(self._values)
        self._history.resize(shape)
        self._groups = np.append(self._groups, np.full(shape[0] - len(self._groups), NO_GROUP))
        now = csr_array(
            (np.log2(1 + counts.data), columns[counts.indices], counts.indptr), (len(rows), shape[1])
        )

        former = self._groups[rows]
        scores = _score(now, self._history[rows], former)
        spread = csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (shape[0], len(rows)))
        self._history = (0.8 * self._history + spread @ now).sorted_indices()
        groups = self._groups[rows] = _cluster(self._history[rows], former)
        totals = (_members(groups) @ now).toarray()
        group_list = [self._describe(int(k), totals[k], int((groups == k).sum())) for k in np.unique(groups)]

        flagged = _flag(scores)
        alerts = [
            Alert.create(
                AlertType.ENTITY_DRIFTED,
                time=window.end,
                entity=names[row],
                window_start=window.start,
                score=scores[row],
                summary=f"{names[row]} stopped behaving like group {former[row]}.",
                evidence={"left": {"id": former[row]}},
            )
            for row in flagged
        ]
        reasons = np.where(np.isnan(scores), "new entity", "like its past and its peers").astype(object)
        reasons[flagged] = ""
        return Verdict(
            window, names, records, scores, groups, reasons, Texts.blank(len(names)), group_list, alerts, former
        )

    def _describe(self, group: int, totals: Floats, size: int) -> Group:
        values = {
            self._values[v]: float(totals[v] / totals.sum()) for v in np.argsort(-totals)[:3] if totals[v]
        }
        return Group(group, ", ".join(values), size, values)

    def teach(self, alert: Alert, is_true: bool) -> None:
        """Labels have no effect yet."""

    def state(self) -> State:
        return {
            "entities": self._entities,
            "values": self._values,
            "history": self._history.copy(),
            "groups": self._groups.copy(),
        }

    @classmethod
    def from_state(cls, fields: Fields, settings: EntitySettings, state: State) -> Self:
        detector = cls(fields, settings)
        detector._entities, detector._values = state["entities"], state["values"]
        detector._history, detector._groups = state["history"].copy(), state["groups"].copy()
        return detector


def _extend(known: Strings, names: Strings) -> tuple[Strings, Ints]:
    places = {name: place for place, name in enumerate(known)}
    found = np.array([places.setdefault(name, len(places)) for name in names], np.int64)
    return np.array(list(places), object), found


def _members(groups: Ints) -> csr_array:
    rows = np.flatnonzero(groups >= 0)
    return csr_array((np.ones(len(rows)), (groups[rows], rows)), (MOST_GROUPS, len(groups)))


def _unit(matrix: csr_array) -> csr_array:
    return diags_array(1 / np.sqrt(matrix.power(2).sum(axis=1) + 1e-12)) @ matrix


def _cluster(history: csr_array, groups: Ints) -> Ints:
    profiles = _unit(history)
    if (groups < 0).all():
        groups = np.arange(len(groups)) % min(MOST_GROUPS, len(groups) // 10 + 1)
    for _ in range(8):
        groups = (profiles @ _unit(_members(groups) @ profiles).toarray().T).argmax(axis=1)
    return groups


def _score(now: csr_array, past: csr_array, former: Ints) -> Floats:
    if not now.nnz:
        return np.full(len(former), np.nan)
    rows, values, weights = now.tocoo().row, now.indices, now.data
    everybody = (now.sum(axis=0) + 0.5) / (now.sum() + 0.5 * now.shape[1])
    totals = (_members(former) @ now).toarray()
    shares = (totals + 20 * everybody) / (totals.sum(axis=1, keepdims=True) + 20)
    peers, known, mass = shares[former[rows], values], past.sum(axis=1), now.sum(axis=1) + 1e-9
    stayed = 0.5 * (past[rows, values] + peers) / (known[rows] + 1) + 0.5 * peers
    ratios = [np.bincount(rows, weights * np.log(0.2 + 0.8 * p[values] / stayed), len(mass)) for p in shares]
    scores = logsumexp(np.array(ratios) * mass**-0.25 * known / (known + mass), axis=0, b=1 / MOST_GROUPS)
    return np.where(former >= 0, scores, np.nan)


def _flag(scores: Floats) -> Ints:
    return np.flatnonzero(scores > 3)
