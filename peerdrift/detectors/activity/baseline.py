"""All that has been learned of the entities, and the surprise of a window in its light."""

from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.core.windows import DAY
from peerdrift.detectors.activity.amounts import AmountModel, amount_signals
from peerdrift.detectors.activity.moments import OWN
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.roster import Roster
from peerdrift.detectors.activity.signals import Figures
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.activity.timing import LABELS, TIME_SIGNALS, TimeModel
from peerdrift.detectors.activity.usage import BURST
from peerdrift.detectors.activity.values import ValueModel, value_signals
from peerdrift.detectors.contract import PeerGroups, Scope
from peerdrift.detectors.kernels import Array


class Measurement(NamedTuple):
    slots: Ints
    surprise: Array  # a row for each slot and a column for each signal, with NaN where nothing is judged
    sums: list[Array]  # for each attribute
    is_whole: bool  # whether the window is


class Lesson(NamedTuple):
    survey: State  # of all shards
    sums: list[Array]
    is_whole: bool
    pace: float
    is_odd: Bools  # for each slot, whether its values and hours may be an intruder's
    is_suspect: Bools  # whether its amounts may


def declared_by(scope: Scope) -> str:
    """The field that names the entities' groups, or "" if these are learned."""
    return scope.fields.peers if scope.fields.entity == scope.settings.fields.entity else ""


