"""The migrations of the sequencer's state to format 3, and of its journal to history format 2."""

import numpy as np

from peerdrift.core.arrays import State
from peerdrift.core.events import Events

NEVER = -(2**62)

JOURNAL_TABLES = """
create table journal_secured (number integer not null, positions blob);
insert into journal_secured values (0, null);
create table journal_pins (checkpoint integer primary key, number integer not null, positions blob);
create table stragglers (window_start integer primary key, until integer not null);
"""


def upgrade_sequencer(state: State) -> State:
    if "sequencer" not in state:
        return state
    old = state["sequencer"]
    watermark, present = old["stamps"]
    buffer, partitions = old["held"], {}
    for name, (rows, clock, losses) in old["partitions"].items():
        # A partition's clock may have run into the future, so its stamps must be believed anew.
        now, last, before = clock["stamps"]
        recent = [now, before, last]
        if clock["doubtful"]:
            buffer.setdefault(name, []).append(_run(events := Events.from_state(clock["doubtful"])))
            recent += events.time[-100:].tolist()
        believed = {"value": NEVER, "memory": [NEVER] * 6 + [0, 0], "recent": recent}
        partitions[name] = {"rows": rows, "watermark": believed, "losses": _losses(*losses["counts"])}
    assigner: State = {"look": None, "missed": [], "open_rows": 0, "is_paused": False}
    assigner |= {"stamps": [NEVER, watermark, NEVER, present], "judged_since": watermark}
    monitor = {"counts": [0, NEVER, 0], "stragglers": {}, "names": [], "fields": [[]] * 5}
    new = {key: old[key] for key in ("awake", "outcomes", "notices")} | {
        "partitions": partitions,
        "stamps": [watermark, watermark],
        "bad_cells": {},
        "buffer": buffer,
        "assigner": old["cutter"] | assigner,
        "dedup": old["repeats"],
        "monitor": monitor,
    }
    return state | {"sequencer": new}


def _losses(stretch: int, lost: int, surge: int) -> State:
    return {"stretch": stretch, "lost": lost, "last_surge": surge, "last_lossy": surge, "is_told": surge >= 0}


def _run(events: Events) -> State:
    from peerdrift.state.codec import encode  # the codec imports the migrations

    return {"events": encode(events[np.argsort(events.time, kind="stable")].state()), "start": 0}
