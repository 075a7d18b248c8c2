"""The graded rule: how strong is the evidence that an entity left its peers?"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np

from peerdrift.config.settings import Settings
from peerdrift.core.events import Bools, Floats, Ints, State, Strings
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift import outcome as why
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.forecast import FieldFit, Forecast
from peerdrift.detectors.drift.grouping import regroup
from peerdrift.detectors.drift.limit import DriftLimit
from peerdrift.detectors.drift.matrices import blocks
from peerdrift.detectors.drift.odds import Odds, move_ratios
from peerdrift.detectors.drift.outcome import Outcome
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.profiles import GroupProfiles
from peerdrift.detectors.drift.sharing import lots, pooled
from peerdrift.detectors.drift.shifts import ShiftMemory
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.turns import Turns, taken_up
from peerdrift.detectors.drift.usage import Usage

PILOT, FEWEST_IN_PILOT = 10_000, 30  # the fields are fitted on about this many values, of so many entities


@dataclass(frozen=True, slots=True)
class GradedRule:
    settings: Settings
    tuning: DriftParameters
    limit: DriftLimit = field(default_factory=DriftLimit)
    shifts: ShiftMemory = field(default_factory=ShiftMemory)
    fit: FieldFit | None = None  # of the last window that was judged

    def close(
        self, usage: Usage, past: EntityTable, now: int, next_id: int, *, is_cut_short: bool
    ) -> tuple[Outcome, Self]:
        """Judge a whole window and recluster. The rule for the next window comes second."""
        tuning, (reasons, rows, before) = (
            self.tuning,
            self._judged(usage, past, now, is_cut_short=is_cut_short),
        )
        if rows is None:
            found = Outcome(
                past,
                before,
                np.full(len(past), np.nan),
                np.zeros(len(past)),
                reasons,
                past.moves[:0],
                np.inf,
                False,
            )
            return _recluster(usage, found, past.groups, now, next_id, tuning), self
        groups = GroupProfiles(before, usage.dictionary, tuning)
        fit, shares = _fit(usage, past, rows, groups, now, tuning), taken_up(groups, tuning.growth)
        ratios, fresh, mass = [], [], []
        for block, forecast in _forecasts(usage, past, rows, groups):
            ratios.append(move_ratios(forecast, usage.records[block] == 1, fit, groups, tuning))
            gained, is_new, is_rare = forecast.news(shares, groups.field_of, tuning.growth)
            reasons[block[is_new]], reasons[block[is_rare]] = why.LIKE_PEERS, why.WEAK
            fresh.append(gained)
            mass.append(forecast.mass)
        odds = Odds.of(np.concatenate(ratios), rows, before, usage.shard, tuning)
        scores, goes_on = odds.scores, _goes_on(past, odds.destinations, now, tuning)
        others = rows[~goes_on[rows]]
        limit = self.limit.after(_shuffled(pooled(usage.shard, scores=scores[others])["scores"]), tuning)
        least = self._least_score(limit)

        reasons[scores > 0] = why.WEAK
        reasons[(odds.alone >= least) & (scores < odds.alone - np.log(2))] = why.WITH_PEERS
        turns = Turns(usage, past.keys, rows, np.concatenate(fresh), np.concatenate(mass), groups, tuning)
        shifts = (
            turns.shifts(self.shifts.usual_turn) if self.shifts.usual else []
        )  # the first shows what is usual
        for shift in shifts:
            reasons[shift.followers] = why.WITH_PEERS
        drifted, follows = scores >= least, self.shifts.is_late_follower(past.groups, odds.destinations)
        flagged = (drifted & ~goes_on & ~follows).nonzero()[0]
        reasons[drifted], reasons[drifted & follows], reasons[flagged] = (
            why.SAME_DRIFT,
            why.WITH_PEERS,
            why.FLAGGED,
        )

        news = list(filter(self.shifts.is_news, shifts))
        found = Outcome(
            past, before, scores, limit.excess(scores), reasons, flagged, least, odds.highest >= least, news
        )
        found = _recluster(usage, found, odds.destinations, now, next_id, tuning)
        memory = self.shifts.after(turns.overall, found.shifts, now, tuning)
        return found, replace(self, limit=limit, shifts=memory, fit=fit)

    def look(self, usage: Usage, past: EntityTable, now: int) -> Outcome | None:
        """Judge the open window with the last one's fit and limit, and flag only what is beyond doubt.

        Its group may be about to follow an entity. So half of its peers must have come and stayed, and none
        may lean the same way.
        """
        tuning, (reasons, rows, before) = self.tuning, self._judged(usage, past, now, is_cut_short=False)
        if rows is None or not self.fit:
            return None
        groups = GroupProfiles(before, usage.dictionary, tuning)
        ratios = [
            move_ratios(forecast, usage.records[block] == 1, self.fit, groups, tuning)
            for block, forecast in _forecasts(usage, past, rows, groups)
        ]
        odds = Odds.of(np.concatenate(ratios), rows, before, usage.shard, tuning)
        least = self._least_score(self.limit) + (tuning.early - 1) * self.limit.score
        is_known = _goes_on(past, odds.destinations, now, tuning)
        is_known |= self.shifts.is_late_follower(past.groups, odds.destinations)

        rows = ((odds.scores >= least) & ~is_known).nonzero()[0]
        places, leans = before.places[rows], odds.alone[rows] > 0
        stayed = (before.judged - odds.leaning.sum(axis=1))[places] - ~leans
        have_stayed = stayed >= np.maximum(before.regular[places] / 2, tuning.smallest_group)
        flagged, homes = (
            rows[have_stayed & (odds.leaning[places, odds.bound_for[rows]] == leans)],
            past.groups.copy(),
        )
        homes[flagged], excess = odds.destinations[flagged], self.limit.excess(odds.scores)
        return Outcome(
            replace(past, groups=homes),
            before,
            odds.scores,
            excess,
            reasons,
            flagged,
            least,
            odds.highest >= least,
        )

    @property
    def can_look(self) -> bool:
        return self.fit is not None

    def state(self) -> State:
        return {
            "limit": asdict(self.limit),
            "shifts": asdict(self.shifts),
            "fit": self.fit and asdict(self.fit),
        }

    def restored(self, state: State) -> Self:
        fit = state["fit"] and FieldFit(**state["fit"])
        return replace(
            self, limit=DriftLimit(**state["limit"]), shifts=ShiftMemory(**state["shifts"]), fit=fit
        )

    def _judged(
        self, usage: Usage, past: EntityTable, now: int, *, is_cut_short: bool
    ) -> tuple[Strings, Ints | None, GroupTotals]:
        """Why entities are not judged, and the rows of those that are. That is None if no shard has any."""
        reasons, is_judged = why.first_reasons(usage, past, is_cut_short=is_cut_short)
        is_short = past.records < self.tuning.fewest_records
        reasons[is_judged & past.missed_shift], reasons[is_judged & is_short] = (
            why.MISSED_SHIFT,
            why.LITTLE_HISTORY,
        )
        is_judged &= ~is_short & ~past.missed_shift
        totals = GroupTotals.of(usage, past, is_judged, now)
        if totals.sizes.sum() < self.tuning.fewest_entities or not totals.judged.any():
            reasons[is_judged] = why.NO_PEERS
            return reasons, None, totals
        return reasons, is_judged.nonzero()[0], totals

    def _least_score(self, limit: DriftLimit) -> float:
        chosen = self.settings.entities.min_score
        return limit.score / self.settings.sensitivity if chosen is None else chosen


def _forecasts(
    usage: Usage, past: EntityTable, rows: Ints, groups: GroupProfiles
) -> Iterator[tuple[Ints, Forecast]]:
    for block in blocks(rows):
        used, history = usage.weights.take(block), past.history.take(block)
        yield block, Forecast.of(used, history, groups.totals.places[block], groups)


def _fit(
    usage: Usage, past: EntityTable, rows: Ints, groups: GroupProfiles, now: int, tuning: DriftParameters
) -> FieldFit:
    totals = groups.totals
    wanted = max(PILOT * totals.active.sum() / totals.holders.sum(), FEWEST_IN_PILOT)
    rows = rows[lots(past.keys[rows], -now) * totals.judged.sum() <= wanted]
    rows = rows[past.keys[rows].argsort()]
    own = {
        "used": usage.weights.take(rows),
        "history": past.history.take(rows),
        "places": totals.places[rows],
    }
    _, used, history, places = pooled(usage.shard, keys=past.keys[rows], **own).values()
    return FieldFit.of(Forecast.of(used, history, places, groups), groups.field_of, tuning)


def _shuffled(scores: Floats) -> Floats:
    """In an order that says nothing of their size, or of the shards that they came from."""
    return np.sort(scores)[lots(np.arange(len(scores)), 1).argsort()]


def _goes_on(past: EntityTable, destinations: Ints, now: int, tuning: DriftParameters) -> Bools:
    """Where a move would be part of one that is known."""
    same_place = (destinations == past.moved_to) | (past.moved_to == NO_GROUP)
    return np.asarray(
        (past.moves > 0) & (now - past.moved_at <= np.where(same_place, tuning.memory, tuning.settling))
    )


def _recluster(
    usage: Usage, found: Outcome, destinations: Ints, now: int, next_id: int, tuning: DriftParameters
) -> Outcome:
    """Movers are put where they went, and forget most of where they were."""
    past, drifted = found.table, found.scores >= found.limit
    has_moved, groups = past.missed_shift | drifted, past.groups.copy()
    merged: dict[int, int] = {}
    for shift in found.shifts:
        followers = shift.followers[~drifted[shift.followers]]
        has_moved[followers] = True
        if shift.kind == "merged":
            groups[groups == shift.group] = merged[shift.group] = merged.get(shift.joined, shift.joined)
        elif shift.joined != NO_GROUP:
            groups[followers] = merged.get(shift.joined, shift.joined)
        elif shift.kind == "split":
            groups[followers], next_id = next_id, next_id + 1
    kept = np.where(has_moved, tuning.kept_by_mover, 1.0)
    history, groups, ids, joined = regroup(usage, past, found.before, groups, kept, next_id, now, tuning)

    merged |= joined
    for row in found.flagged.tolist():
        home, destination = past.groups[row], destinations[row]
        for ended, survivor in merged.items():
            home, destination = (survivor if group == ended else group for group in (home, destination))
        groups[row] = destination if destination in ids and destination != home else NO_GROUP
    shifts = [shift.landed(groups, usage.shard) for shift in found.shifts]
    return replace(found, table=replace(past, history=history, groups=groups), shifts=shifts)
