"""Which findings are the like of an alert that was labelled false."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import log
from typing import NamedTuple

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.feedback import Label
from peerdrift.core.findings import MUCH_WORSE, Causes, Finding

SEVERAL = 3  # entities with like false labels show that the oddity is harmless in anybody


class Example(NamedTuple):
    """A labelled alert."""

    entities: frozenset[str | None]
    causes: Causes
    label: Label


class Labels:
    """A false label covers its own entity. It reaches others on request, or once several entities have one.

    Two findings are alike if they have the same causes and the later is not much worse.
    """

    def __init__(self) -> None:
        self._examples: defaultdict[tuple[str, str | None], dict[str, Example]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return any(self._examples.values())

    def add(self, label: Label) -> None:
        """A later label on one alert replaces the earlier."""
        alert = label.alert
        if label.is_true is None:
            self._of_kind(alert).pop(alert.id, None)
            return
        causes = dict(alert.evidence.get("causes", {}))
        if alert.type == AlertType.ENTITY_DRIFTED:  # if the move was harmless, so is the way back
            causes[f"to group {alert.evidence['left']['id']}"] = 1
        entities = frozenset([alert.entity, *alert.evidence.get("entities", ())])
        self._of_kind(alert)[alert.id] = Example(entities, causes, label)

    def has(self, alert: Alert) -> bool:
        return alert.id in self._of_kind(alert)

    def is_true(self, alert: Alert) -> bool:
        example = self._of_kind(alert).get(alert.id)
        return example is not None and bool(example.label.is_true)

    def excuse(self, finding: Finding) -> bool:
        """Among the labels that reach the finding, the nearest in size decides, and a true one wins a tie."""
        alert, causes = finding.alert, finding.causes
        alike = [known for known in self._of_kind(alert).values() if causes.keys() <= known.causes.keys()]
        true = [known for known in alike if known.label.is_true]
        false = [
            known
            for known in alike
            if not known.label.is_true
            and all(size <= MUCH_WORSE * known.causes[cause] for cause, size in causes.items())
        ]
        reaching = [known for known in false if alert.entity in known.entities]
        if not any(alert.entity in known.entities for known in true):
            covers_all = is_widespread([known.entities for known in false])
            reaching += [known for known in false if covers_all or known.label.everybody]

        def distance(known: Example) -> float:
            return max(abs(log(size / known.causes[cause])) for cause, size in causes.items())

        return bool(reaching) and min([*true, *reaching], key=distance) not in true

    def _of_kind(self, alert: Alert) -> dict[str, Example]:
        return self._examples[alert.type, alert.entity_field]


def is_widespread(labelled: Sequence[Collection[str | None]]) -> bool:
    """Whether false labels on these entities cover everybody. One on a flood is still only one decision."""
    return len(labelled) >= SEVERAL and len(set().union(*labelled)) >= SEVERAL
