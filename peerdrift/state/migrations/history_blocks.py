"""Format 1 had a row for each entity and window. Format 2 keeps those in blocks."""

from collections.abc import Sequence
from itertools import groupby, islice
from sqlite3 import Connection
from typing import Any

import numpy as np
import orjson
from backports import zstd

from peerdrift.core.texts import Texts
from peerdrift.state.entity_block import StoredBlock
from peerdrift.state.migrations.history_risk import FIELD
from peerdrift.state.verdict_rows import ENTITIES_AT_ONCE, Portion

BLOCK_TABLES = f"""
create table entity_blocks (
    id integer primary key,
    window_start text not null,
    population text not null,
    field text not null,
    first_entity text not null,
    last_entity text not null,
    names blob not null,
    figures blob not null,
    words blob not null
);
create unique index blocks_by_name
on entity_blocks (population, field, window_start, first_entity, last_entity);
drop table entities;
create table entities (
    entity text,
    population text,
    field text,
    last_window text not null,
    primary key (entity, population, field)
) without rowid;
insert into entities select entity, population, {FIELD}, max(window_start) from entity_windows group by 1, 2;
"""


def fill_blocks(db: Connection) -> None:
    rows = db.execute("select * from entity_windows order by window_start, population, entity")
    for key, own in groupby(rows, lambda row: row[:2]):
        while part := list(islice(own, ENTITIES_AT_ONCE)):
            db.execute(
                f"insert into entity_blocks values (null, ?, ?, {FIELD}, ?, ?, ?, ?, ?)",
                (*key, *_block(*list(zip(*part, strict=True))[2:])),
            )
    db.execute("drop table entity_windows")


def upgrade_portion(packed: bytes) -> Portion:
    """One that a snapshot had yet to write. It does not name its field."""
    (start, population), *columns = orjson.loads(zstd.decompress(packed))
    return Portion(start, population, "", _block(*columns))


def _block(*columns: Sequence[Any]) -> StoredBlock:
    names, records, scores, former, groups, reasons, values = columns
    figures = records, np.array(scores, float), np.nan, former, groups
    top_values = Texts.from_cells(list(map(orjson.loads, values)))
    return StoredBlock.of(list(names), figures, list(reasons), top_values)
