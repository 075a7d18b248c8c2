"""Addressing messages to the steps of the dataflow, and numbering them for the way back."""

from collections import Counter
from typing import Any, NamedTuple

from peerdrift.core.feedback import Label
from peerdrift.flows.messages import Control, Instruction, Records, Turn
from peerdrift.flows.resequencer import SequenceNumber


class Routed(NamedTuple):
    step: str
    key: str
    message: Any


class Outbox:
    def __init__(self) -> None:
        self.numbered = 0
        self._turns: Counter[str] = Counter()
        self._routed: list[Routed] = []
        self._control: Control | None = None  # the last, unless something else has been numbered since

    def take(self) -> list[Routed]:
        routed, self._routed, self._control = self._routed, [], None
        return routed

    def next_number(self, parts: int) -> SequenceNumber:
        """For messages whose results reach the alert step."""
        self._control, self.numbered = None, self.numbered + 1
        return SequenceNumber(self.numbered - 1, parts)

    def next_turn(self, key: str, content: Instruction) -> Turn:
        self._turns[key] += 1
        return Turn(self._turns[key] - 1, key, content)

    def to_records(self, key: str, message: Records | Label) -> None:
        self._routed.append(Routed("records", key, message))

    def to_entities(self, key: str, content: Instruction) -> None:
        self._routed.append(Routed("entities", key, self.next_turn(key, content)))

    def to_buffer(self, key: str, message: object) -> None:
        self._routed.append(Routed("buffer", key, message))

    def to_alerts(self, content: Any) -> None:
        """Those that follow one another travel in one message."""
        if self._control is None:
            self._control = Control(self.next_number(1), [])
            self._routed.append(Routed("alerts", "", self._control))
        self._control.contents.append(content)
