"""Dedup: a row that has a record id counts once, however often it is repeated."""

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from peerdrift.core.arrays import Bools, State
from peerdrift.core.events import Events

# Rows are remembered in two sets of this size, and the older is dropped when the newer is full.
REMEMBERED = 250_000


class Dedup:
    """A row whose id comes with further entities or values is no repeat: the index tree merges it in."""

    def __init__(self) -> None:
        self._older: set[int] = set()
        self._newer: set[int] = set()

    def is_new(self, events: Events) -> Bools:
        is_new = np.ones(len(events), bool)
        if not len(events.record_id.codes):
            return is_new
        columns = (events.texts(name).cells() for name in events.roles.texts)
        for row, content in enumerate(zip(*columns, events.numbers.tolist(), strict=True)):
            if content[0]:
                is_new[row] = self._note(xxh3_64_intdigest(orjson.dumps(content)))
        return is_new

    def state(self) -> State:
        return {"sets": [np.fromiter(seen, np.uint64, len(seen)) for seen in (self._older, self._newer)]}

    def restore(self, state: State) -> None:
        self._older, self._newer = (set(seen.tolist()) for seen in state["sets"])

    def _note(self, digest: int) -> bool:
        if digest in self._newer or digest in self._older:
            return False
        if len(self._newer) == REMEMBERED:
            self._older, self._newer = self._newer, set()
        self._newer.add(digest)
        return True
