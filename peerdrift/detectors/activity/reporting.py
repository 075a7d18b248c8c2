"""From scores to findings, with the figures and the events that show them."""

from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.events import Events
from peerdrift.core.findings import Finding
from peerdrift.core.risk import risk_of
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.activity.baseline import Baseline, declared_by
from peerdrift.detectors.activity.excuses import Scoring
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.peers import ask_peers
from peerdrift.detectors.activity.signals import Family, Figures, Signal
from peerdrift.detectors.activity.tally import HOUR, Tally
from peerdrift.detectors.activity.timing import LABELS
from peerdrift.detectors.activity.wording import Seen, sentence
from peerdrift.detectors.contract import Moment, Scope
from peerdrift.detectors.kernels import Array

MOST_SIGNALS = 6
MOST_NAMED = 1000  # by a notice
ABOUT_ONE_VALUE = ("rare", "burst")


class Reporter:
    def __init__(
        self, scope: Scope, baseline: Baseline, tally: Tally, moment: Moment, parameters: Parameters
    ) -> None:
        self._baseline, self._tally, self._moment, self._parameters = baseline, tally, moment, parameters
        self._shard, self._zone = scope.shard, scope.fields.timezone
        self._limit = parameters.limit / scope.settings.sensitivity
        self._is_learned = not declared_by(scope)

    def report(self, scoring: Scoring) -> list[Finding]:
        findings = self._findings(scoring) + self._notices(scoring)
        return sorted(findings, key=lambda finding: (-finding.alert.score, finding.alert.entity or ""))

    def _findings(self, scoring: Scoring) -> list[Finding]:
        tally, signals, rows = self._tally, self._baseline.signals, scoring.is_found.nonzero()[0]
        found, findings = tally.now[scoring.slots[rows]], []
        told = [self._explain(scoring.slots[row], self._strongest(scoring.scores[row])) for row in rows]
        groups, odd = found["group"].tolist(), scoring.slots[scoring.is_odd]
        asked = [(group, at, own[at].value) for group, own in zip(groups, told, strict=True) for at in own]
        answers = ask_peers(self._shard, self._baseline, tally, asked, odd)
        for row, group, place, own in zip(rows, groups, found["place"], told, strict=True):
            sizes, extremes = zip(*(answers[group, at, own[at].value] for at in own), strict=True)
            seen = [
                (signals[at], own[at]._replace(peers=most)) for at, most in zip(own, extremes, strict=True)
            ]
            name = tally.entities["names"][scoring.slots[row]]
            causes = dict(
                _cause(score, *each)
                for score, each in zip(scoring.scores[row, list(own)], seen, strict=True)
                if each is seen[0] or score >= self._limit
            )
            evidence = {"signals": [_plain(*each) for each in seen], "peers": sizes[0]}
            summary = sentence(name, seen, tally.length, self._zone, sizes[0], is_new=not place)
            findings.append(Finding(self._alert(name, scoring.total[row], summary, evidence), causes))
        return findings

    def _notices(self, scoring: Scoring) -> list[Finding]:
        """At most one, which every shard makes alike. The crowd's median entity serves as the example."""
        news, parameters, tally = scoring.news, self._parameters, self._tally
        if not news.any():
            return []
        signals = np.argsort(-news, kind="stable")[: np.count_nonzero(news)]
        rows = (scoring.alone[:, signals[0]] >= self._limit / 2).nonzero()[0]
        members, names = tally.now[scoring.slots[rows]], tally.entities["names"]
        scores, keys = self._shard.join(scoring.alone[rows, signals[0]], members["key"])
        keys, examples = keys[np.lexsort((keys, -scores))], []
        for row in rows[members["key"] == keys[len(keys) // 2]]:
            shown = signals[scoring.alone[row, signals] >= self._limit / 2]
            own = self._explain(scoring.slots[row], shown)
            seen = [(self._baseline.signals[at], figures) for at, figures in own.items()]
            summary = sentence(names[scoring.slots[row]], seen, tally.length, self._zone, 0)
            examples.append([summary, [_plain(*each) for each in seen]])
        slots, groups = tally.entities.find(keys[:MOST_NAMED]), np.unique(members["group"]).tolist()
        ranked = [[rank, names[slots[rank]]] for rank in slots.nonzero()[0].tolist()]
        ranked, [(summary, plain)], groups = self._shard.sum(ranked, examples, groups)

        of_group = " of one peer group" if len(set(groups)) == 1 and NO_GROUP not in groups else ""
        summary = f"{len(keys):,} entities{of_group} changed alike at once. For example, {summary}"
        named = [name for _, name in sorted(ranked)]
        graver = parameters.chance * np.log(len(keys) / parameters.fewest_peers)  # the more there are
        score = float(news.max() + graver)
        evidence = {"signals": plain, "entities": named, "count": len(keys)}
        if of_group and self._is_learned:  # the drift detector's notice about that group joins its story
            evidence["group"] = {"id": groups[0]}
        alert = self._alert(None, score, summary, evidence)
        cause = f"shared {self._baseline.signals[signals[0]].family.name.lower()}"
        return [Finding(alert, {cause: score}, members=named)]

    def _strongest(self, scores: Array) -> Ints:
        order = np.argsort(-np.nan_to_num(scores), kind="stable")
        strongest: Ints = order[scores[order] >= min(self._limit / 2, scores[order[0]])]
        return strongest

    def _explain(self, slot: int, strongest: Ints) -> dict[int, Figures]:
        """The signals to tell of, the main one first."""
        baseline, shown = self._baseline, strongest[:MOST_SIGNALS].tolist()
        seen = [(baseline.signals[at], baseline.explain(at, int(slot), self._tally)) for at in shown]
        told = [each for each in _count_first(seen) if not _follows(*each, seen)]
        return {baseline.signals.index(signal): figures for signal, figures in told}

    def _alert(self, name: str | None, score: float, summary: str, evidence: dict[str, Any]) -> Alert:
        return Alert.create(
            AlertType.ENTITY_UNUSUAL,
            time=self._moment.time,
            entity=name,
            window_start=self._moment.window.start,
            score=score,
            summary=summary,
            evidence=evidence,
            risk=risk_of(float(score) / self._parameters.limit),
        )


def weigh(alert: Alert, events: Events, fields: Fields, offset: int) -> Floats:
    """Each signal outweighs all the weaker ones. If each names a value, events with none are left out."""
    weights, signals = np.zeros(len(events)), alert.evidence["signals"]
    for place, signal in enumerate(signals):
        name, field, value = signal["signal"], signal["field"], signal["value"]
        shows = np.zeros(len(events))
        if field in fields.numbers:
            numbers = events.numbers[:, fields.numbers.index(field)] * (-1 if name.endswith("low") else 1)
            order = np.argsort(np.nan_to_num(numbers, nan=-np.inf), kind="stable")
            shows[order] = np.arange(len(events)) / len(events)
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


def _count_first(seen: list[Seen]) -> list[Seen]:
    """Many records make a slight change of a level or a spread certain, but their number is the news."""
    if not any(signal.name in ("count high", "rate high", "burst") for signal, _ in seen):
        return seen
    return sorted(seen, key=lambda each: each[0].name.startswith(("level", "spread")))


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
    value = float(f"{value:.12g}")  # one that was kept as a logarithm is not exact
    is_whole = value.is_integer() or abs(value) >= 1000
    return round(value) if is_whole and abs(value) < 1e15 else float(f"{value:.4g}")
