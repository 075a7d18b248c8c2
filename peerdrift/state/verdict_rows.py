"""A window's verdict as rows of the history, in portions that can be written one at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson

from peerdrift.core.findings import WindowReport
from peerdrift.core.verdicts import NO_GROUP, Verdict
from peerdrift.core.windows import to_iso
from peerdrift.state.entity_block import StoredBlock

ENTITIES_AT_ONCE = 512  # fewer would slow the writing, and more the page of one entity

Row = tuple[Any, ...]


class Portion(NamedTuple):
    """It holds only what a snapshot can."""

    start: str
    population: str
    field: str
    block: StoredBlock | None = None
    # Those of the whole verdict, which come first.
    groups: list[Row] | None = None
    moves: list[Row] | None = None


def portions(population: str, report: WindowReport) -> Iterator[Portion]:
    """Each is made only when it is asked for."""
    verdict = report.verdict
    assert verdict
    key = to_iso(verdict.window.start), population, report.field
    groups = [(g.id, g.name, g.size, orjson.dumps(g.values).decode()) for g in verdict.group_list]
    yield Portion(*key, None, groups, _moves(verdict))
    figures = verdict.records, verdict.scores, report.risks, verdict.former, verdict.groups
    for first in range(0, len(verdict.entities), ENTITIES_AT_ONCE):
        part = slice(first, first + ENTITIES_AT_ONCE)
        names, reasons = verdict.entities[part].tolist(), verdict.reasons[part].tolist()
        block = StoredBlock.of(names, [each[part] for each in figures], reasons, verdict.top_values[part])
        yield Portion(*key, block)


def _moves(verdict: Verdict) -> list[Row]:
    """From each group to each other, how many entities went, and how many of those were judged."""
    moves = (verdict.former - NO_GROUP << 32) + (verdict.groups - NO_GROUP)
    kinds, counts = np.unique(2 * moves + np.isfinite(verdict.scores), return_counts=True)
    entities, judged = Counter[int](), Counter[int]()
    for kind, count in zip(kinds.tolist(), counts.tolist(), strict=True):
        entities[kind // 2] += count
        judged[kind // 2] += count * (kind % 2)
    return [
        (move // 2**32 + NO_GROUP, move % 2**32 + NO_GROUP, count, judged[move])
        for move, count in entities.items()
    ]
