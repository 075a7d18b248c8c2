"""A story is what several detectors find about one entity, or one whole group, at one time."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import State
from peerdrift.core.windows import from_iso


class Story(NamedTuple):
    id: str  # of its first alert
    has_record: bool
    time: int  # of its latest alert
    named: list[list[str]]  # the fields and values that its alerts' events point to


class Stories:
    def __init__(self, at_once: int, state: State) -> None:
        self._at_once = at_once
        self._latest: dict[tuple[str | None, str | int, str], Story] = {
            tuple(entity): Story(*story) for entity, story in state.get("stories", ())
        }

    def __len__(self) -> int:
        return len(self._latest)

    def link(self, alert: Alert) -> Alert:
        """The alert with its `story`."""
        group = alert.evidence.get("group")
        subject = group["id"] if group and alert.entity is None else alert.entity
        if subject is None:
            return replace(alert, story=alert.id)
        key, time = (alert.entity_field, subject, alert.window_start), from_iso(alert.time)
        named, is_record = _named_by(alert) if alert.entity else [], alert.type == AlertType.RECORD_OUTLIER
        story = self._latest.get(key) or self._of_another_field(alert, named)
        # Other findings cover their whole window so far, but a record only its own moment.
        if not story or (is_record and (story.has_record or abs(time - story.time) > self._at_once)):
            story = Story(alert.id, False, time, [])
        self._latest[key] = Story(story.id, story.has_record or is_record, time, story.named + named)
        return replace(alert, story=story.id)

    def forget_before(self, time: int) -> None:
        self._latest = {key: story for key, story in self._latest.items() if story.time >= time}

    def state(self) -> State:
        return {"stories": list(self._latest.items())}

    def _of_another_field(self, alert: Alert, named: list[list[str]]) -> Story | None:
        """A user and a host tell of one thing if the events behind each point to the other."""
        stories = (self._latest.get((field, value, alert.window_start)) for field, value in named)
        return next((s for s in stories if s and [alert.entity_field, alert.entity] in s.named), None)


def _named_by(alert: Alert) -> list[list[str]]:
    """The values of its most telling event, and those that most of its events hold."""
    events = alert.evidence.get("events", ())
    counts = Counter(cell for event in events for cell in event.items() if isinstance(cell[1], str))
    return [
        list(cell) for cell, count in counts.items() if 2 * count > len(events) or cell in events[0].items()
    ]
