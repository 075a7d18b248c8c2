"""The constants of the activity detector. A surprise is the negative natural logarithm of a probability."""

from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np

from peerdrift.core.windows import DAY


@dataclass(frozen=True, slots=True)
class Parameters:
    # From signals to a finding.
    limit: float = 12.0  # the score from which an entity is unusual
    busy: float = 300  # entities a day; a stream with fewer has fewer chances to err, and a lower limit
    large: float = 600  # entities a day; with more, the ranks grow, and short windows raise the limit
    chance: float = 2.0  # a score that many entities reach by chance
    support: float = 0.5  # each further family of signals adds this share of its score beyond chance
    slack: float = 0.04  # a window may be cut short if more of it is empty at the end, and more than usual
    warm_up: int = 3  # windows that are learned from before the first finding

    # The stream's own scale for a signal. The shares are of its past surprises, counted from the top.
    bulk: tuple[float, float] = (0.3, 0.08)  # so wide that incidents hardly move it
    far_tail: tuple[float, float] = (0.015, 0.001)  # for absences, which are mostly harmless however sudden
    ranks: tuple[float, float] = (300, 6000)  # once in so many scores, a rank begins to count, and alerts
    rank_margin: float = 1.4  # a surprise is ranked among those that came within this factor of it
    # By how much a rank may multiply a surprise, so that a finding also has a size. These signals have
    # cautious models, and only grow in a window, so that a look ranks no higher than the end.
    lifts: tuple[tuple[str, float], ...] = (
        ("count high", 1.8),
        ("rate high", 1.8),
        ("burst", 1.8),
        ("hour", 1.8),
        ("rare", 3),
    )
    fewest_scores: int = 10  # until there are so many, a signal counts half
    stretch_prior: int = 300  # among fewer, a long tail may well be a few incidents
    most_scores: int = 5000  # it forgets no faster than it takes in this many

    # Peers.
    fewest_peers: int = 5  # fewer entities are no crowd
    crowd: float = 0.2  # what this share of a group does at once is one event
    crowd_chance: tuple[float, float] = (3.0, 5.0)  # the score that so many reach: at a look, and at the end
    head_start: float = 1 / 12  # of a window, for which a look waits to see if peers take up a value too
    accomplices: int = 2  # so few like cases make nothing less rare
    peer_prior: float = 20.0  # a group's values count as much as everybody's after this many windows

    # Learning.
    schedule_margin: float = 1.25  # a job that comes on schedule may score this many times its usual
    memory: int = 30  # windows over which an amount is averaged
    suspect: float = 8.0  # from this score on, an amount teaches as if it were at most...
    suspect_step: float = 3.0  # ...this many deviations out
    suspect_mix: float = 6.0  # from this score of its mix on, a window's values may be an intruder's
    suspect_weight: float = 0.02  # how much they teach then, as do those of a window with a finding
    patience: int = 14  # after so many suspect windows in a row, the change is taken to last

    # Amounts, on a logarithmic scale.
    prior: float = 40.0  # an entity's variance counts as much as everybody's after this many windows
    noisy_prior: float = 10.0  # or after this many, if it is the larger
    freedom: float = 20.0  # the degrees of freedom of Student's t, before each window adds one
    volume_noise: float = 0.15  # added however steady the past is, so that a change must also be sizeable
    most_noise: float = 0.48  # of a count, as far as it is taken from others, whose incidents inflate it
    level_noise: float = 0.01
    day_effect: float = 0.2  # the share of a level's usual variance that more readings do not remove
    slices: int = 144  # a rate is counted in this part of a window: ten minutes of a day

    # Values and hours.
    session: float = 3.0  # the repeats of a value or an hour count for at most this many independent uses
    common: float = 2.5  # a new value is news by its rarity beyond this, which is one window in twelve...
    most_news: float = 3.5  # ...and for at most this, so that it takes several to alert
    novelty: float = 4.4  # turns the root of the new values' summed news into a surprise
    mix_prior: float = 6.0  # an entity's mix counts as much as everybody's after this many uses, at least
    mix_uses: float = 10.0  # a window's mix is half known after this many uses
    mix: float = 19.0  # the surprise for each unit of log-odds, in favour of a stranger, of the average use
    mix_stretch: float = 0.25  # a mix is bounded, so it needs only this power of the stream's correction
    burst_noise: float = 0.2  # the variance of the logarithm of a value's share
    hour_blur: float = 1.3  # hours by which a habit is expected to wander

    # Forgetting.
    values_each: int = 64  # values of a field that are remembered, on average for an entity...
    spare_values: int = 100_000  # ...and this many more; twice as many are remembered for the groups
    one_off_patience: int = 30  # windows for which an entity that was seen in only one is remembered
    most_precedents: int = 100_000

    def half_life(self, window: int) -> int:
        """Of values, hours and pauses, given the length of a window."""
        return max(100 * window, 30 * DAY)


@cache
def for_kernels(parameters: Parameters) -> Any:
    """The plain numbers as a record, from which compiled code reads them by the same names."""
    numbers = {name: value for name, value in asdict(parameters).items() if not isinstance(value, tuple)}
    return np.array([tuple(numbers.values())], [(name, "f8") for name in numbers])[0]
