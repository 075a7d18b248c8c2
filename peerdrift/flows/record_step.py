"""The record step learns from one population's records in order. The score step then judges them."""

from collections.abc import Iterator

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.core.events import Events
from peerdrift.core.feedback import Label
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.records.assessment import Assignment
from peerdrift.detectors.records.detector import RecordDetector
from peerdrift.detectors.records.generation import Generation
from peerdrift.flows.context import Context
from peerdrift.flows.messages import Records, ScoringTask, Unscored
from peerdrift.state.codec import decode, encode


class RecordStep:
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, self._scope = context, Scope.of(context.job.settings)
        state = decode(saved) if saved else {}
        self._population: str = state.get("population", "")
        self._detector = RecordDetector(self._scope, state.get("set"))
        self._waiting: Ints = state.get("waiting", np.empty(0, np.int64))  # ordinals of unassigned records
        self._current: tuple[Generation, str] | None = None
        self._last_needed: dict[str, int] = {}  # the last sequence number for each published generation
        self._publish(self._detector.generation, 0)  # the store may have been wiped meanwhile

    def handle(self, message: Records | Label) -> Iterator[Unscored]:
        if isinstance(message, Label):
            self._population = message.alert.population
            self._detector.teach(message.alert, bool(message.is_true))
            return
        self._population, number = message.population, message.sequence.number
        if message.blocks:
            parts, ordinals = zip(*message.blocks, strict=True)
            events = Events.concat(parts).about(self._scope.fields)
            self._detector.update(events, self._scope.settings.windows.around(int(events.time[-1])))
            self._waiting = np.concatenate([self._waiting, *ordinals])
        else:
            self._detector.flush()
        tasks = [self._task(assignment, number) for assignment in self._detector.assignments]
        self._publish(self._detector.generation, number)
        for key, last in list(self._last_needed.items()):
            if last < message.settled:
                del self._last_needed[key]
                self._context.models.withdraw(self._population, key)
        yield Unscored(message.sequence, self._population, tasks)

    def save(self) -> bytes:
        return encode(
            {"population": self._population, "set": self._detector.state(), "waiting": self._waiting}
        )

    def _task(self, assignment: Assignment, number: int) -> ScoringTask:
        ordinals, self._waiting = np.split(self._waiting, [len(assignment.events)])
        return ScoringTask(
            assignment._replace(generation=None), self._publish(assignment.generation, number), ordinals
        )

    def _publish(self, generation: Generation | None, number: int) -> str | None:
        if generation is None:
            return None
        if self._current is None or self._current[0] is not generation:
            self._current = generation, self._context.models.publish(self._population, generation)
        self._last_needed[self._current[1]] = number
        return self._current[1]
