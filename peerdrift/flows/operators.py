"""The detectors as operators, for a Bytewax dataflow of your own.

They take `(key, record)` pairs, in which a record is a dict and each key is an independent population.
`fields` holds the keys of `[fields]`. With `close_at_end`, waiting records are scored and the last window is
judged when the input ends. Turn it off if a later execution resumes the stream.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Stream, operator

from peerdrift.config.settings import Settings, validate
from peerdrift.config.spans import span_text
from peerdrift.core.alerts import Alert
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.errors import UsageError
from peerdrift.flows.job import Only
from peerdrift.flows.operator_logic import DetectLogic
from peerdrift.sources.expressions.derived import Expressions


@dataclass(frozen=True)
class Detected:
    alerts: Stream[tuple[str, Alert]]
    scores: Stream[tuple[str, Any]]
    rejects: Stream[tuple[str, Reject | BadCell]]  # late and unusable records, and unreadable values


def _operator(name: str, only: Only | None, section: str | None, doc: str) -> Any:
    """`settings` holds the keys of `section`, or without one the top-level keys and sections."""

    def build(
        step_id: str,
        up: Stream[tuple[str, dict[str, Any]]],
        fields: Mapping[str, Any],
        window: str | timedelta = "1h",
        lateness: str | timedelta = "1m",
        settings: Mapping[str, Any] | None = None,
        close_at_end: bool = True,
    ) -> Detected:
        if only in ("drift", "activity") and not fields.get("entity"):
            raise UsageError(f"{name} needs an entity: name its field in `fields`.")
        table = {section: settings or {}} if section else dict(settings or {})
        table |= {"fields": fields, "window": {"size": span_text(window), "lateness": span_text(lateness)}}
        checked = validate(Settings, table)
        Expressions(checked.fields)  # a wrong one is refused now, and not at the first record
        found = op.stateful_batch("detect", up, partial(DetectLogic, checked, only, close_at_end))
        return Detected(
            op.filter_value("alerts", found, lambda item: isinstance(item, Alert)),
            op.filter_value("scores", found, lambda item: not isinstance(item, Alert | Reject | BadCell)),
            op.filter_value("rejects", found, lambda item: isinstance(item, Reject | BadCell)),
        )

    build.__name__, build.__qualname__, build.__doc__ = name, name, doc
    return operator(build)


detect = _operator("detect", None, None, "All detectors, as in a scan. Scores are of records and risks.")
score_records = _operator("score_records", "records", "records", "Odd records. Scores are `RecordScore`s.")
detect_drift = _operator("detect_drift", "drift", "entities", "Drifters. Scores are `EntityScore`s.")
detect_activity = _operator(
    "detect_activity", "activity", None, "Unusual activity. Scores are `EntityRisk`s."
)
