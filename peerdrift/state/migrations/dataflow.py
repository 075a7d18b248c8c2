"""The migration of the dataflow's steps, and of the operators, to format 3."""

import numpy as np
from backports import zstd

from peerdrift.core.arrays import State
from peerdrift.state.migrations.drift import tree_to_events
from peerdrift.state.migrations.history_blocks import upgrade_portion

SEGMENT, SHARDS = 65_536, 4  # format 2 kept each segment of a window's tree under four keys


def upgrade_steps(state: State) -> State:
    """The state of the former `report` step is not needed: its labels are in the history."""
    match state:
        case {"router": {"windows": windows}}:
            router = {"windows": [window and _open_window(*window) for window in windows], "counters": None}
            return state | {"router": router | {"prefix": "r/"}}
        case {"population": _, "set": own}:
            return state | {"waiting": _ordinals_of_warm_up(own)}
        case {"layers": _}:
            return _buffer(state)
        case {"next_group": _}:
            return {"scopes": [{"drift": state}]}
        case {"rejects": _}:
            return state | {"unwritten": list(map(upgrade_portion, state.get("unwritten", ())))}
        case {"detector": {"set": own}}:
            return {"sequencer": state["sequencer"], "records": own}
        case {"detector": {"groups": own, "tree": tree}}:
            entities = {"scopes": [{"drift": own}]}
            return {"sequencer": state["sequencer"], "entities": entities, "buffer": tree and _buffer(tree)}
    return state


def _open_window(window: list[int], rows: dict[str, int], notify: bool) -> State:
    """Each old key counts as a full segment."""
    return {
        "window": window,
        "records": sum(rows.values()),
        "buffered": {name: -(-count // SEGMENT) * SHARDS * SEGMENT for name, count in rows.items()},
        "changed": {},
        "is_muted": not notify,
    }


def _ordinals_of_warm_up(own: State) -> object:
    """Records that wait for the end of the warm-up had no stored place in the stream."""
    held = (
        0
        if own.get("generation") or own.get("curator")
        else sum(len(s["events"]["time"]) for s in own["arrived"])
    )
    return np.arange(-held, 0)


def _buffer(tree: State) -> State:
    from peerdrift.state.codec import encode  # which imports the migrations

    return {"buffered": [zstd.compress(encode(tree_to_events(tree)))]}
