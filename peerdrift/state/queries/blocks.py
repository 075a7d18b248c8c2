"""Finding entities in the blocks that hold the verdicts."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter

from peerdrift.state.entity_block import EntityBlock
from peerdrift.state.queries.reader import IN_SCOPE, IN_WINDOW, Reader, Row

KEY = "entity", "population", "field"
Key = tuple[str, str, str]
key_of: Callable[[Row], Key] = itemgetter(*KEY)


def blocks_of_window(db: Reader, key: Row) -> Iterator[EntityBlock]:
    """`key` is a scope and a window's `start`. They come in the order of their names."""
    found = db.tuples(f"select id from entity_blocks where {IN_WINDOW} order by first_entity", **key)
    return (db.block(id) for (id,) in found)


def blocks_holding(
    db: Reader, keys: Iterable[Key], since: str = ""
) -> Iterator[tuple[str, EntityBlock, dict[int, Key]]]:
    """Each block that has some of these entities, with its window and their rows, the earliest first."""
    scopes: defaultdict[tuple[str, str], dict[str, Key]] = defaultdict(dict)
    for key in keys:
        scopes[key[1:]][key[0]] = key
    query = f"""
        select id, window_start, first_entity, last_entity from entity_blocks
        where {IN_SCOPE} and window_start >= :since and first_entity <= :high and last_entity >= :low
        order by window_start
    """
    for (population, field), wanted in scopes.items():
        names = sorted(wanted)
        found = db.tuples(
            query, population=population, field=field, since=since, low=names[0], high=names[-1]
        )
        for id, start, first, last in found:
            if bisect_left(names, first) < bisect_right(names, last):
                block = db.block(id)
                if rows := {row: wanted[name] for row, name in enumerate(block.names) if name in wanted}:
                    yield start, block, rows
