"""The shortest window in which entities have enough records to be judged."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.core.events import Events
from peerdrift.core.windows import DAY, Windows, span_length
from peerdrift.sources.inference.sample import lots

SIZES = ("1s", "10s", "1m", "5m", "15m", "1h", "6h", "1d", "1w", "1mo", "3mo", "1y", "2y", "5y", "10y")
ENOUGH_RECORDS = 8  # of the median entity in a window
ENOUGH_ROWS = 1000  # in the median window, where there is no entity
FEWEST_WINDOWS = 6  # drift is judged against earlier windows, and the first and last may be partial
MOST_WINDOWS = 200  # each one costs a reclustering
MOST_FOLLOWED = 200_000  # records held in memory
FEWEST_FOLLOWED = 200  # entities; with fewer, records are sampled and not entities


class WindowTrial(NamedTuple):
    size: str
    windows: int
    records: float  # of the median entity in a window


def pick_window(batches: Iterable[Events], fields: Fields) -> tuple[str, str]:
    times, owners, weight = _follow(batches, fields)
    if not len(times):
        return "1d", "no row has both a time and an entity"
    trials = [_trial(size, times, owners, weight, fields.timezone) for size in SIZES]
    most = max(trial.windows for trial in trials)
    trials = [trial for trial in trials if trial.windows >= min(FEWEST_WINDOWS, most)]
    if span_length(trials[-1].size) >= DAY:  # then day and night are not taken for drift
        trials = [trial for trial in trials if span_length(trial.size) >= DAY]
    # Times that are whole days or years fill as many windows of every shorter size: keep the longest.
    trials = list({trial.windows: trial for trial in trials}.values())
    enough = ENOUGH_RECORDS if fields.entity else ENOUGH_ROWS
    fitting = (trial for trial in trials if trial.records >= enough and trial.windows <= MOST_WINDOWS)
    size, windows, records = next(fitting, trials[-1])
    each = "for the median entity" if fields.entity else "in the median one"
    return size, f"it gives {windows:,} windows, with {records:,.0f} records {each}"


def _follow(batches: Iterable[Events], fields: Fields) -> tuple[Ints, Ints, int]:
    """The times and owners of the records of some entities, and how many records each one kept stands for."""
    kept = [np.empty((3, 0), np.int64)]  # time, owner, row
    held = 0
    owner_step = row_step = 1
    for events in batches:
        at, owners = np.arange(len(events)), np.zeros(len(events), np.int64)
        if fields.entity:
            at, owners = events.entities.owners, events.entities.keys[events.entities.codes]
        kept.append(_thinned(np.stack([events.time[at], owners, events.row[at]]), owner_step, row_step))
        held += kept[-1].shape[1]
        while held > MOST_FOLLOWED:
            records = np.concatenate(kept, axis=1)
            if len(np.unique(records[1])) > FEWEST_FOLLOWED:
                owner_step *= 2
            else:
                row_step *= 2
            kept = [_thinned(records, owner_step, row_step)]
            held = kept[0].shape[1]
    times, owners, _ = np.concatenate(kept, axis=1)
    order = np.argsort(times)
    return times[order], owners[order], row_step


def _thinned(records: Ints, owner_step: int, row_step: int) -> Ints:
    return records[:, (records[1] % owner_step == 0) & (lots(records[2]) * row_step < 1)]


def _trial(size: str, times: Ints, owners: Ints, weight: int, timezone: str) -> WindowTrial:
    windows = Windows(size, timezone)
    counts: list[Ints] = []
    start = 0
    while start < len(times) and len(counts) <= MOST_WINDOWS:
        end = int(np.searchsorted(times, windows.around(times[start]).end))
        counts.append(np.unique(owners[start:end], return_counts=True)[1])
        start = max(end, start + 1)
    return WindowTrial(size, len(counts), weight * float(np.median(np.concatenate(counts))))
