"""What the drift detector concludes when a window closes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from peerdrift.core.arrays import Floats, Ints, Strings
from peerdrift.core.texts import Texts
from peerdrift.core.windows import Window

NO_GROUP = -1
MARKED_FALSE = "like an alert that was marked false"  # the one reason that a user gives, and a rule does not


@dataclass(frozen=True, slots=True)
class Group:
    id: int  # kept from window to window, and never given to another group
    name: str  # its most telling values: "invoices, ledger"
    size: int  # members active in this window
    values: dict[str, float]  # telling values as `field=value`, with the share of its records that hold each


@dataclass(frozen=True, slots=True)
class Verdict:
    """One row for each entity that was active in the window, sorted by name."""

    window: Window
    entities: Strings
    records: Ints
    scores: Floats  # NaN where the entity was not judged
    groups: Ints  # after reclustering, or NO_GROUP
    reasons: Strings  # a short fixed phrase: why it was not judged, or not flagged; "" where it was flagged
    top_values: Texts  # its few commonest or newest values in this window, as `field=value`
    group_list: list[Group]
    former: Ints  # before reclustering, or NO_GROUP

    @classmethod
    def merged(cls, shards: Sequence[Self]) -> tuple[Self, Ints]:
        """Also the order that it gives to the shards' rows."""
        names = [name for shard in shards for name in shard.entities.tolist()]
        order = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(shard, name) for shard in shards])[order]
            for name in ("entities", "records", "scores", "groups", "reasons", "former")
        }
        top_values = Texts.concat([shard.top_values for shard in shards])[order]
        return replace(shards[0], top_values=top_values, **columns), order
