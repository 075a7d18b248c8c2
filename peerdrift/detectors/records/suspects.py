"""A suspect is a record past the limit, in the terms in which habits may excuse it."""

from collections.abc import Iterator
from typing import NamedTuple

from peerdrift.core.arrays import Ints
from peerdrift.core.findings import MUCH_WORSE
from peerdrift.core.windows import DAY, UNITS
from peerdrift.detectors.records.causes import blame, causes_of
from peerdrift.detectors.records.cohorts import EVERYBODY
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.habits import Habits, Recurrence, Sighting
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.labelled import LabelledOutliers
from peerdrift.detectors.records.sample import RecordSample


class Suspect(NamedTuple):
    row: int
    causes: list[tuple[str, float]]  # of each column that is blamed
    grave: list[tuple[str, float]]  # those that would each be flagged alone
    sighting: Sighting

    def is_normal(self, habits: Habits) -> bool:
        return all(habits.is_normal(*cause, self.sighting) for cause in self.grave)

    def is_excused(self, habits: Habits) -> bool:
        new = self.sighting
        return all(habits.is_own(*cause, new) or habits.is_normal(*cause, new) for cause in self.grave)

    def is_new_occasion(self, habits: Habits) -> bool:
        return habits.is_new_occasion(self.grave[0][0], self.sighting)

    def teach(self, habits: Habits, enough: int, gap: float) -> Recurrence | None:
        """Returns the kind that this record makes normal, if any."""
        for cause in self.causes:  # of two columns that rise together, either may be the main one next time
            habits.learn_own(*cause, self.sighting)
        kinds = [habits.learn_shared(*cause, self.sighting, enough, gap) for cause in self.grave]
        return next(filter(None, kinds), None)


def suspects(
    generation: Generation, sample: RecordSample, cohorts: Ints, first: int, outliers: LabelledOutliers
) -> Iterator[Suspect]:
    """`first` is the ordinal of the first record. The like of labelled `outliers` is never excused."""
    fields, scorer, sizes = generation.fields, generation.scorer, sample.sizes
    if not len(rows := (sizes > generation.least_suspect).nonzero()[0]):
        return
    entities, *_ = texts = sample[rows].texts()
    blamed = blame(scorer, HashedRecords.from_columns(sample.numbers[rows], texts), cohorts[rows])
    for row, owners, found in zip(rows.tolist(), entities.cells(), blamed, strict=True):
        numbers, time = sample.numbers[row], int(sample.time[row])
        if outliers.has_like(scorer, numbers, found):
            continue
        # Sizes are from everybody's median, which does not change with the cohort that a record is odd in.
        causes = list(causes_of(fields, scorer, numbers, found._replace(cohort=EVERYBODY)).items())
        # A record with no entity belongs to its hour of the day, so that a nightly job can be a habit.
        entity = next(iter(owners), f"\0{time % DAY // UNITS['h']}")
        # What is barely odd must not excuse what is grossly so.
        slack = min(1 + float(sizes[row]) / MUCH_WORSE, MUCH_WORSE)
        yield Suspect(row, causes, causes[: found.alone], Sighting(entity, time, first + row, slack))
