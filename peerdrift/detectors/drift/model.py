"""All that the drift detector has learned from the windows that have closed."""

from dataclasses import dataclass, field, replace
from math import ceil
from statistics import median
from typing import TYPE_CHECKING, Self

import numpy as np

from peerdrift.core.arrays import Floats, State
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.drift.coded_window import Census, CodedWindow
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.graded import GradedRule
from peerdrift.detectors.drift.outcome import Outcome
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.samples import lots
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.tree import Links
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.shards import Shard

if TYPE_CHECKING:
    from peerdrift.detectors.drift.paper import PaperRule

CUT_FROM = 4000  # about this many records show how the numbers are spread


@dataclass(frozen=True, slots=True)
class DriftModel:
    """It is never changed, so a stored state may share its arrays. Only the table differs between shards."""

    shard: Shard
    tuning: DriftParameters
    rule: "GradedRule | PaperRule"
    dictionary: Dictionary
    table: EntityTable
    now: int = 0  # the windows judged so far
    next_group: int = 1
    # Of recent windows: the share of each that its records reached, and the sum of its entities' records.
    extents: list[list[float]] = field(default_factory=list)

    @classmethod
    def of(cls, scope: Scope, tuning: DriftParameters, state: State | None = None) -> Self:
        rule: GradedRule | PaperRule = GradedRule(scope.settings)
        if scope.settings.entities.rule == "paper":
            # Only this rule needs SciPy, which is slow to import.
            from peerdrift.detectors.drift import paper

            rule = paper.PaperRule(scope.settings)
        if not state:
            nobody = EntityTable.newcomers(np.empty(0, object))
            return cls(scope.shard, tuning, rule, Dictionary.empty(scope.fields), nobody)
        dictionary = Dictionary.from_state(scope.fields, state["dictionary"])
        table = EntityTable.from_state(state["table"], scope.shard)
        counters = state["now"], state["next_group"], state["extents"]
        return cls(scope.shard, tuning, rule.restored(state["rule"]), dictionary, table, *counters)

    def state(self) -> State:
        parts = {
            "rule": self.rule.state(),
            "dictionary": self.dictionary.state(),
            "table": self.table.state(),
        }
        return parts | {"now": self.now, "next_group": self.next_group, "extents": self.extents}

    @property
    def usual_extent(self) -> list[float]:
        return [median(each) for each in zip(*self.extents or [[0.0, 0.0]], strict=True)]

    def looks_due(self, records: int) -> int:
        """An open window is worth a look at a share of the usual records, and at each doubling of that."""
        return (records // ceil(self.tuning.first_look * self.usual_extent[1])).bit_length()

    def read(self, window: CodedWindow, census: Census, *, is_whole: bool) -> Usage:
        """Only a whole window changes the dictionary."""
        shard, tuning, dictionary, now = self.shard, self.tuning, self.dictionary, self.now + 1
        (past, owners), numbers = window.entities(), window.numbers()
        is_present = owners.lengths > 0
        if census.active < min(tuning.quorum, census.entities):
            helps = ~is_present & (now - past.last_seen <= tuning.patience) & ~past.missed_shift
            if census.entities > tuning.quorum:
                helps[helps] = past.seen_last(helps, tuning.quorum - census.active, shard)
            is_present |= helps  # absent entities help to shape the groups
        # The few who come on a quiet day say little about how a number is spread.
        if is_whole and dictionary.edges and census.records >= tuning.cut_short * self.usual_extent[1]:
            dictionary, cut = dictionary.recut(self._samples(numbers, past, owners, census.records), tuning)
            if cut and len(past.history.data):
                column_of = np.where(np.isin(dictionary.field_of, cut), -1, np.arange(len(dictionary)))
                past = replace(past, history=past.history.renumber(column_of))
        tree = window.tree(owners, numbers, dictionary.edges)
        column_of = np.concatenate([np.arange(tree.known), tree.field_of[tree.known :]])
        if is_whole:
            dictionary = dictionary.admit(tree, column_of, shard)
        return Usage(shard, tuning, now, past, is_present, tree, dictionary, column_of)

    def after(
        self, usage: Usage, found: Outcome, totals: GroupTotals, census: Census, extent: list[float]
    ) -> Self:
        """The model that has learned from a window. `totals` are those of the new groups."""
        now, settings, is_shifted = usage.now, self.rule.settings.entities, np.zeros(len(usage.past), bool)
        for shift in found.shifts:
            is_shifted |= usage.past.groups == shift.group
        table = found.table.after(usage.records, found.flagged, is_shifted, now)
        table = table.recent(now, settings.forget_after, self.tuning)
        if census.entities > settings.max_entities:
            table = table.only(table.seen_last(slice(None), settings.max_entities, self.shard))
        is_held = totals.past_holders.sum(axis=0) > 0
        dictionary, history = usage.dictionary.trim(table.history, is_held, self.shard)
        return replace(
            self,
            dictionary=dictionary,
            table=replace(table, history=history),
            now=now,
            next_group=max(self.next_group, int(totals.ids.max(initial=0)) + 1),
            extents=[*self.extents, extent][-self.tuning.memory :],
        )

    def _samples(self, numbers: Floats, table: EntityTable, owners: Links, all_records: int) -> list[Floats]:
        """Records are drawn by their entity and their place among its own, so every shard draws alike."""
        records = owners.targets
        keys = (table.keys - owners.starts[:-1]).repeat(owners.lengths) + np.arange(len(records))
        ranks = lots(keys, self.now) * all_records
        samples = list(self.shard.join(numbers[records[ranks <= CUT_FROM]])[0].T)
        for column, sample in enumerate(samples) if all_records > CUT_FROM else ():
            if 4 * (known := np.count_nonzero(~np.isnan(sample))) < CUT_FROM:  # few records have this number
                own = numbers[records[ranks * known <= CUT_FROM**2], column]
                [samples[column]] = self.shard.join(own[~np.isnan(own)])
        return samples
