"""The words for what became of an entity in a window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf
from typing import Any, NamedTuple, Self

from peerdrift.alerting.explanations.blocks import KINDS, TableBlock, field_value, group_link, share
from peerdrift.core.alerts import AlertType
from peerdrift.core.verdicts import MARKED_FALSE, NO_GROUP
from peerdrift.core.wording import counted, spell

Row = dict[str, Any]

NO_VERDICT = (None, None, None, None, NO_GROUP, NO_GROUP, None, ())


@dataclass(frozen=True, eq=False)
class WindowOutcome:
    """What became of one entity in one window."""

    alerts: tuple[str, ...]  # the types of those that name it
    has_odd_records: bool  # with or without an alert
    reason: str | None  # the drift detector's; None if the window is open, or the entity had no records in it
    has_score: bool  # for drift
    is_risky: bool  # its risk is past the limit

    @cached_property
    def flagged(self) -> list[str]:
        """The types of finding."""
        has_drifted = self.has_score and not self.reason
        found = [
            *self.alerts,
            has_drifted and AlertType.ENTITY_DRIFTED,
            self.has_odd_records and AlertType.RECORD_OUTLIER,
        ]
        return [kind for kind in KINDS if kind in found]

    @cached_property
    def kept_quiet(self) -> list[str]:
        """The types of finding that it may have had without an alert."""
        if self.is_risky and not self.flagged:
            return [AlertType.ENTITY_UNUSUAL, AlertType.ENTITY_DRIFTED]
        excused = [AlertType.ENTITY_DRIFTED] * (self.reason == MARKED_FALSE)
        return [kind for kind in (*self.flagged, *excused) if kind not in self.alerts]

    @cached_property
    def may_be_excused(self) -> list[str]:
        """Unusual activity that a label kept quiet leaves no trace beside another detector's alert."""
        is_hidden = self.is_risky and AlertType.ENTITY_UNUSUAL not in self.alerts
        return self.kept_quiet + [AlertType.ENTITY_UNUSUAL] * is_hidden

    @cached_property
    def words(self) -> str:
        """
        >>> WindowOutcome(("entity.unusual",), True, "like its peers", True, True).words
        'Flagged: unusual activity, odd record'
        >>> WindowOutcome((), False, "new entity", False, False).words
        'Not flagged. Not judged for drift: new entity'
        """
        if self.alerts:
            return f"Flagged: {', '.join(KINDS[kind].title.lower() for kind in self.flagged)}"
        if self.reason == MARKED_FALSE:
            return f"No alert: {self.reason}"
        if self.flagged or self.is_risky:
            return "Odd, but no new alert"
        if self.has_score:
            return f"Not flagged: {self.reason}"
        return f"Not flagged. Not judged for drift: {self.reason}" if self.reason else "Not flagged"


_outcome = cache(WindowOutcome)  # there are few, so each is worded once


class EntityWindow(NamedTuple):
    start: str
    records: int | None  # None if the window is open, or the entity had none in it
    score: float | None  # for drift
    risk: float | None
    former_group: int
    group: int
    values: Sequence[str]  # its commonest
    outcome: WindowOutcome

    def cells(self) -> tuple[object, ...]:
        """As the browser gets it. A list takes half the room of named values in a report."""
        return (*self[:7], self.outcome.words, self.outcome.flagged[:1])


def entity_windows(known: Row, limit: float, *, seeks_drift: bool) -> list[EntityWindow]:
    """Each window in which the entity had records or findings, in order. Findings begin at the risk `limit`.

    It has findings alone in a window that is still open, and in one in which it was silent.
    """
    alerted, odd = known["alerted"], known["odd"]
    stored = {cells[0]: cells for cells in known["windows"]}
    rows = []
    for start in sorted(filter(None, stored.keys() | alerted.keys() | odd.keys())):
        _, records, score, risk, former, group, reason, values = stored.get(start, NO_VERDICT)
        if not seeks_drift:  # its detector ran only to find the groups
            score = reason = None
        types, highest = alerted.get(start, ((), None))
        risk = risk if highest is None else max(risk or 0, highest)
        outcome = _outcome(types, start in odd, reason, score is not None, (risk or 0) > limit)
        rows.append(EntityWindow(start, records, score, risk, former, group, values, outcome))
    return rows


def most_telling(rows: list[EntityWindow]) -> EntityWindow:
    """The latest window in which it was flagged, or else the one in which it came closest."""
    flagged = [row for row in rows if row.outcome.flagged]
    closest = sorted(rows, key=lambda row: (row.risk or 0, -inf if row.score is None else row.score))
    return (flagged or closest)[-1]


@dataclass(frozen=True, slots=True)
class WindowExplanation:
    """Why an entity was flagged in a window, or why not. It names no entity, so that many can share one."""

    question: str
    answer: str
    notes: list[str]
    labels: list[TableBlock]  # those that may have kept it quiet
    peers: list[TableBlock]  # the values of its groups
    values_title: str = "Its commonest values, beside its peers'"

    @classmethod
    def of(
        cls,
        row: EntityWindow,
        start: str,
        groups: Sequence[Row],
        lowest: float | None,
        labels: list[TableBlock],
    ) -> Self:
        """`lowest` is the lowest drift score that raised an alert in that window."""
        titles = {row.group: "It joined ", row.former_group: "Its peers in "}
        own = sorted((g for g in groups if g["id"] in titles), key=lambda g: g["id"] != row.former_group)
        peers = [
            TableBlock(
                [titles[group["id"]], group_link(group["id"]), f" ({counted(group['size'], 'member')})"],
                [
                    [field_value(value), share(part, group["id"])]
                    for value, part in group["telling_values"].items()
                ],
            )
            for group in own
        ]
        question = f"Was it flagged in the window of {start}?"
        return cls(question, f"{row.outcome.words}.", list(_notes(row.outcome, lowest)), labels, peers)


def _notes(outcome: WindowOutcome, lowest: float | None) -> Iterator[str]:
    if outcome.kept_quiet:
        yield "A finding raises no alert if the same thing was told before, or its like was labelled false."
    if not outcome.reason or outcome.reason in outcome.words:
        if outcome.words.startswith("Not flagged:"):
            least = f"The lowest drift score that was flagged in this window is {spell(lowest)}."
            yield "No drift raised an alert in this window." if lowest is None else least
            yield "That reason is about drift. Its risk is the highest from all detectors that ran."
    elif AlertType.ENTITY_DRIFTED not in outcome.alerts:
        yield f"{'Its verdict on' if outcome.has_score else 'Not judged for'} drift: {outcome.reason}."


def why_no_verdict(run: Row, start: str | None = None, *, is_closed: bool | None = None) -> str:
    """For the window at `start`, which may be unknown, or for an entity that is in no window at all."""
    if start and start < run.get("kept_since", ""):
        return "Its verdict is no longer known. A replay may tell."
    if run.get("mode") == "replay" and start and is_closed is None:
        return "This replay does not hold that window."
    if run.get("only") == "records":
        return "Not judged: this scan looked only at records."
    if is_closed and run.get("only") != "drift":
        return (
            "Silent: it has no records in that window. An unusual silence alerts when it is found, "
            "and again only as its risk rises, so its alerts may lie in an earlier window."
        )
    return f"Not judged: it has no records in a closed window{' at that time' if start else ''}."
