"""The reference set: which records count as ordinary, and when a new generation is made from them."""

from typing import NamedTuple, Self

import numpy as np

from peerdrift.alerts import Alert
from peerdrift.config.fields import Fields
from peerdrift.config.records import RecordSettings
from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.habits import Habits
from peerdrift.detectors.records.plain import to_events
from peerdrift.events import Events, State

WARM_UP = 255
CAPACITY = 4096


class Assignment(NamedTuple):
    events: Events
    generation: Generation | None
    context: Matrix
    notices: list[Alert]


class ReferenceSet:
    def __init__(self, fields: Fields, settings: RecordSettings) -> None:
        self._fields, self._settings = fields, settings
        self._habits = Habits(fields)
        self.generation: Generation | None = None
        self._events = [to_events(fields, [])]
        self._context = [np.empty((0, self._habits.width), np.float32)]
        self._seen, self._due = 0, WARM_UP

    def admit(self, events: Events) -> list[Assignment]:
        context, pieces, start = self._habits.advance(events), [], 0
        while start < len(events):
            part = slice(start, start + self._due - self._seen)
            piece = Assignment(events[part], self.generation, context[part], [])
            pieces.append(piece)
            self._events.append(piece.events)
            self._context.append(piece.context)
            self._seen += len(piece.events)
            start += len(piece.events)
            if self._seen == self._due:
                self._events = [Events.concat(self._events)[-CAPACITY:]]
                self._context = [np.concatenate(self._context)[-CAPACITY:]]
                self.generation = Generation.fit(
                    self._fields,
                    self._settings,
                    self._events[0],
                    self._context[0],
                    events[:0],
                    self.generation,
                )
                self._due += min(self._seen, CAPACITY)
        return pieces

    def teach(self, alert: Alert, is_true: bool) -> None:
        raise NotImplementedError("labels are not learned yet")

    def state(self) -> State:
        return {
            "habits": self._habits.state(),
            "generation": self.generation and self.generation.state(),
            "events": Events.concat(self._events).state(),
            "context": np.concatenate(self._context),
            "counts": [self._seen, self._due],
        }

    @classmethod
    def from_state(cls, fields: Fields, settings: RecordSettings, state: State) -> Self:
        reference = cls(fields, settings)
        reference._habits = Habits.from_state(fields, state["habits"])
        reference.generation = state["generation"] and Generation.from_state(state["generation"])
        reference._events, reference._context = [Events.from_state(state["events"])], [state["context"]]
        reference._seen, reference._due = state["counts"]
        return reference
