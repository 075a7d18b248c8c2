"""What every detector is: it takes events in, scores them, and only then learns from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.events import Events
from peerdrift.core.findings import Assessment
from peerdrift.core.windows import Window
from peerdrift.detectors.shards import WHOLE, Shard

PeerGroups = Callable[[Ints], Ints]  # gives the group of each entity's key, or NO_GROUP


class Scope(NamedTuple):
    """What one detector judges: the entities of one field, in one population."""

    fields: Fields  # its `entity` is that field
    settings: Settings
    shard: Shard = WHOLE  # of those entities

    @classmethod
    def of(cls, settings: Settings, field: str | None = None, shard: Shard = WHOLE) -> Self:
        """Records are about the first entity field."""
        return cls(settings.fields.about(field or settings.fields.entity), settings, shard)


class Moment(NamedTuple):
    """When a detector is asked: at a look into the open window, or at its end."""

    window: Window
    time: int
    peers: PeerGroups  # as learned from the windows before

    @property
    def is_final(self) -> bool:
        return self.time == self.window.end


class Detector(ABC):
    """It has no I/O, clock or global random state, and how its events are cut into batches leaves no trace.

    For each window it gets `update` and `score` any number of times, then a final `score` and `commit`. The
    record detector gets all three for each batch.

    It sees only the entities of its shard, and learns of the others through that. A finding about no single
    entity must be made by all shards alike. Its `state` may be that of a shard with more entities.
    """

    @abstractmethod
    def __init__(self, scope: Scope, state: State | None = None) -> None: ...

    @abstractmethod
    def update(self, events: Events, window: Window) -> None:
        """Take in the next events of the open window. A late one may be earlier than those before it."""

    @abstractmethod
    def score(self, moment: Moment) -> Assessment:
        """Judge what was taken in since the last commit. It changes no later result."""

    @abstractmethod
    def commit(self, assessment: Assessment) -> None:
        """Learn from what was taken in, given its final assessment, and begin anew."""

    @abstractmethod
    def state(self) -> State:
        """What it had learned at its last commit. After a restart, it gets the later events again."""

    def weigh(self, alert: Alert, events: Events) -> Floats:
        """How much each of its entity's events in the window says of an alert. Below 0 is nothing."""
        return np.zeros(len(events))

    def peers(self) -> PeerGroups | None:
        """The groups that it has learned, if it learns any, for the other detectors of its scope."""
        return None
