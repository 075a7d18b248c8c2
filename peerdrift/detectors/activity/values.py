"""Which values of one attribute an entity has: new ones, a rare one, its mix, and a burst of one."""

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.texts import keys_of
from peerdrift.detectors.activity import usage
from peerdrift.detectors.activity.parameters import Parameters, for_kernels
from peerdrift.detectors.activity.roster import Roster
from peerdrift.detectors.activity.signals import Family, Figures, Signal, damped
from peerdrift.detectors.activity.tally import LOW_BITS, Tally, stretch_of
from peerdrift.detectors.activity.usage import GAIN, MIX, NEW, OWN_USAGE, SHARED_USAGE, SUMS, USAGE
from peerdrift.detectors.hash_table import HashTable, pair
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import GRAIN, WHOLE, Shard, by_key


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
        now, cells, values = self._tallied(tally)
        if len(fresh := cells[tally.recalled_cells[self._field] :]):
            tables = self._own.opened(), self._shared.opened()
            prior = self._parameters.mix_prior + self._concentration()
            usage.recall_cells((now, fresh, values), self._uses(), *tables, prior, self._constants)
            tally.recalled_cells[self._field] = len(cells)

    def measure(
        self, slots: Ints, tally: Tally, is_whole: bool, ceilings: Floats | None = None
    ) -> tuple[Array, Array]:
        """The surprises and the sums behind them. `ceilings` for rarity come with a second measurement."""
        tallied, row_of = self._tallied(tally), np.full(len(tally.now), -1, np.int32)
        row_of[slots] = np.arange(len(slots))
        if ceilings is None:
            ceilings = np.full(len(tallied[2]), np.inf)
            usage.find_bursts(row_of, tallied, self._own.rows, self._shared.opened(), self._constants)
        surprise, sums = np.empty((len(slots), 4), np.float32), np.zeros(len(slots) + 1, SUMS)
        usage.sum_up(sums, row_of, tallied[1], ceilings, self._constants)
        past = self._roster.rows, self._uses()
        novelty = self._concentration(), self._novelty[2] / (self._novelty[1] + 1)
        usage.measure_values(surprise, sums, slots, tally.now, *past, novelty, is_whole, self._constants)
        return surprise, sums

    def survey(self, tally: Tally) -> State:
        """How many entities have taken up each value in this window."""
        _, cells, values = self._tallied(tally)
        adopters = np.bincount(cells["key"][cells["newness"] > 0.5] & LOW_BITS)
        return by_key(values["key"][adopters.nonzero()], adopters[adopters > 0])

    def ceilings(self, tally: Tally, survey: State, active: int) -> Floats | None:
        """A value is no rarer than the share of entities that have taken it up, if any has."""
        values, others = tally.values[self._field], survey["sums"] - self._parameters.accomplices
        if not (is_shared := others > 0).any():
            return None
        ceilings = np.full(len(values) + 1, np.inf)
        ceilings[values.find(survey["keys"][is_shared])] = np.log(active / others[is_shared])
        return ceilings

    def explain(self, signal: int, slot: int, tally: Tally) -> Figures:
        table, values = tally.cells[self._field], tally.values[self._field]
        cells = table.rows[np.unique(table.find(slot << 32 | np.arange(len(values) + 1)))[1:]]
        rarity = cells["newness"] * cells["rarity"]
        odds = cells["odds"] * damped(cells["count"], self._parameters)
        cell = cells[(rarity, rarity, odds, cells["burst"])[signal].argmax()]
        value = values["names"][cell["key"] & LOW_BITS]
        if signal in (NEW, MIX):
            return Figures((cells["newness" if signal == NEW else "odds"] > 0).sum(), value=value)
        own, taught = self._own.rows[cell["place"]], self._roster.rows[tally.now[slot]["place"]]["taught"]
        usual = float(own["windows"] + own["repeats"]) / float(taught) if taught else None
        return Figures(cell["count"], usual, value, stretch_of(cell))

    def observe(self, value: str, slots: Ints, tally: Tally) -> Array:
        """How many records with the value each entity has."""
        place = tally.values[self._field].find(keys_of(np.array([value], object)))
        return tally.cells[self._field].get(slots << 32 | place)["count"]

    def learn(self, tally: Tally, sums: Array, weights: Floats) -> State:
        """It gives this shard's part of what `absorb` takes."""
        tallied, gains, novelty = self._tallied(tally), HashTable(GAIN), np.zeros(3, np.int64)
        now, cells, values = tallied
        gained = gains.opened(len(cells) + len(values) + len(now))
        # New rows go by slot, so that their order does not show how the events were cut into batches.
        new = (cells["place"] == 0).nonzero()[0]
        new = np.sort(cells["key"][new] & ~LOW_BITS | new) & LOW_BITS
        keys = cells["key"][new]
        cells["place"][new] = self._own.add(pair(now["life"][keys >> 32], values["key"][keys & LOW_BITS]))
        what = sums, weights, tallied, self._roster.windows + 1
        usage.learn_values(novelty, gained, self._own.rows, self._uses(), *what, self._constants)
        table = gains.rows[1:].view(np.int64).reshape(-1, 1 + len(USAGE.split()))
        table = table[table[:, 0].argsort()]
        return {"gains": by_key(table[:, 0], table[:, 1:]), "novelty": novelty, "size": len(self._own)}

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
                table.keep(shard.is_among_best(room - room // 4, worth, rows["key"]))

    def halve(self) -> None:
        self._uses()[:] /= 2
        for table in (self._own, self._shared):
            for name in USAGE.split():
                table.rows[name] /= 2
            table.keep(table.rows["windows"][1:] > self._parameters.suspect_weight / 4)

    def state(self) -> State:
        return {"own": self._own.state(), "shared": self._shared.state(), "novelty": self._novelty}

    def _tallied(self, tally: Tally) -> usage.Tallied:
        return tally.now, tally.cells[self._field].rows[1:], tally.values[self._field].rows

    def _uses(self) -> Array:
        return self._roster[f"uses {self._field}"]

    def _concentration(self) -> float:
        """That of a Dirichlet process: after n uses, the next is new with a probability of c / (n + c)."""
        return float((self._novelty[1] + 1) / (self._novelty[0] + 1))
