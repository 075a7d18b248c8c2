"""One expression, checked and ready to be worked out for the rows of a table."""

import json
from functools import lru_cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.errors import UsageError
from peerdrift.sources.expressions.binding import LIST, NUMBER, TEXT, TIME, WHOLE, Binding, TypedField
from peerdrift.sources.expressions.engine import connect
from peerdrift.sources.expressions.syntax import BadExpression, parse, to_sql
from peerdrift.sources.formats.tables import Table
from peerdrift.sources.values.arrow import ArrowColumn
from peerdrift.sources.values.column import Column, Faults, storable
from peerdrift.sources.values.numbers import NumberReader
from peerdrift.sources.values.texts import TextReader
from peerdrift.sources.values.times import TimeReader

LARGEST_WHOLE = 2**63


class Expression:
    """Where it fails for a row, as a cast can, its value is missing there."""

    def __init__(self, key: str, text: str) -> None:
        try:
            root = parse(storable(text))
            binding = Binding(root)
            self._sql, self._inputs = to_sql(root), binding.inputs
            if key == "where":
                is_field = root["class"] == "COLUMN_REF"
                if not is_field and (found := binding.type_of(self._sql)) != "BOOLEAN":
                    raise BadExpression(f"it gives {found}, and must be true or false")
                self._sql = f"({self._sql})::BOOLEAN"
        except RecursionError:
            raise UsageError(f"{key} is nested too deeply. Split it with derive.") from None
        except BadExpression as error:
            before = text.encode(errors="replace")[: max(0, error.offset)].decode(errors="ignore")
            place = len(before) if error.offset <= 4 * len(text) else 0
            shown = "".join(char if char.isprintable() else " " for char in text)
            raise UsageError(
                f"{key}, at character {place + 1}: {error}.\n  {shown}\n  {' ' * place}^"
            ) from None
        self.names = list(dict.fromkeys(each.field for each in self._inputs.values()))
        self.numbers = [each.field for each in self._inputs.values() if each.type in (NUMBER, WHOLE)]

    def of(self, table: Table, fields: Fields, earliest: Ints | int) -> Column:
        arrays = {each: _array(each, table, fields, earliest) for each in set(self._inputs.values())}
        columns = {column: arrays[each] for column, each in self._inputs.items()}
        with connect(fields.timezone) as connection:
            return self._run(connection, pa.table(columns or {"none": pa.nulls(len(table))}))

    def _run(self, connection: duckdb.DuckDBPyConnection, rows: Any) -> Column:
        """TRY does not catch every failure, so a part that fails is halved until the row is found."""
        for sql in (f"TRY({self._sql})", self._sql):  # nor does it take every function
            try:
                return ArrowColumn(connection.from_arrow(rows).select(sql).to_arrow_table().column(0))
            except (duckdb.Error, pa.ArrowException, OSError):
                continue
        if len(rows) < 2:
            return Column([None] * len(rows))
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return Column([value for half in halves for value in self._run(connection, half).values])


compiled = lru_cache(maxsize=256)(Expression)


def _array(wanted: TypedField, table: Table, fields: Fields, earliest: Ints | int) -> Any:
    """A field is read by the rules for any other, and a value that does not fit the type is NULL."""
    name, column, faults = wanted.field, table.column(wanted.field), Faults()
    if wanted.type == TIME:
        stamps = TimeReader(fields.model_copy(update={"time": name})).column(table, faults, earliest)
        return pa.array(stamps, pa.timestamp("us", "UTC"), mask=np.isin(np.arange(len(table)), list(faults)))
    if wanted.type == LIST:
        return pa.array(TextReader(name, fields).column(column, faults).cells(), pa.list_(pa.string()))
    if wanted.type == TEXT:
        reader = TextReader(name, fields.model_copy(update={"lists": ()}))
        texts, codes = column.exact().read_each(lambda value: _text(reader, value), None, name, faults)
        return pa.array(texts, pa.string()).take(codes)
    numbers = NumberReader(name, fields).column(column, faults)
    if wanted.type == NUMBER:
        return pa.array(numbers, mask=np.isnan(numbers))
    fits = np.abs(numbers) < LARGEST_WHOLE
    return pa.array(np.where(fits, numbers, 0).astype(np.int64), mask=~fits)


def _text(reader: TextReader, value: Any) -> str | None:
    if isinstance(value, dict | list):
        return storable(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, str) and value.lstrip().startswith("["):
        return storable(value.strip())
    return next(iter(reader.read(value)), None)
