"""A flood is one oddity in many entities at once. After the first few, one alert names all the others."""

from dataclasses import dataclass, field
from typing import Any

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import State
from peerdrift.core.evidence import MOST_EVENTS
from peerdrift.core.findings import MUCH_WORSE, Finding
from peerdrift.core.windows import from_iso

# Entities that get an alert of their own. A window's findings all come at once, related or not.
FIRST_RECORDS, FIRST_OF_A_WINDOW = 5, 20
MOST_NAMED = 5000  # in one alert, which receivers must still accept
NAMED_IN_SUMMARY = 5

Oddity = tuple[str, str, str | None, str, bool]  # detector, type, entity field, main cause, and if muted


@dataclass
class Flood:
    times: list[int] = field(default_factory=list)  # of the latest findings
    size: float = 0  # the largest that had an alert of its own
    waiting: list[str] = field(default_factory=list)  # entities that no alert has named yet
    worst: Alert | None = None  # of those
    since: str = ""
    events: list[dict[str, Any]] = field(default_factory=list)  # one of each of the first entities


class Floods:
    def __init__(self, at_once: int, state: State) -> None:
        self._at_once = at_once
        self._floods: dict[Oddity, Flood] = {
            tuple(oddity): Flood(**own | {"worst": own["worst"] and Alert.from_json(own["worst"])})
            for oddity, own in state.get("floods", ())
        }

    def __len__(self) -> int:
        return len(self._floods)

    def add(self, finding: Finding, *, is_muted: bool) -> Alert | None:
        """The alert to send now, if any. The rest wait for `release`."""
        alert, time = finding.alert, from_iso(finding.alert.time)
        if alert.entity is None:
            return alert
        cause, size = next(iter(finding.causes.items()))
        oddity = finding.detector, alert.type, alert.entity_field, cause, is_muted
        flood = self._floods.setdefault(oddity, Flood())
        first = FIRST_RECORDS if alert.type == AlertType.RECORD_OUTLIER else FIRST_OF_A_WINDOW
        recent = [earlier for earlier in flood.times if abs(time - earlier) <= self._at_once]
        flood.times = [*recent, time][-first:]
        if len(recent) < first or size > MUCH_WORSE * flood.size:
            flood.size = max(size, flood.size if recent else 0)
            return alert
        flood.waiting.append(alert.entity)
        flood.events = [*flood.events, *alert.evidence.get("events", ())[:1]][:MOST_EVENTS]
        flood.since = min(flood.since or alert.time, alert.time, key=from_iso)
        flood.worst = max(flood.worst or alert, alert, key=_gravity)
        return _name_the_waiting(flood) if len(flood.waiting) == MOST_NAMED else None

    def release(self, time: int | None) -> list[tuple[Alert, bool]]:
        """An alert for each flood that has entities waiting, and whether it is muted."""
        floods = self._floods.items()
        alerts = [(_name_the_waiting(flood), is_muted) for (*_, is_muted), flood in floods if flood.waiting]
        if time is not None:
            self._floods = {key: flood for key, flood in floods if flood.times[-1] + self._at_once >= time}
        return alerts

    def state(self) -> State:
        floods = self._floods.items()
        return {"floods": [[key, vars(f) | {"worst": f.worst and f.worst.to_json()}] for key, f in floods]}


def _gravity(alert: Alert) -> tuple[float, float]:
    """Risks are rounded, so the size of the main cause decides among equals."""
    return alert.risk or 0, next(iter(alert.evidence["causes"].values()))


def _name_the_waiting(flood: Flood) -> Alert:
    names, worst, since = list(dict.fromkeys(flood.waiting)), flood.worst, flood.since
    assert worst
    own = worst.evidence.get("events", [])[:1]
    events = [*own, *(event for event in flood.events if event not in own)][:MOST_EVENTS]
    flood.waiting, flood.worst, flood.since, flood.events = [], None, "", []
    if len(names) == 1:
        return worst
    shown = ", ".join(names[:NAMED_IN_SUMMARY]) + (", …" if len(names) > NAMED_IN_SUMMARY else "")
    return worst.about_many(
        f"{len(names):,} more entities show the same oddity at once ({shown}). The worst: {worst.summary}",
        {"entities": names, "count": len(names), "since": since, "worst": worst.entity, "events": events},
    )