class Baseline:
    def __init__(self, scope: Scope, parameters: Parameters, state: State | None) -> None:
        self._parameters, attributes = parameters, scope.fields.attributes
        self.signals = amount_signals(scope.fields)
        amounts = sum(signal.name.endswith("high") for signal in self.signals)
        self._times = len(self.signals)  # the first of the time signals, which those of the values follow
        self.signals += TIME_SIGNALS + [signal for field in attributes for signal in value_signals(field)]
        self.roster = roster = Roster(
            scope,
            parameters,
            state and state["roster"],
            amounts=(OWN, amounts),
            clock=("f4", len(LABELS)),
            told=("u1", len(self.signals)),  # the highest scores of its findings since it was last ordinary
            **{f"uses {field}": "f4" for field in range(len(attributes))},
        )
        self.amounts = AmountModel(scope.fields, parameters, roster, state and state["amounts"])
        self.timing = TimeModel(parameters, roster)
        self.values = {
            first: ValueModel(field, parameters, roster, scope.shard, state and state["values"][field])
            for field, first in enumerate(range(self._times + len(TIME_SIGNALS), len(self.signals), 4))
        }
        # A burst of one user on a host is also one of that host for the user, and is told there.
        entities = scope.settings.fields.entities
        earlier = entities[: entities.index(scope.fields.entity)]
        self._told_elsewhere = [
            first + BURST for first in self.values if self.signals[first].field in earlier
        ]
        self._age: int = state["age"] if state else 0  # the time in windows since values were last halved

    def recall(self, tally: Tally, peers: PeerGroups | None) -> None:
        """Look up the past of the tally's new slots and cells. Without `peers`, groups are declared."""
        now, fresh = tally.now, slice(1 + tally.recalled_slots, None)
        if len(now[fresh]):
            self.roster.recall(now[fresh])
            self.amounts.recall(now[fresh])
            if peers:
                now["group"][fresh] = peers(now["key"][fresh])
        if not peers:
            before = self.roster.rows["declared"][now["place"]]
            groups = np.where(now["declared"], now["declared"], np.where(before, before, NO_GROUP))
            if (groups != now["group"])[: fresh.start].any():  # a rarity depends on the group
                tally.recalled_cells = [0] * len(self.values)
            now["group"] = groups
        tally.recalled_slots = len(now) - 1
        for values in self.values.values():
            values.recall(tally)

    def measure(
        self, slots: Ints, tally: Tally, is_whole: bool, out: Array | None = None, least: Array | None = None
    ) -> Measurement:
        surprise, sums = np.empty((len(slots), len(self.signals)), np.float32) if out is None else out, []
        self.amounts.measure(surprise, slots, tally, is_whole, least)
        self.timing.measure(surprise, self._times, slots, tally)
        for first, values in self.values.items():
            surprise[:, first : first + 4], own = values.measure(slots, tally, is_whole)
            sums.append(own)
        for signal in self._told_elsewhere:
            surprise[:, signal] = np.nan
        return Measurement(slots, surprise, sums, is_whole)

    def survey(self, tally: Tally, is_final: bool) -> State:
        """This shard's part of what the window shows of everybody."""
        return {
            "active": np.count_nonzero(tally.now["count"]),
            "amounts": self.amounts.survey(tally) if is_final else {},
            "values": {str(first): values.survey(tally) for first, values in self.values.items()},
        }

    def excuse(self, measured: Measurement, tally: Tally, survey: State) -> float:
        """Change `measured` for values that many have taken up, and for the common pace, which it gives."""
        slots, surprise, sums, is_whole = measured
        pace = self.amounts.pace(survey["amounts"], survey["active"]) if is_whole else 1.0
        if pace < 1:
            self.amounts.excuse(surprise, slots, tally, pace)
        for field, (first, values) in enumerate(self.values.items()):
            ceilings = values.ceilings(tally, survey["values"][str(first)], survey["active"])
            if ceilings is not None:
                excused, sums[field] = values.measure(slots, tally, is_whole, ceilings)
                surprise[:, first : first + BURST] = excused[:, :BURST]
        return pace

    def explain(self, signal: int, slot: int, tally: Tally) -> Figures:
        if signal < self._times:
            return self.amounts.explain(signal, slot, tally)
        first = signal - (signal - self._times) % 4
        return self.values.get(first, self.timing).explain(signal - first, slot, tally)

    def observe(self, signal: int, value: str, slots: Ints, tally: Tally) -> Array:
        """What a signal saw of each entity, given the value that it is about. It may see nothing."""
        name = self.signals[signal].name
        if name in ("rare", "burst"):
            return self.values[signal - (signal - self._times) % 4].observe(value, slots, tally)
        if name in ("hour", "weekday"):
            return tally.entities["clock"][:, LABELS.index(value)][slots]
        return self.amounts.observe(signal, slots, tally) if signal < self._times else np.empty(0)

    def learn(self, lesson: Lesson, tally: Tally) -> tuple[State, Bools]:
        """This shard's part of what `absorb` takes, and for each slot whether it is to be watched.

        An odd window teaches little, or an intruder would become the habit, unless it lasts.
        """
        parameters, roster, now = self._parameters, self.roster, tally.now
        survey, all_sums, is_whole, pace, is_odd, is_suspect = lesson
        roster.admit(now[1:])
        past, present = roster.rows, now["count"].nonzero()[0]
        places = now["place"][present]
        past["suspect"][places] = (past["suspect"][places] + 1) * is_odd[present]
        past["latest"][places] = roster.windows + 1
        named = now["declared"].nonzero()[0]
        past["declared"][now["place"][named]] = now["declared"][named]
        own = past.take(now["place"])
        is_guarded = (own["suspect"] <= parameters.patience) & (roster.windows >= parameters.warm_up)
        # Each hour has its own values, so in short windows a regular's first days are odd but must teach.
        is_young = tally.window.start - own["first"] < parameters.warm_up * (DAY - tally.length)
        is_young &= own["windows"] >= parameters.warm_up
        weights = np.where(is_guarded & is_odd & ~is_young, parameters.suspect_weight, 1.0)
        amounts = self.amounts.learn(tally, survey["amounts"], is_guarded & is_suspect, is_whole, pace)
        tally.entities.clear("totals")  # the tables of values need the memory to grow
        part = {
            "amounts": amounts,
            "values": {
                str(first): values.learn(tally, sums, weights)
                for sums, (first, values) in zip(all_sums, self.values.items(), strict=True)
            },
            "size": len(roster),
        }
        return part, self.timing.learn(tally, weights)

    def absorb(self, total: State, active: int, length: int) -> None:
        """Take in what all shards have learned from a window of this length, and forget."""
        parameters, roster = self._parameters, self.roster
        roster.windows += 1
        self.amounts.absorb(total["amounts"], active)
        most = parameters.values_each * roster.forget(total["size"]) + parameters.spare_values
        for first, values in self.values.items():
            values.absorb(total["values"][str(first)], most)
        self._age += length
        if self._age >= parameters.half_life(length):
            self._age = 0
            for habit in (roster.rows["taught"], roster["clock"]):
                habit /= 2
            for values in self.values.values():
                values.halve()

    def state(self) -> State:
        values = [values.state() for values in self.values.values()]
        roster, amounts = self.roster.state(), self.amounts.state()
        return {"roster": roster, "amounts": amounts, "values": values, "age": self._age}
