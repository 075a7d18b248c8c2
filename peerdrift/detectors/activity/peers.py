"""What an entity's peers did in the window, for its sentence. They may be in any shard."""

import math

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.activity.baseline import Baseline
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.shards import Shard

Question = tuple[int, int, str | None]  # a group, a signal, and the value that it is about
Answer = tuple[int, float | None]  # the number of active peers, and the most extreme figure among them


def ask_peers(
    shard: Shard, baseline: Baseline, tally: Tally, own: list[Question], odd: Ints
) -> dict[Question, Answer]:
    """An entity without a group has everybody for its peers. Those in the slots `odd` are nobody's."""
    [questions] = shard.sum(list(dict.fromkeys(own)))
    asked = dict.fromkeys(map(tuple, questions))
    if not asked:
        return {}
    groups, is_peer, peers = tally.now["group"].copy(), tally.now["count"] > 0, {}
    is_peer[odd] = False
    sizes, signs, extremes = np.zeros(len(asked), np.int64), *np.zeros((2, len(asked)))
    for at, (group, signal, value) in enumerate(asked):
        if group not in peers:
            peers[group] = (is_peer & ((groups == group) | (group == NO_GROUP))).nonzero()[0]
        sizes[at], signs[at] = len(peers[group]), -1 if baseline.signals[signal].name.endswith("low") else 1
        observed = baseline.observe(signal, value, peers[group], tally)
        extremes[at] = np.fmax.reduce(signs[at] * observed, initial=np.nan)
    sizes, by_shard = shard.sum(sizes, [extremes])
    figures = [None if math.isnan(each) else each for each in signs * np.fmax.reduce(by_shard)]
    return dict(zip(asked, zip(sizes.tolist(), figures, strict=True), strict=True))
