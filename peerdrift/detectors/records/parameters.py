"""The tuned constants of record scoring. `benchmarks/records.py --set` varies them."""

from dataclasses import dataclass

from peerdrift.core.windows import DAY, SECOND


@dataclass(frozen=True, slots=True)
class RecordParameters:
    fewest_records: int = 48  # say anything of an attribute value, or of the tail on one side of a median
    young_share: float = 1 / 16  # of a young reference set is enough for a cohort, with its wider margin,
    least_cohort: int = 12  # if it has this many records

    # Scaling. A unit is a standard deviation, once a long tail has been tamed.
    fewest_levels: int = 10  # a count such as 1, 2, 3, 5 has steps, and no tail
    growth_noise: float = 4.0  # over the root of the count: two standard errors of a Gaussian's growth
    tail_fill: float = 0.4  # of what a tail would have halfway along its second step; a second mode has less
    unknown_growth: float = 4.0  # a column that has hardly varied gets much room
    skew: float = 2.0  # a positive column that reaches this many times as far up as down is an amount,
    open_end: float = 0.1  # if this share of that reach lies further up still, unlike in a percentage
    widest_step: float = 2.0  # of an amount's logarithm: a tail that suggests more holds a second mode
    notable_change: float = 0.1  # of a constant's level is one unit, so that a fall to zero is ten
    least_change: float = 0.002  # of a level is the finest unit, however steady a gauge is

    # The neighbour scorer. A size of 0 is ordinary, and 1 is the limit.
    neighbours: int = 5  # so that two or three like outliers cannot hide each other
    ordinary_share: float = 0.9  # of a cohort's own records have size 0
    strange: float = 0.25  # a size that few ordinary records reach; smaller ones are not worked out
    margin: float = 2.5  # units from the ordinary records to the limit; Gaussian noise stays within it
    overall_margin: float = 1.75  # the same among everybody, where the chosen detector must agree
    small_cohort: float = 8.0  # over the root of its size: how much wider a margin is for uncertain units
    tail_share: float = 0.01  # messy data sets its own limit: where this share of its records begins,
    tail_room: float = 1.5  # times this, is the least margin
    lumpiness: float = 0.5  # of a cohort's whole spread is its finest unit, however tight its parts are
    finest_spread: float = 0.05  # of the spread in all records, where a part of them hardly varies
    pair_ratio: float = 25  # a pair this many times rarer than chance is at the limit

    # Entity profiles and peers.
    profile_memory: int = 32  # records: enough to average over an entity with two kinds of work
    trusted_profile: int = 3  # with fewer records an entity is ranked among its peers, but not flagged
    group_size: int = 64  # records: the smallest group whose spread can be measured
    group_reach: float = 2.5  # a group takes in profiles this many times as far off as those records'

    # The chosen detector.
    raw_share: float = 0.2  # of a number's untamed deviation is added, since some tails are the outliers
    farthest: float = 10.0  # units: no single value may stretch a column's spread
    trimmed_share: float = 0.25  # the oddest records are no neighbours, or outliers in numbers would hide
    detector_rows: int = 512  # serve as neighbours; twice as many rank no better
    detector_margin: float = 1.1  # from the ordinary records to the limit, in the trimmed set's deviations
    training_steps: int = 100  # of LUNAR's first network; a later one takes a quarter as many
    wide: int = 128  # columns, from which LUNAR seeks neighbours in REPEN's representation

    # The reference set and its changes.
    recent: int = 4096  # records, and at most 32,768; half as many earlier ones are kept beside them
    cycle: int = 7 * DAY  # an earlier record's chance to be kept falls by a factor of e in this time
    strange_bonus: float = 3.0  # cycles longer a strange one is kept, so that rare kinds stay known
    many: int = 8  # entities, or half of them all, must show a change before it is everybody's
    ranked_flood: int = 320  # strange records make a flood worth a ranking of its own,
    lasting_flood: int = 1024  # and these make it a change,
    lasting_time: int = 90 * SECOND  # unless the stream is so fast that they came within this time
    moved_share: float = 0.1  # of the latest ordinary records being strange calls for a new generation,
    moved_by: float = 0.8  # as does this change of a mean, in deviations, or of a spread's logarithm
    least_spread: float = 0.25  # units: the noise of a nearly constant column is no such change

    # Habits.
    occasions: int = 2  # on which an entity is flagged for one cause before that is its habit
    occasion_gap: int = 3600 * SECOND  # sets two occasions apart
    recurrences: int = 12  # of a kind, among the recent records or on as many days, make it everybody's

    def fewest(self, wanted: int, records: int) -> int:
        """How many of the reference `records` make a cohort, if `wanted` do in a full set."""
        return min(wanted, max(int(self.young_share * records), self.least_cohort))


DEFAULTS = RecordParameters()
