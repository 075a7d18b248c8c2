"""How far out of order a source's rows come, and the lateness that fits them."""

from collections.abc import Sequence

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.core.windows import LATEST, Windows, span_length
from peerdrift.ordering.watermark import NEVER, PartitionWatermark, Tolerances

SHORT_WAITS = ("1m", "2m", "5m", "10m", "15m", "30m", "1h")
LONG_WAITS = ("2h", "6h", "12h", "1d", "2d", "1w", "1mo", "3mo", "1y", "2y")
ODD_SHARE = 0.001  # of the rows: so few are not worth any wait
LARGE_SHARE = 0.05  # every alert waits as long as the lateness, so only this many are worth hours


def straggler_share(partitions: Sequence[Ints], lateness: str) -> float:
    """Of the rows that would come behind their partition's watermark."""
    windows, behind = Windows("1h"), 0
    tolerances = Tolerances.of(windows, span_length(lateness))._replace(patience=0)
    for stamps in partitions:
        watermarks, _ = PartitionWatermark(windows, tolerances).advance(stamps, NEVER, LATEST)
        behind += int(np.count_nonzero(stamps < watermarks[:-1]))
    return behind / max(1, sum(map(len, partitions)))


def fitting_lateness(partitions: Sequence[Ints]) -> str:
    """The shortest wait that takes in the rows which are worth waiting for."""
    if straggler_share(partitions, SHORT_WAITS[0]) <= ODD_SHARE:
        return SHORT_WAITS[0]
    shares = {wait: straggler_share(partitions, wait) for wait in SHORT_WAITS + LONG_WAITS}
    short, long = shares[SHORT_WAITS[-1]], shares[LONG_WAITS[-1]]
    reachable = long if short - long > LARGE_SHARE else short
    return next(wait for wait, share in shares.items() if share <= reachable + ODD_SHARE)
