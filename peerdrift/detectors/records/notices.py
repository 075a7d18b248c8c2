"""The alert that records of some kind are no longer flagged, because they have become everybody's norm."""

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.evidence import to_record
from peerdrift.core.windows import to_datetime, to_iso
from peerdrift.detectors.records.causes import blame
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.detectors.records.scorer import usual_range

OPENINGS = {
    "lasting": "A change has lasted and now counts as normal",
    "recurring": "A rare kind of record keeps coming and now counts as normal",
}


def notice(change: str, before: Generation, flagged: RecordSample, records: int, since: int) -> Alert:
    """Describes a typical one of the `flagged` records, beside what was usual `before`."""
    fields, scorer, now = before.fields, before.scorer, int(flagged.time[-1])
    typical = flagged[flagged.sizes.argsort(kind="stable")[[len(flagged) // 2]]]
    hashed, record = typical.hashed(), to_record(typical.events(fields), 0)
    [found] = blame(scorer, hashed, scorer.measure(hashed, typical.profiles).cohorts)
    reason, example = before.explainer.explain(record, found, float(typical.sizes[0]))
    medians = [
        {
            "field": fields.numbers[column],
            "before": scorer.usual(found.cohort, column)[1],
            "now": usual_range(flagged.numbers[:, column])[1],
        }
        for column in found.columns
    ]
    facts = {"change": change, "since": to_iso(since), "records": records}
    start = f"{to_datetime(since):%Y-%m-%d %H:%M} UTC"
    return Alert.create(
        AlertType.REFERENCE_CHANGED,
        time=now,
        entity=None,
        window_start=now,
        score=0,
        summary=f"{OPENINGS[change]}: {records:,} flagged since {start}, such as one with {reason}.",
        evidence=facts | {"medians": medians, "example": example},
        identity=[change, record],
    )
