"""The graded rule: how strong is the evidence that an entity left its peers?"""

from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np

from peerdrift.config.settings import Settings
from peerdrift.core.arrays import Bools, Floats, Ints, State, Strings
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift import outcome as why
from peerdrift.detectors.drift.forecast import FieldFit, forecasts
from peerdrift.detectors.drift.grouping import recluster
from peerdrift.detectors.drift.limit import DriftLimit
from peerdrift.detectors.drift.odds import Odds, move_ratios
from peerdrift.detectors.drift.outcome import Outcome
from peerdrift.detectors.drift.profiles import GroupProfiles
from peerdrift.detectors.drift.samples import lots
from peerdrift.detectors.drift.shifts import ShiftMemory
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.turns import Turns
from peerdrift.detectors.drift.usage import Usage


@dataclass(frozen=True, slots=True)
class GradedRule:
    settings: Settings
    limit: DriftLimit = field(default_factory=DriftLimit)
    shifts: ShiftMemory = field(default_factory=ShiftMemory)
    fit: FieldFit | None = None  # of the last window that was judged

    @property
    def can_look(self) -> bool:
        return self.fit is not None

    def close(self, usage: Usage, next_id: int, *, is_cut_short: bool) -> tuple[Outcome, Self]:
        """Judge a whole window and recluster. The rule for the next window comes second."""
        past, tuning = usage.past, usage.tuning
        reasons, rows, before = _judged(usage, is_cut_short=is_cut_short)
        if rows is None:
            found = Outcome(past, before, reasons, np.full(len(past), np.nan), np.zeros(len(past)))
            return recluster(usage, found, past.groups, next_id), self
        groups = GroupProfiles(before, usage.dictionary, tuning)
        fit, turns = FieldFit.of(usage, rows, groups), Turns(usage, rows, groups)
        ratios = np.empty((len(rows), len(before.ids) + 1))
        for at, forecast in forecasts(usage, rows, groups):
            ratios[at] = move_ratios(usage, rows[at], forecast, fit, groups)
            fresh, is_new, is_rare = forecast.news(turns.taken_up, groups.field_of, tuning.growth)
            turns.fresh[at], turns.mass[at] = fresh, forecast.mass
            reasons[rows[at][is_new]] = np.where(is_rare[is_new], why.WEAK, why.LIKE_PEERS)
        odds = Odds.of(usage, rows, ratios, before)
        scores, goes_on = odds.scores, _goes_on(usage, odds.destinations)
        [everybodys] = usage.shard.join(scores[rows[~goes_on[rows]]])
        limit = self.limit.after(_shuffled(everybodys), tuning)
        least = self._least_score(limit)

        reasons[scores > 0] = why.WEAK
        reasons[(odds.alone >= least) & (scores < odds.alone - np.log(2))] = why.WITH_PEERS
        shifts, turn = turns.shifts(self.shifts.usual)
        for shift in shifts:
            reasons[shift.followers] = why.WITH_PEERS
        drifted, follows = scores >= least, self.shifts.is_late_follower(past.groups, odds.destinations)
        flagged = (drifted & ~goes_on & ~follows).nonzero()[0]
        reasons[drifted] = np.where(follows[drifted], why.WITH_PEERS, why.SAME_DRIFT)
        reasons[flagged] = why.FLAGGED

        news, excess = list(filter(self.shifts.is_news, shifts)), limit.excess(scores)
        found = Outcome(past, before, reasons, scores, excess, flagged, least, odds.highest >= least, news)
        found = recluster(usage, found, odds.destinations, next_id)
        memory = self.shifts.after(turn, found.shifts, usage.now, tuning)
        return found, replace(self, limit=limit, shifts=memory, fit=fit)

    def look(self, usage: Usage) -> Outcome | None:
        """Judge the open window with the last one's fit and limit, and flag only what is beyond doubt.

        Its group may be about to follow an entity. So half of its peers must have come and stayed, and none
        may lean the same way.
        """
        past, tuning = usage.past, usage.tuning
        reasons, rows, before = _judged(usage, is_cut_short=False)
        if rows is None or not self.fit:
            return None
        groups = GroupProfiles(before, usage.dictionary, tuning)
        ratios = np.empty((len(rows), len(before.ids) + 1))
        for at, forecast in forecasts(usage, rows, groups):
            ratios[at] = move_ratios(usage, rows[at], forecast, self.fit, groups)
        odds = Odds.of(usage, rows, ratios, before)
        least = self._least_score(self.limit) + (tuning.early - 1) * self.limit.score
        if odds.highest < least:
            return None

        follows = self.shifts.is_late_follower(past.groups, odds.destinations)
        rows = ((odds.scores >= least) & ~_goes_on(usage, odds.destinations) & ~follows).nonzero()[0]
        places, leans = before.places[rows], odds.alone[rows] > 0
        stayed = (before.judged - odds.leaning.sum(axis=1))[places] - ~leans
        have_stayed = stayed >= np.maximum(before.regular[places] / 2, tuning.smallest_group)
        flagged = rows[have_stayed & (odds.leaning[places, odds.bound_for[rows]] == leans)]
        table, excess = replace(past, groups=past.groups.copy()), self.limit.excess(odds.scores)
        table.groups[flagged] = odds.destinations[flagged]
        return Outcome(table, before, reasons, odds.scores, excess, flagged, least, may_alert=True)

    def state(self) -> State:
        fit = self.fit and asdict(self.fit)
        return {"limit": asdict(self.limit), "shifts": asdict(self.shifts), "fit": fit}

    def restored(self, state: State) -> Self:
        limit, shifts = DriftLimit(**state["limit"]), ShiftMemory(**state["shifts"])
        return replace(self, limit=limit, shifts=shifts, fit=state["fit"] and FieldFit(**state["fit"]))

    def _least_score(self, limit: DriftLimit) -> float:
        chosen = self.settings.entities.min_score
        return limit.score / self.settings.sensitivity if chosen is None else chosen


def _judged(usage: Usage, *, is_cut_short: bool) -> tuple[Strings, Ints | None, GroupTotals]:
    """Why entities are not judged, and the rows of those that are. That is None if no shard has any."""
    reasons, is_judged = why.first_reasons(usage, is_cut_short=is_cut_short)
    past, tuning = usage.past, usage.tuning
    is_short = past.records < tuning.fewest_records
    reasons[is_judged & past.missed_shift] = why.MISSED_SHIFT
    reasons[is_judged & is_short] = why.LITTLE_HISTORY
    is_judged &= ~is_short & ~past.missed_shift
    totals = GroupTotals.of(usage, past, is_judged)
    if totals.sizes.sum() < tuning.fewest_entities or not totals.judged.any():
        reasons[is_judged] = why.NO_PEERS
        return reasons, None, totals
    return reasons, is_judged.nonzero()[0], totals


def _shuffled(scores: Floats) -> Floats:
    """In an order that says nothing of their size, or of the shards that they came from."""
    return np.sort(scores)[lots(np.arange(len(scores)), 1).argsort()]


def _goes_on(usage: Usage, destinations: Ints) -> Bools:
    """Where a move would be part of one that is known."""
    past, tuning = usage.past, usage.tuning
    same_place = (destinations == past.moved_to) | (past.moved_to == NO_GROUP)
    is_recent = usage.now - past.moved_at <= np.where(same_place, tuning.memory, tuning.settling)
    return np.asarray((past.moves > 0) & is_recent)
