"""What workers are asked to do, and what they report back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal

from peerdrift.config.settings import Settings
from peerdrift.core.arrays import State
from peerdrift.core.windows import EARLIEST, LATEST, Window, span_length, wall_clock
from peerdrift.sources.spool import Spool
from peerdrift.state.recovery import Recovery

Only = Literal["entities", "drift", "activity", "records"]
BATCH_SIZE = 4096
ALL_TIME = Window(EARLIEST - (LATEST - EARLIEST), LATEST + (LATEST - EARLIEST))


def scores_records(only: Only | None) -> bool:
    return only in (None, "records")


def judges_entities(settings: Settings, only: Only | None) -> bool:
    return only != "records" and bool(settings.fields.entity)


def retained_since(settings: Settings, clock: int) -> int:
    """The start of the oldest window that is kept. Stamps from the future must not empty the history."""
    assert settings.state.retention
    return settings.windows.around(min(clock, wall_clock()) - span_length(settings.state.retention)).start


@dataclass(frozen=True)
class Scan:
    spool: Spool
    is_sorted: bool


@dataclass(frozen=True)
class WarmUp:
    """History that a live run learns from first. Its last window stays open, and no sink hears of it."""

    spool: Spool


@dataclass(frozen=True)
class Live:
    pass


@dataclass(frozen=True)
class Replay:
    """The source again: from a checkpoint in the recovery folder, else from `positions` or `since`."""

    positions: State | None = None
    since: int | None = None
    close_last_window: bool = False


@dataclass(frozen=True)
class Job:
    settings: Settings
    task: Scan | WarmUp | Live | Replay
    folder: Path  # for history.db and rejects.jsonl
    store_name: str
    store_folder: Path
    recovery: Recovery | None = None
    only: Only | None = None
    batch_size: int = BATCH_SIZE
    scores: Path | None = None  # where to append every record's score
    span: Window = ALL_TIME  # the windows whose findings are kept

    @property
    def history(self) -> Path:
        return self.folder / "history.db"

    @property
    def is_durable(self) -> bool:
        return isinstance(self.task, Live | WarmUp)

    @property
    def spans_hosts(self) -> bool:
        return isinstance(self.task, Live) and self.settings.cluster.is_spread

    @property
    def reads_source(self) -> bool:
        return isinstance(self.task, Live | Replay)

    @property
    def scores_records(self) -> bool:
        return scores_records(self.only)

    @property
    def judges_entities(self) -> bool:
        return judges_entities(self.settings, self.only)

    def facts(self) -> dict[str, Any]:
        """What its history says of it from the start."""
        return {
            "fields": self.settings.fields.model_dump(mode="json"),
            "entity_fields": self.settings.fields.entities,
            "window": self.settings.window.size,
            "only": self.only,
            "sensitivity": self.settings.sensitivity,
            "foundations": self.settings.foundations(),
        }

    def covers(self, stamp: int) -> bool:
        return self.span.start <= stamp < self.span.end


@dataclass(frozen=True)
class Place:
    """A worker's place among all, on whichever host."""

    number: int
    addresses: tuple[str, ...]  # none if it works alone

    @property
    def leads(self) -> bool:
        return self.number == 0


class Handshake(Enum):
    READY = auto()
    STOP = auto()
    DONE = auto()


@dataclass(frozen=True)
class Status:
    """How far the pipeline is. It comes a few times a second."""

    rows: dict[str, int]  # `read`, by outcome, and those still `waiting` for the lateness to pass
    clock: int | None
    lag: int
    bad_cells: dict[str, int]  # by field
    latencies: Sequence[float] = ()  # of each batch, from its release to the alert log


@dataclass(frozen=True)
class Logged:
    """New alerts are in the log."""

    types: dict[str, int]
