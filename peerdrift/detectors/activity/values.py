"""Which values of one attribute an entity has: new ones, a rare one, its mix, and a burst of one."""

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.texts import keys_of
from peerdrift.detectors.activity import usage
from peerdrift.detectors.activity.parameters import Parameters, for_kernels
from peerdrift.detectors.activity.roster import Roster
from peerdrift.detectors.activity.sharing import is_among_best
from peerdrift.detectors.activity.signals import Family, Figures, Signal
from peerdrift.detectors.activity.table import HashTable, Rows
from peerdrift.detectors.activity.tally import DISTINCT, LOW_BITS, Tally, stretch_of
from peerdrift.detectors.activity.usage import GAIN, MIX, NEW, OWN_USAGE, SHARED_USAGE, SUMS, TERM, USAGE
from peerdrift.detectors.shards import GRAIN, WHOLE, Shard

NO_TERMS, NO_CEILINGS = np.empty(0, TERM), np.empty(0)


def value_signals(field: str) -> list[Signal]:
    signals = [Signal(name, Family.VALUES, field) for name in ("new", "rare", "mix")]
    return [*signals, Signal("burst", Family.VOLUME, field)]


class ValueModel:
    """A shard has its own entities' usage, and a copy of that of the groups and of everybody."""

    def __init__(
        self, field: int, parameters: Parameters, roster: Roster, shard: Shard, state: State | None
    ) -> None:
        self._field, self._roster, self._shard = field, roster, shard
        self._parameters, self._constants = parameters, for_kernels(parameters)
        self._own = HashTable(OWN_USAGE, state and state["own"])
        self._shared = HashTable(SHARED_USAGE, state and state["shared"])
        self._novelty: Floats = state["novelty"] if state else np.zeros(3)  # see `learn_values`
        if state:
            self._own.keep(shard.owns(self._own.rows["owner"][1:]))

    def recall(self, tally: Tally) -> None:
        cells, values = self._tallied(tally)[2:]
        usage.recall_cells(
            cells[1 + tally.recalled[1 + self._field] :], tally.now, values, *self._own.opened()
        )
        tally.recalled[1 + self._field] = len(cells) - 1

    def measure(
        self,
        surprise: Rows,
        first: int,
        slots: Ints,
        tally: Tally,
        is_whole: bool,
        sums: Rows,
        ceilings: Floats = NO_CEILINGS,
        terms: Rows = NO_TERMS,
    ) -> None:
        """Its signals begin at the column `first`."""
        roster, (old, new, news) = self._roster, self._novelty.tolist()
        past = roster.rows, roster["uses"], self._own.rows, *self._shared.opened()
        # The concentration c of a Dirichlet process: after n uses, c / (n + c) of the next are new.
        novelty = (new + 1) / (old + 1), news / (new + 1)
        what = slots, self._field, self._tallied(tally)
        usage.measure_values(
            surprise, first, sums, terms, ceilings, *what, past, novelty, is_whole, self._constants
        )

    def survey(self, tally: Tally) -> State:
        """How many entities have taken up each value in this window."""
        values = tally.values[self._field].rows
        is_taken = values["adopters"] > 0
        return {"keys": values["key"][is_taken], "sums": values["adopters"][is_taken]}

    def ceilings(self, tally: Tally, survey: State, active: int) -> Floats:
        """A value is no rarer than the share of entities that have taken it up. It is empty if none has."""
        values, others = tally.values[self._field], survey["sums"] - self._parameters.accomplices
        if not (is_shared := others > 0).any():
            return NO_CEILINGS
        ceilings = np.full(len(values) + 1, np.inf)
        ceilings[values.find(survey["keys"][is_shared])] = np.log(active / others[is_shared])
        return ceilings

    def weigh(self, slot: int, tally: Tally) -> Rows:
        """The term of each of an entity's values."""
        terms = np.empty(int(tally.entities["totals"][slot, DISTINCT + self._field]), TERM)
        self.measure(
            np.empty((1, 4), np.float32), 0, np.array([slot]), tally, True, np.empty(1, SUMS), terms=terms
        )
        return terms

    def explain(self, signal: int, slot: int, tally: Tally) -> Figures:
        terms = self.weigh(slot, tally)
        cell = tally.cells[self._field].rows[
            terms["cell"][terms[("rarity", "rarity", "odds", "burst")[signal]].argmax()]
        ]
        value = tally.values[self._field]["names"][cell["key"] & LOW_BITS]
        if signal in (NEW, MIX):
            return Figures((terms["newness" if signal == NEW else "odds"] > 0).sum(), value=value)
        own, taught = self._own.rows[cell["place"]], self._roster.rows[tally.now[slot]["place"]]["taught"]
        usual = float(own["windows"] + own["repeats"]) / float(taught) if taught else None
        return Figures(cell["count"], usual, value, stretch_of(cell))

    def observe(self, value: str, slots: Ints, tally: Tally) -> Rows:
        """How many records with the value each entity has."""
        place = tally.values[self._field].find(keys_of(np.array([value], object)))
        return tally.cells[self._field].get(slots << 32 | place)["count"]

    def learn(self, tally: Tally, sums: Rows, weights: Floats) -> State:
        """It gives this shard's part of what `absorb` takes."""
        tallied, gains, novelty = self._tallied(tally), HashTable(GAIN), np.zeros(3, np.int64)
        cells, roster = tallied[2], self._roster
        gained = gains.opened(len(cells) + len(tallied[3]) + len(tally.now))
        owned = self._own.opened(len(cells) - 1 - np.count_nonzero(cells["place"]))
        what = sums, weights, self._field, tallied, roster.windows + 1
        usage.learn_values(novelty, gained, owned, roster["uses"], *what, self._constants)
        table = gains.rows[1:].view(np.int64).reshape(-1, len(GAIN))
        table = table[table[:, 0].argsort()]
        return {
            "gains": {"keys": table[:, 0], "sums": table[:, 1:]},
            "novelty": novelty,
            "size": len(self._own),
        }

    def absorb(self, total: State, most: int) -> None:
        """If all entities have more than `most` values, those go that were seldom used, and long ago."""
        parameters = self._parameters
        self._novelty = (1 - 1 / parameters.memory) * self._novelty + GRAIN * total["novelty"]
        places = self._shared.add(total["gains"]["keys"])
        self._shared.rows["last"][places] = self._roster.windows
        for name, gains in zip(USAGE.split(), GRAIN * total["gains"]["sums"].T, strict=True):
            self._shared.rows[name][places] += gains
        for table, shard, size, room in (
            (self._own, self._shard, total["size"], most),
            (self._shared, WHOLE, len(self._shared), 2 * parameters.spare_values),
        ):
            if size > room:
                rows = table.rows[1:]
                worth = rows["last"] + np.minimum(rows["windows"], parameters.memory).astype(np.int64)
                table.keep(is_among_best(shard, room - room // 4, worth, rows["key"]))

    def halve(self) -> None:
        for table in (self._own, self._shared):
            for name in USAGE.split():
                table.rows[name] /= 2
            table.keep(table.rows["windows"][1:] > self._parameters.suspect_weight / 4)

    def state(self) -> State:
        return {"own": self._own.state(), "shared": self._shared.state(), "novelty": self._novelty}

    def _tallied(self, tally: Tally) -> tuple[Rows, Rows, Rows, Rows]:
        field = self._field
        return tally.now, tally.entities["last_cells"], tally.cells[field].rows, tally.values[field].rows
