"""The history's answers with their explanations, for the dashboard, the report and `explain` to draw."""

from functools import cache, cached_property
from typing import Any

from peerdrift.alerting.explanations.blocks import KINDS, TableBlock, when
from peerdrift.alerting.explanations.evidence import Names, evidence_blocks
from peerdrift.alerting.explanations.labels import LABEL_REACH, label_blocks
from peerdrift.alerting.explanations.run import warnings
from peerdrift.alerting.explanations.verdicts import (
    EntityWindow,
    WindowExplanation,
    entity_windows,
    most_telling,
    why_no_verdict,
)
from peerdrift.core.risk import SEVERITIES, SEVERITY_STEPS, risk_of
from peerdrift.state.queries import alerts, entities, groups, overview
from peerdrift.state.queries.reader import Reader, Row
from peerdrift.state.queries.risk_map import SPANS


class Answers:
    """Its public methods with keywords answer the questions of the same names."""

    def __init__(self, db: Reader) -> None:
        self.db, self.run = db, overview.status(db)
        fields = self.run.get("fields", {})
        self.zone = db.zone
        self._names = Names(
            db.entity_fields, [*fields.get("attributes", ()), *fields.get("numbers", ())], self.zone
        )
        self._groups = cache(lambda **key: (groups.window_groups(db, key), groups.lowest_flagged(db, key)))
        self._limit = risk_of(1 / self.run.get("sensitivity", 1))
        only, has_entities = self.run.get("only"), bool(db.entity_fields)
        self.sought = [
            name for name, kind in KINDS.items() if kind.is_sought(only, has_entities=has_entities)
        ]

    def status(self) -> Row:
        words = {"kinds": KINDS, "label_reach": LABEL_REACH, "warnings": list(warnings(self.run))}
        return {
            **self.run,
            **words,
            "sought": self.sought,
            "spans": SPANS,
            "limit": self._limit,
            "severities": dict(zip(SEVERITIES[1:], SEVERITY_STEPS, strict=True)),
        }

    def alert(self, *, id: str) -> Row | None:
        found = alerts.alert(self.db, id=id)
        return found and self.with_evidence(found)

    def oddest(self) -> list[Row]:
        return list(map(self.with_evidence, alerts.oddest_records(self.db)))

    def comparison(self) -> Row | None:
        compared = overview.comparison(self.db)
        for side in (compared["gained"], compared["lost"]) if compared else ():
            side["rows"] = list(map(self.with_evidence, side["rows"]))
        return compared

    def entity(self, **key: str) -> Row | None:
        known = entities.entity(self.db, **key)
        return known and self.with_windows(known, self.windows(known))

    def members(self, **key: Any) -> Row:
        found = groups.members(self.db, **key)
        return found | {"rows": [self.with_windows(row, self.windows(row)) for row in found["rows"]]}

    def verdict(self, *, window: str, **key: str) -> WindowExplanation | None:
        known = entities.entity(self.db, **key)
        rows = self.windows(known) if known else []
        return next((self.verdict_on(known, row) for row in rows if known and row.start == window), None)

    def with_evidence(self, alert: Row) -> Row:
        """Its evidence becomes `blocks`."""
        blocks = evidence_blocks(alert.pop("evidence"), self._names)
        if alert.get("flagged") and alert["position"] is None:  # one of the oddest records
            blocks += self._labels(alert, [alert["type"]])
        return {**alert, "blocks": blocks}

    def windows(self, known: Row) -> list[EntityWindow]:
        return entity_windows(known, self._limit, seeks_drift="entity.drifted" in self.sought)

    def with_windows(self, known: Row, rows: list[EntityWindow]) -> Row:
        page = {key: value for key, value in known.items() if key != "alerted"}
        page["windows"] = [row.cells() for row in rows]
        return page | (
            {"telling": most_telling(rows).start} if rows else {"unjudged": why_no_verdict(self.run)}
        )

    def verdict_on(self, key: Row, row: EntityWindow) -> WindowExplanation:
        found, lowest = self._groups(population=key["population"], field=key["field"], start=row.start)
        labels = self._labels(key, row.outcome.may_be_excused)
        return WindowExplanation.of(row, when(row.start, self.zone), found, lowest, labels)

    def _labels(self, about: Row, types: list[str]) -> list[TableBlock]:
        scope = about["population"], about.get("field") or about.get("entity_field")
        labels = [
            label
            for label in (self._false_labels if types else ())
            if label["type"] in types and (label["population"], label["entity_field"]) == scope
        ]
        return label_blocks(labels, about["entity"])

    @cached_property
    def _false_labels(self) -> list[Row]:
        return [label for label in overview.given_labels(self.db) if not label["label"]]
