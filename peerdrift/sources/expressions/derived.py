"""A table with the fields that `derive` adds, and the rows that `where` skips."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Bools, Ints
from peerdrift.sources.formats.tables import Table
from peerdrift.sources.values.column import Column

if TYPE_CHECKING:
    from peerdrift.sources.expressions.expression import Expression


class Expressions:
    """Those of `[fields]`. A wrong one raises here, and without any DuckDB is not loaded.

    >>> from peerdrift.sources.formats.tables import Objects
    >>> both = Expressions(Fields(time="ts", derive={"kind": "status // 100"}, where="kind >= 4"))
    >>> table = both.derive(Objects([{"status": 200}, {"status": "503"}, {}]))
    >>> table.column("kind").values, both.skipped(table).tolist()
    ([2, 5, None], [True, False, True])
    """

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._derived = {name: _compiled(f"derive {name}", text) for name, text in fields.derive}
        self._where = _compiled("where", fields.where) if fields.where else None
        self.inputs: dict[str, str] = {}  # the input's own fields that they read, with the key that does
        self.numbers: list[str] = []  # the fields that they read as numbers
        for place, expression in enumerate(filter(None, (*self._derived.values(), self._where))):
            key, earlier = "where" if expression is self._where else "derive", list(self._derived)[:place]
            self.inputs |= {name: key for name in expression.names if name not in earlier}
            self.numbers += expression.numbers

    def derive(self, table: Table, earliest: Ints | int = 0) -> Table:
        for name, expression in self._derived.items():
            table = _Derived(table, name, expression, self._fields, earliest)
        return table

    def skipped(self, table: Table, earliest: Ints | int = 0) -> Bools:
        """Of a table that `derive` gave. A row that could not be parsed is rejected instead."""
        if not self._where:
            return np.zeros(len(table), bool)
        skipped = ~np.array(self._where.of(table, self._fields, earliest).values, bool)
        skipped[list(table.faults)] = False
        return skipped


def _compiled(key: str, text: str) -> "Expression":
    from peerdrift.sources.expressions.expression import compiled

    return compiled(key, text)


class _Derived(Table):
    def __init__(
        self, table: Table, name: str, expression: "Expression", fields: Fields, earliest: Ints | int
    ) -> None:
        super().__init__(len(table))
        self.faults, self.ignores_spelling = table.faults, table.ignores_spelling
        self._table, self._name = table, name
        self._work_out = partial(expression.of, table, fields, earliest)

    @cached_property
    def _column(self) -> Column:
        return self._work_out()

    def names(self) -> Counter[str]:
        return self._table.names() | Counter({self._name: len(self) - len(self.faults)})

    def column(self, name: str) -> Column:
        return self._column if name == self._name else self._table.column(name)

    def records(self) -> Sequence[dict[str, Any]]:
        rows = zip(self._table.records(), self._column.values, strict=True)
        return [row | {self._name: value} for row, value in rows]
