"""From scores to findings, with the figures and the events that show them."""

from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.events import Events, Floats, Ints
from peerdrift.core.findings import Finding
from peerdrift.core.risk import risk_of
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.activity.baseline import Baseline
from peerdrift.detectors.activity.signals import Family, Figures, Selection, Signal
from peerdrift.detectors.activity.tally import HOUR, Tally
from peerdrift.detectors.activity.timing import LABELS
from peerdrift.detectors.activity.wording import Seen, sentence
from peerdrift.detectors.contract import Moment, Scope

MOST_SIGNALS = 6
MOST_PEERS = 1000  # that an entity is compared with in its sentence, and that a notice names
ABOUT_ONE_VALUE = ("rare", "burst")


class Reporter:
    def __init__(self, scope: Scope, baseline: Baseline, tally: Tally, moment: Moment, limit: float) -> None:
        self._baseline, self._tally, self._moment = baseline, tally, moment
        self._limit, self._own_limit = limit, limit / scope.settings.sensitivity
        self._zone = scope.fields.timezone
        self._members: dict[int, Ints] = {}

    def finding(self, one: Selection, scores: Floats, total: float) -> Finding:
        order = np.argsort(-np.nan_to_num(scores), kind="stable")[:MOST_SIGNALS]
        order = order[scores[order] >= min(self._own_limit / 2, scores[order[0]])]
        peers = self._peers(one)
        seen = [
            (self._baseline.signals[at], self._baseline.explain(at, one, peers, self._tally)) for at in order
        ]
        kept = [(scores[at], each) for at, each in zip(order, seen, strict=True) if not _follows(*each, seen)]
        causes = dict(
            _cause(score, *each)
            for at, (score, each) in enumerate(kept)
            if not at or score >= self._own_limit
        )
        seen = [each for _, each in kept]
        name = self._tally.names_of(one.slots)[0]
        evidence = {"signals": [_plain(*each) for each in seen], "peers": len(peers)}
        summary = sentence(name, seen, self._tally.length, self._zone, len(peers), not one.past["windows"][0])
        return Finding(self._alert(name, total, summary, evidence), causes)

    def notice(self, crowd: Selection, signals: Ints, score: float) -> Finding:
        """`crowd` has the highest score first. Its median entity serves as the example."""
        signal, names = self._baseline.signals[signals[0]], self._tally.names_of(crowd.slots)
        middle = len(names) // 2
        one = crowd.at([middle])
        seen = [
            (self._baseline.signals[at], self._baseline.explain(at, one, crowd.slots[:0], self._tally))
            for at in signals[:MOST_SIGNALS]
        ]
        is_group = crowd.groups[0] != NO_GROUP and (crowd.groups == crowd.groups[0]).all()
        summary = (
            f"{len(names):,} entities{' of one peer group' if is_group else ''} changed alike at once. "
            f"For example, {sentence(names[middle], seen, self._tally.length, self._zone, 0)}"
        )
        evidence = {
            "signals": [_plain(*each) for each in seen],
            "entities": names[:MOST_PEERS].tolist(),
            "count": len(names),
        }
        return Finding(
            self._alert(None, score, summary, evidence),
            {f"shared {signal.family.name.lower()}": float(score)},
            members=evidence["entities"],
        )

    def _peers(self, one: Selection) -> Ints:
        """The slots of the other active entities of its group, or of everybody if it has none."""
        group, rows = int(one.groups[0]), self._tally.entities.rows
        if group not in self._members:
            is_member = (rows["count"] > 0) & ((rows["group"] == group) | (group == NO_GROUP))
            self._members[group] = np.flatnonzero(is_member)[: MOST_PEERS + 1]
        members = self._members[group]
        others: Ints = members[members != one.slots[0]]
        return others[:MOST_PEERS]

    def _alert(self, name: str | None, score: float, summary: str, evidence: dict[str, Any]) -> Alert:
        return Alert.create(
            AlertType.ENTITY_UNUSUAL,
            time=self._moment.time,
            entity=name,
            window_start=self._moment.window.start,
            score=score,
            summary=summary,
            evidence=evidence,
            risk=risk_of(float(score) / self._limit),
        )


def weigh(alert: Alert, events: Events, fields: Fields, offset: int) -> Floats:
    """Each signal outweighs all the weaker ones. If each names a value, events with none are left out."""
    weights, signals = np.zeros(len(events)), alert.evidence["signals"]
    for place, signal in enumerate(signals):
        name, field, value = signal["signal"], signal["field"], signal["value"]
        shows = np.zeros(len(events))
        if field in fields.numbers:
            numbers = events.numbers[:, fields.numbers.index(field)] * (-1 if name.endswith("low") else 1)
            shows[np.argsort(np.nan_to_num(numbers, nan=-np.inf), kind="stable")] = np.arange(
                len(events)
            ) / len(events)
        elif field:
            texts = events.attributes[fields.attributes.index(field)]
            shows[texts.owners[(texts.names == value)[texts.codes]]] = 1
        elif name == "hour":
            shows[(events.time + offset) // HOUR % 24 == LABELS.index(value)] = 1
        weights += shows / 2**place
    is_narrow = all(
        each["signal"] in (*ABOUT_ONE_VALUE, "hour") or (each["value"] and each["observed"] == 1)
        for each in signals
    )
    return np.where(weights > 0, weights, -1.0 if is_narrow else 0.0)


def _follows(signal: Signal, figures: Figures, seen: list[Seen]) -> bool:
    """Whether it is a sum that only follows from the count or from one record."""
    return signal.name == "sum high" and any(
        (other.name == "count high" and 2 * _ratio(its) >= _ratio(figures))
        or (
            other == signal._replace(name="largest high", family=Family.SIZE)
            and 2 * its.observed >= figures.observed
        )
        for other, its in seen
    )


def _ratio(figures: Figures) -> float:
    return max(float(abs(figures.observed)), 1) / max(abs(float(figures.usual or 0)), 1)


def _cause(score: float, signal: Signal, figures: Figures) -> tuple[str, float]:
    """A score grows ever more slowly, so the size of an amount is its distance from the usual."""
    if signal.family == Family.ABSENCE:
        return "absence", 1.0  # it is no news that it lasts
    size = float(score)
    if signal.family in (Family.VOLUME, Family.SIZE):
        size = abs(float(figures.observed) - float(figures.usual or 0)) or size
    subject = f"{signal.field}={figures.value}" if signal.name in ABOUT_ONE_VALUE else signal.field
    name = "values" if signal.name in ("new", "mix") else signal.name  # the one grows into the other
    return f"{subject} {name}" if subject else name, size


def _plain(signal: Signal, figures: Figures) -> dict[str, Any]:
    numbers = {"observed": figures.observed, "usual": figures.usual, "peers": figures.peers}
    rounded = {
        key: each if each is None or isinstance(each, str) else _rounded(float(each))
        for key, each in numbers.items()
    }
    return {"signal": signal.name, "field": signal.field, "value": figures.value, **rounded}


def _rounded(value: float) -> float:
    is_whole = value.is_integer() or abs(value) >= 1000
    return round(value) if is_whole and abs(value) < 1e15 else float(f"{value:.4g}")
