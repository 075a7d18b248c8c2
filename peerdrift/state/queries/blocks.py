"""Finding entities in the blocks that hold the verdicts."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from peerdrift.state.entity_block import EntityBlock
from peerdrift.state.queries.reader import IN_SCOPE, IN_WINDOW, Reader, Row

KEY = "entity", "population", "field"
Key = tuple[str, str, str]
key_of: Callable[[Row], Key] = itemgetter(*KEY)


def blocks_of_window(db: Reader, key: Row) -> Iterator[EntityBlock]:
    """`key` is a scope and a window's `start`. They come in the order of their names."""
    found = db.tuples(f"select id from entity_blocks where {IN_WINDOW} order by first_entity", **key)
    return (db.block(id) for (id,) in found)


def stored_windows(db: Reader, listed: list[Row], *span: str) -> defaultdict[Key, list[tuple[Any, ...]]]:
    """Each entity's cells in each window, or in those from the first of `span` to its second."""
    found = defaultdict(list)
    for start, block, rows in blocks_holding(db, listed, *span):
        for key, cells in zip(rows.values(), block.cells(start, list(rows)), strict=True):
            found[key].append(cells)
    return found


def blocks_holding(
    db: Reader, listed: list[Row], since: str = "", until: str = "~"
) -> Iterator[tuple[str, EntityBlock, dict[int, Key]]]:
    """Each block that has some of these entities, with its window and their rows, the earliest first."""
    scopes: defaultdict[tuple[str, str], dict[str, Key]] = defaultdict(dict)
    for key in map(key_of, listed):
        scopes[key[1:]][key[0]] = key
    query = f"""
        select id, window_start, first_entity, last_entity from entity_blocks
        where {IN_SCOPE} and window_start between :since and :until
            and first_entity <= :high and last_entity >= :low
        order by window_start
    """
    for (population, field), wanted in scopes.items():
        names = sorted(wanted)
        found = db.tuples(
            query, population=population, field=field, since=since, until=until, low=names[0], high=names[-1]
        )
        for id, start, first, last in found:
            if bisect_left(names, first) < bisect_right(names, last):
                block = db.block(id)
                if rows := {row: wanted[name] for row, name in enumerate(block.names) if name in wanted}:
                    yield start, block, rows
