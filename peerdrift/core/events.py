"""Events in columns: what sources make, the dataflow moves and detectors read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints, State
from peerdrift.core.texts import Texts

if TYPE_CHECKING:
    from peerdrift.config.fields import Fields

WHOLE_ROW = "*"  # the name of the column that holds all of a row's fields as JSON, if they are kept
UNNAMED = "\0"  # begins the name of a column whose field is not known


class Roles(NamedTuple):
    """Which columns of a batch play which part. "" names no column."""

    record_id: str
    entity: str
    attributes: tuple[str, ...]
    others: tuple[str, ...]  # the population first, then further entity fields and the declared peers
    numbers: tuple[str, ...]

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.record_id, self.entity, *self.attributes, *self.others)


@dataclass(frozen=True, slots=True)
class Events:
    """A batch of events in named columns. Detectors read them by role, in the order of the settings."""

    roles: Roles
    time: Ints
    row: Ints  # the place in the input: a file's data rows count from 0, Kafka gives its offset
    columns: dict[str, Texts]
    numbers: Floats  # a column for each of `roles.numbers`: any finite value, or NaN where it is missing
    source: Texts  # a position is its source, such as `events.csv:` or `logins/3@`, and then its line
    line: Ints

    @classmethod
    def unnamed(
        cls,
        time: Ints,
        row: Ints,
        record_id: Texts,
        entities: Texts,
        attributes: Sequence[Texts],
        numbers: Floats,
    ) -> Self:
        """A batch that knows only its roles, as older formats stored it. `about` or `concat` names it."""
        columns = {f"{UNNAMED}{i}": column for i, column in enumerate((record_id, entities, *attributes))}
        first, second, *rest = columns
        return cls(
            Roles(first, second, tuple(rest), (), ()), time, row, columns, numbers, Texts.blank(len(row)), row
        )

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join one batch or more, in the roles of the last that has names."""
        if len(parts) == 1:
            return parts[0]
        roles = next((part for part in reversed(parts) if part._is_named), parts[0]).roles
        parts = [part._in_roles(roles) for part in parts]
        names = dict.fromkeys(name for part in parts for name in part.columns)
        return cls(
            roles,
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.row for part in parts]),
            {name: Texts.concat([part._column(name) for part in parts]) for name in names},
            np.concatenate([part.numbers for part in parts]),
            Texts.concat([part.source for part in parts]),
            np.concatenate([part.line for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return type(self)(
            self.roles,
            self.time[rows],
            self.row[rows],
            columns,
            self.numbers[rows],
            self.source[rows],
            self.line[rows],
        )

    @property
    def record_id(self) -> Texts:
        return self._column(self.roles.record_id)

    @property
    def entities(self) -> Texts:
        return self._column(self.roles.entity)

    @property
    def attributes(self) -> tuple[Texts, ...]:
        return tuple(map(self._column, self.roles.attributes))

    def texts(self, name: str) -> Texts:
        """Any field that was read as text. It is blank in events that were stored before it was chosen."""
        if name not in self.columns and name not in self.roles.texts:
            raise KeyError(name)
        return self._column(name)

    def position(self, index: int) -> str:
        """Where an event stands in its source, or "" if that was not kept."""
        return "".join(f"{source}{self.line[index]}" for source in self.source.cell(index))

    def about(self, fields: "Fields") -> Self:
        """The same columns in the roles that `fields` gives them. Nothing is copied."""
        return self._in_roles(fields.roles)

    def without(self, attributes: Sequence[str]) -> Self:
        roles = self.roles._replace(attributes=tuple(n for n in self.roles.attributes if n not in attributes))
        return replace(
            self, roles=roles, columns={n: c for n, c in self.columns.items() if n not in attributes}
        )

    def state(self) -> State:
        return {
            "roles": list(self.roles),
            "time": self.time,
            "row": self.row,
            "columns": {name: [column.offsets, column.values] for name, column in self.columns.items()},
            "numbers": self.numbers,
            "source": [self.source.offsets, self.source.values],
            "line": self.line,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        time, row, numbers = state["time"], state["row"], state["numbers"]
        if "roles" not in state:  # formats 1 and 2
            record_id, entities, *attributes = (Texts.from_values(*column) for column in state["texts"])
            return cls.unnamed(time, row, record_id, entities, attributes, numbers)
        record_id, entity, *several = state["roles"]
        columns = {name: Texts.from_values(*column) for name, column in state["columns"].items()}
        roles, source = Roles(record_id, entity, *map(tuple, several)), Texts.from_values(*state["source"])
        return cls(roles, time, row, columns, numbers, source, state["line"])

    @property
    def _is_named(self) -> bool:
        return not self.roles.entity.startswith(UNNAMED)

    def _column(self, name: str) -> Texts:
        return self.columns[name] if name in self.columns else Texts.blank(len(self))

    def _in_roles(self, roles: Roles) -> Self:
        if roles == self.roles:
            return self
        columns, numbers = self.columns, self.numbers
        if not self._is_named:  # older formats kept the population after the attributes
            pairs = zip(roles.texts, map(self._column, self.roles.texts), strict=False)
            columns = {name: column for name, column in pairs if name and len(column.codes)}
        elif roles.numbers != self.roles.numbers:
            numbers = numbers[:, [self.roles.numbers.index(name) for name in roles.numbers]]
        return type(self)(roles, self.time, self.row, columns, numbers, self.source, self.line)
