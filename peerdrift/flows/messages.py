"""What passes between the steps of the dataflow."""

from collections.abc import Sequence
from typing import NamedTuple

from peerdrift.core.arrays import Ints
from peerdrift.core.events import Events
from peerdrift.core.findings import Finding, WindowReport
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.core.windows import Window
from peerdrift.detectors.records.assessment import Assignment
from peerdrift.flows.hub import Invitation
from peerdrift.flows.job import Status
from peerdrift.flows.resequencer import SequenceNumber
from peerdrift.ordering.marks import Mark
from peerdrift.state.history import FlaggedRecord, OddRecord

# To the record step, and from there to any worker.


class Records(NamedTuple):
    sequence: SequenceNumber
    population: str
    settled: int  # sequence numbers below this are done with, and so are the generations that only they need
    blocks: Sequence[tuple[Events, Ints]]  # each with its ordinals; there are none at the end of a scan


class ScoringTask(NamedTuple):
    """Consecutive records that one generation scores. The generation travels through the store."""

    assignment: Assignment
    generation: str | None  # its key
    ordinals: Ints


class Unscored(NamedTuple):
    sequence: SequenceNumber
    population: str
    tasks: list[ScoringTask]


# To the entity step, which puts them in order first, because some come by way of the buffer step.


class Start(NamedTuple):
    population: str
    shard: int
    shards: int
    invitation: Invitation | None  # if there are several
    parts: list[bytes]  # of its stored state, or of its parent's


class Update(NamedTuple):
    window: Window
    events: list[Events]


class Judge(NamedTuple):
    """Begin to judge the window as of `time`, which is its end if it has closed."""

    window: Window
    time: int


class Emit(NamedTuple):
    """Send the result of the last `Judge`, once there is one."""

    sequence: SequenceNumber
    is_muted: bool
    keys: list[str]  # of all the population's shards


class Abandon(NamedTuple):
    """Forget the open window's events."""


Instruction = Start | Update | Judge | Emit | Abandon


class Turn(NamedTuple):
    """A message with its number among those for that shard."""

    number: int
    key: str
    content: Instruction


class Discard(NamedTuple):
    """To the buffer step, once a window has had its verdict."""


# To the collect step.


class Begun(NamedTuple):
    """From each shard to each."""

    number: SequenceNumber
    key: str
    emit: Emit


class Judgement(NamedTuple):
    """It does not travel, but waits in the worker's context."""

    population: str
    reports: list[WindowReport]
    learned: dict[str, bytes | None]  # for the state step, by key


# To the alert step.


class Scored(NamedTuple):
    sequence: SequenceNumber
    population: str
    findings: list[tuple[int, Finding]]  # each after the ordinal at which it belongs in the alert log
    flagged: list[FlaggedRecord]
    oddest: list[OddRecord]
    scores: list[bytes]  # for the score file


class Judged(NamedTuple):
    sequence: SequenceNumber
    population: str
    reports: list[WindowReport]  # one for each entity field
    is_muted: bool


class ReadProgress(NamedTuple):
    """It goes ahead of all that came of one read of the source."""

    faults: list[Reject | BadCell]
    status: Status
    reached: tuple[int, dict[str, int]] | None  # the journal's length, and the rows read past its end
    read_at: float


class Reached(NamedTuple):
    """The stream has passed the records before `ordinal`, so their findings are due."""

    ordinal: int


class Volume(NamedTuple):
    window: Window
    records: int


class Control(NamedTuple):
    """It comes straight from the read step."""

    sequence: SequenceNumber
    contents: list[ReadProgress | Reached | Volume | Mark]


Outcome = Scored | Judged | Control
