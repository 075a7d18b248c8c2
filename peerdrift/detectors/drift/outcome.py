"""What a rule concludes about one window, and the reasons that it can give."""

from dataclasses import dataclass, field

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints, Strings
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.shifts import Shift
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage

# Why an entity was not judged.
NEW = "new entity"
LITTLE_HISTORY = "too little history"
NO_VALUES = "no usable values"
NO_PEERS = "too few entities to compare with"
CUT_SHORT = "the window was cut short"
MISSED_SHIFT = "its group shifted while it was away"
UNGROUPED = "in no group since its drift"
# Why it was judged and not flagged.
ORDINARY = "like its past and its peers"
LIKE_PEERS = "new to it, but like its peers"
WEAK = "too little evidence of a move"
WITH_PEERS = "moved with its peers"
SAME_DRIFT = "already reported for this drift"
FLAGGED = ""


@dataclass(frozen=True, slots=True)
class Outcome:
    """The rows are those of the shard's table. The limit and the shifts are everybody's."""

    table: EntityTable  # with this window's histories and groups
    before: GroupTotals  # of the groups as they were
    reasons: Strings
    scores: Floats  # NaN where the entity was not judged
    excess: Floats  # each score as a multiple of the default limit, on the scale of risk
    flagged: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    limit: float = np.inf  # the score that an alert needed
    may_alert: bool = False  # if not, no shard has flagged anybody
    shifts: list[Shift] = field(default_factory=list)


def first_reasons(usage: Usage, *, is_cut_short: bool) -> tuple[Strings, Bools]:
    """What keeps each entity from being judged under either rule, and for whom nothing does."""
    past = usage.past
    reasons, is_judged = np.empty(len(past), object), np.full(len(past), not is_cut_short)
    reasons[:] = CUT_SHORT if is_cut_short else ORDINARY
    for reason, applies in [
        (UNGROUPED, past.groups == NO_GROUP),
        (LITTLE_HISTORY, (past.groups == NO_GROUP) & (past.moves == 0) | (past.history.lengths == 0)),
        (NEW, past.records == 0),
        (NO_VALUES, usage.counts.lengths == 0),
    ]:
        reasons[applies], is_judged[applies] = reason, False
    return reasons, is_judged
