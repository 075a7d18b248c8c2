"""What detectors give to the alerting layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Bools, Floats, Strings
from peerdrift.core.verdicts import Verdict

Causes = dict[str, float]
MUCH_WORSE = 3  # a cause this many times as large as one that was told, or labelled false, is news


class Finding(NamedTuple):
    """Something past a detector's limit. It becomes an alert unless it was told already or labelled false.

    `causes` names what is odd, the main cause first, in words that stay the same when it happens again, such
    as `bytes high`. Each has a positive size, such as the distance from the usual value.
    """

    alert: Alert
    causes: Causes
    row: int = 0  # if it is about a record, that record's place among the scored ones
    detector: str = ""  # its name in the registry, which the ensemble fills in
    members: Sequence[str] = ()  # if it is about no single entity, those that show it best

    def precedence(self) -> tuple[float, float, str, str]:
        """The highest risk comes first, and the order is the same however the entities are divided."""
        return -(self.alert.risk or 0), -self.alert.score, self.detector, self.alert.entity or ""


class RecordScores(NamedTuple):
    scores: Floats  # NaN for a record that has none
    flagged: Bools


@dataclass(frozen=True, slots=True)
class Assessment:
    """A detector's judgement of the events since its last commit."""

    findings: list[Finding] = field(default_factory=list)
    # The risk of each entity, whether or not it has a finding. One that is left out has none.
    entities: Strings = field(default_factory=lambda: np.empty(0, object))
    risks: Floats = field(default_factory=lambda: np.empty(0))
    records: RecordScores | None = None  # from the record detector
    verdict: Verdict | None = None  # from the drift detector, when a window closes
    learned: Any = None  # work of `score` that `commit` would otherwise do again


class WindowReport(NamedTuple):
    """What all the detectors of one entity field make of a window, at a look or at its end."""

    field: str
    findings: list[Finding]
    verdict: Verdict | None  # at the end
    risks: Floats  # for each of the verdict's entities, the highest

    @classmethod
    def merged(cls, shards: Sequence[Self]) -> Self:
        if len(shards) == 1:
            return shards[0]
        findings = sorted((each for shard in shards for each in shard.findings), key=Finding.precedence)
        verdicts = [shard.verdict for shard in shards if shard.verdict]
        if not verdicts:
            return shards[0]._replace(findings=findings)
        verdict, order = Verdict.merged(verdicts)
        return cls(shards[0].field, findings, verdict, np.concatenate([each.risks for each in shards])[order])
