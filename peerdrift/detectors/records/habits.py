"""What keeps coming is odd no longer: for the entity that repeats it, or for everybody once many show it."""

from dataclasses import astuple, dataclass, field
from math import log
from typing import Any, NamedTuple

from peerdrift.core.arrays import State
from peerdrift.core.findings import MUCH_WORSE
from peerdrift.core.windows import DAY
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.quarantine import CALM, LONGEST

MOST_REMEMBERED = 8192  # of each sort; the longest unseen are forgotten first


class Sighting(NamedTuple):
    """An odd record. Its like may be `slack` times as far out."""

    entity: str
    time: int
    ordinal: int
    slack: float
    records: int = 0  # of its kind, before it


@dataclass(slots=True)
class Habit:
    """One cause, at about one size, in the records of one entity."""

    size: float
    reach: float  # the largest size that it covers
    time: int  # of its latest occasion
    occasions: int = 1


@dataclass(slots=True)
class Recurrence:
    """One cause, at about one size, in anybody's records."""

    wanted: int  # sightings that make it normal
    since: int
    time: int  # of its latest record
    ordinal: int = 0
    records: int = 0
    reach: float = 0
    is_normal: bool = False
    # The latest sightings that each began a new burst, and a new day. An entity counts again after others.
    bursts: list[Sighting] = field(default_factory=list)
    days: list[Sighting] = field(default_factory=list)


class Habits:
    def __init__(self, parameters: RecordParameters, state: State | None = None) -> None:
        self._parameters, state = parameters, state or {"own": [], "shared": []}
        self._memory = 5 * parameters.cycle  # long enough for a monthly job
        self._own = {tuple(key): [Habit(*habit) for habit in habits] for key, habits in state["own"]}
        self._shared = {tuple(key): Recurrence(*kind) for key, kind in state["shared"]}
        for kind in self._shared.values():
            kind.bursts, kind.days = ([*map(Sighting._make, seen)] for seen in (kind.bursts, kind.days))

    def is_own(self, cause: str, size: float, new: Sighting) -> bool:
        """Whether an odd record is a habit of its entity. A habit covers anything milder."""
        reaching = (habit for habit in self._habits(cause, new) if size <= habit.reach)
        return any(self._occasions(habit, new) > self._parameters.occasions for habit in reaching)

    def is_normal(self, cause: str, size: float, new: Sighting) -> bool:
        """Whether an odd record is of a kind that has become everybody's."""
        _, kind = self._kind(cause, size, new.time)
        return kind.is_normal and size <= kind.reach

    def is_new_occasion(self, cause: str, new: Sighting) -> bool:
        return all(self._occasions(habit, new) > habit.occasions for habit in self._habits(cause, new))

    def learn_own(self, cause: str, size: float, new: Sighting) -> None:
        habits = self._habits(cause, new)
        alike = [habit for habit in habits if habit.size / new.slack <= size <= habit.reach]
        for habit in alike:
            if (occasions := self._occasions(habit, new)) > habit.occasions:
                habit.time, habit.occasions = new.time, occasions
        added = [] if alike else [Habit(size, size * new.slack, new.time)]
        _remember(self._own, (new.entity, cause), habits + added)

    def learn_shared(
        self, cause: str, size: float, new: Sighting, enough: int, gap: float
    ) -> Recurrence | None:
        """If this record makes its kind normal, by the turns of `enough` entities, the kind is returned."""
        key, kind = self._kind(cause, size, new.time)
        _remember(self._shared, key, kind)
        new, pause = new._replace(records=kind.records), new.ordinal - kind.ordinal
        kind.time, kind.ordinal, kind.records = new.time, new.ordinal, kind.records + 1
        if kind.is_normal:
            return None
        kind.reach, wanted, recent = max(kind.reach, size * new.slack), kind.wanted, self._parameters.recent
        bursts = kind.bursts = kind.bursts if 4 * pause <= recent else []
        if not bursts or (_is_turn(bursts, new, enough) and self._is_apart(bursts, new, gap)):
            first, *_ = kind.bursts = [*bursts, new][-wanted:]
            is_frequent = (kind.records - first.records) * recent >= wanted * (new.ordinal - first.ordinal)
            kind.is_normal = len(kind.bursts) == wanted and is_frequent
        if not kind.days or (_is_turn(kind.days, new, enough) and new.time - kind.days[-1].time > DAY / 2):
            first, *_ = kind.days = [*kind.days, new][-wanted:]
            kind.is_normal |= len(kind.days) == wanted and new.time - first.time <= self._memory
        return kind if kind.is_normal else None

    def state(self) -> State:
        return {
            "own": [[key, list(map(astuple, habits))] for key, habits in self._own.items()],
            "shared": [[key, astuple(kind)] for key, kind in self._shared.items()],
        }

    def _habits(self, cause: str, new: Sighting) -> list[Habit]:
        known = self._own.get((new.entity, cause), ())
        return [habit for habit in known if abs(new.time - habit.time) <= self._memory]

    def _occasions(self, habit: Habit, new: Sighting) -> int:
        return habit.occasions + (abs(new.time - habit.time) >= self._parameters.occasion_gap)

    def _kind(self, cause: str, size: float, time: int) -> tuple[tuple[str, int], Recurrence]:
        """Two levels make a record much worse, so a kind takes in the level on either side of its own."""
        level = round(2 * log(size, MUCH_WORSE))
        for key in ((cause, level), (cause, level + 1), (cause, level - 1)):
            if kind := self._shared.get(key):
                # What was normal once, and has been forgotten, is so again as soon as a habit would be.
                wanted = self._parameters.occasions + 1 if kind.is_normal else kind.wanted
                return key, kind if abs(time - kind.time) <= self._memory else Recurrence(wanted, time, time)
        return (cause, level), Recurrence(self._parameters.recurrences, time, time)

    def _is_apart(self, seen: list[Sighting], new: Sighting, gap: float) -> bool:
        """So far that all the sightings together last at least as long as a lasting flood.

        Where many entities take turns, a `gap` of so many records is far enough.
        """
        last, parameters = seen[-1], self._parameters
        records, wanted = new.ordinal - last.ordinal, parameters.recurrences
        has_lasted = abs(new.time - last.time) * wanted >= parameters.lasting_time
        is_far = records >= CALM or (records >= gap and _is_turn(seen, new, parameters.many))
        return is_far and (has_lasted or records * wanted >= LONGEST)


def _is_turn(seen: list[Sighting], new: Sighting, enough: int) -> bool:
    return all(old.entity != new.entity for old in seen[::-1][: enough - 1])


def _remember(table: dict[Any, Any], key: object, entry: object) -> None:
    table.pop(key, None)
    table[key] = entry
    if len(table) > MOST_REMEMBERED:
        del table[next(iter(table))]
