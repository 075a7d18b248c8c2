"""Recognising numbers that only count up, such as the bytes that a host has sent since it started."""

from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.events import Events
from peerdrift.core.texts import factorise
from peerdrift.core.windows import EARLIEST
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.inference.draft import HEAD_ROWS, Draft
from peerdrift.sources.values.times import TimeReader

FEWEST_RISES = 20  # fewer may come in a row by chance
MOST_RESETS = 0.2  # of the changes; a sample skips rows, so resets are commoner in it than in the input
MOST_DIPS = 0.02  # of the changes: falls that leave more than half, and so are no resets
RISES_EACH = 3  # of an entity; a level that was raised once is no counter


class Steps(NamedTuple):
    """How a number goes from each record to the same entity's next."""

    total: int
    rises: int
    resets: int
    dips: int
    risers: int  # entities

    @property
    def may_count_up(self) -> bool:
        """Whether more rows could show it to be a counter."""
        changes = self.rises + self.resets + self.dips
        seldom_falls = self.resets <= MOST_RESETS * changes and self.dips <= MOST_DIPS * changes
        return seldom_falls and (self.rises > 0 or self.total < FEWEST_RISES)

    @property
    def counts_up(self) -> bool:
        enough = max(FEWEST_RISES, min(RISES_EACH * self.risers, self.total / 2))
        return self.may_count_up and self.rises >= enough


def choose_counters(draft: Draft) -> None:
    fields = draft.fields
    if "counters" in draft.given or not (fields.entity and fields.numbers):
        return
    times = TimeReader(fields).column(draft.sample, untimed := dict[int, str]())
    times[list(untimed)] = EARLIEST
    events = Decoder(fields.changed(keep=())).events(draft.sample, times, {})
    steps = _steps_of(events[events.time > EARLIEST], fields.partition_by)
    draft.is_unsure = draft.sample.rows >= HEAD_ROWS and any(each.may_count_up for each in steps.values())
    if found := tuple(name for name, each in steps.items() if each.counts_up):
        why = f"they only count up for each {fields.entity}, so their differences are judged"
        draft.choose("counters", found, why)


def _steps_of(events: Events, partition_by: str) -> dict[str, Steps]:
    """For each number that is never negative."""
    events = events[events.entities.lengths == 1]
    populations = events.texts(partition_by).firsts() if partition_by else ""
    _, owners = factorise((events.entities.firsts() + "/" + populations).tolist())
    order = np.lexsort((events.time, owners))
    columns = zip(events.roles.numbers, events.numbers[order].T, strict=True)
    return {
        name: _steps(owners[order], events.time[order], values)
        for name, values in columns
        if not (values < 0).any()
    }


def _steps(owners: Ints, times: Ints, values: Floats) -> Steps:
    known = ~np.isnan(values)
    owners, times, values = owners[known], times[known], values[known]
    follows = (owners[1:] == owners[:-1]) & (times[1:] > times[:-1])
    before, after = values[:-1][follows], values[1:][follows]
    rises, falls, resets = after > before, int((after < before).sum()), int((after < before / 2).sum())
    risers = np.unique(owners[1:][follows][rises])
    return Steps(len(after), int(rises.sum()), resets, falls - resets, len(risers))
