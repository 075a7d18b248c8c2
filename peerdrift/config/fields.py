"""The `[fields]` section: which parts of a row are read, and how."""

from typing import Any, Literal, Self

from pydantic import ModelWrapValidatorHandler, field_serializer, field_validator, model_validator

from peerdrift.config import formats
from peerdrift.config.section import Section
from peerdrift.core.events import Roles

# What R, pandas, SQL dumps, web servers and spreadsheets write in place of a value.
MISSING = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "None", "null", "NULL", "\\N", "-"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)


class Fields(Section):
    time: str
    """The event-time field. A field is a name or a dotted path. `date+clock` joins two fields."""
    entity: str = ""
    """Whose record it is. The field may hold a list. Several fields, as in `["user", "host"]`, are each
    judged on their own, and a record's alert is about the first."""
    record_id: str = ""
    """Rows with one id are one record."""
    attributes: tuple[str, ...] = ()
    """Categorical fields. Each may hold a list."""
    numbers: tuple[str, ...] = ()
    """Numeric fields."""
    counters: tuple[str, ...] = ()
    """Numbers that only count up, such as bytes since boot. Each entity's differences are judged."""
    peers: str = ""
    """A field, such as a department, that declares an entity's peer group for judging its activity."""
    keep: tuple[str, ...] = ()
    """Further fields to store with an alert's events, or `["*"]` for all. No detector reads them."""
    where: str = ""
    """A DuckDB expression, such as `status >= 400`. A row for which it is not true is skipped."""
    derive: tuple[tuple[str, str], ...] = ()
    """A table of fields that are computed from a row's others, each by a DuckDB expression."""
    partition_by: str = ""
    """A field, such as a tenant, whose values are independent populations."""
    timezone: formats.Zone = "UTC"
    """The zone of times that name none, and of windows of a day or longer."""
    time_format: formats.TimeFormat = ""
    """How to read times that could be misread: `day-first`, `month-first`, `year-first`, an epoch unit
    (`s`, `ms`, `us`, `ns`), `excel`, or a strptime pattern such as `%Y%m%d%H`."""
    year: formats.Year = ""
    """When a log whose times name no year begins: in a year, such as `2017`, or in the twelve months from
    one, such as `2017-11`. Left out, it is told from the date of each file or message."""
    decimal: Literal["", ".", ","] = ""
    """The decimal mark of numbers written as text, `.` or `,`. The other mark may group thousands."""
    lists: tuple[str, ...] = ()
    """Fields whose text is several values with the list separator between them."""
    list_separator: str = ";"
    """What stands between the values of the fields named in `lists`."""
    missing: tuple[str, ...] = MISSING
    """Spellings of a missing value, besides an empty one."""
    format: formats.FormatName = ""
    """One of `jsonl`, `csv`, `syslog`, `journald`, `access`, `w3c`, `zeek`, `vpc-flow`, `logfmt`, `cef`,
    `otlp`, `docker` and `cri`. Left out, it is told from the content."""
    pattern: formats.LinePattern = ""
    """A regular expression, in RE2's syntax, whose named groups are the fields of each line."""
    header: str = ""
    """The line that names the columns of a W3C, Zeek or VPC flow log, for an input that lacks it."""
    encoding: formats.EncodingName = ""
    """The encoding of text files, such as `cp1251`. Left out, it is detected."""
    separator: formats.Separator = ""
    """The character between the cells of a CSV file; `tab` for a tab. Left out, it is detected."""
    sheet: str = ""
    """The sheet of a workbook. Left out, it is the one with the most cells."""

    _further_entities: tuple[str, ...] = ()

    @property
    def entities(self) -> tuple[str, ...]:
        """All the names under the key `entity`. The attribute `entity` is the first of them."""
        return (self.entity, *self._further_entities) if self.entity else ()

    @property
    def roles(self) -> Roles:
        others = tuple(filter(None, (self.partition_by, *self.entities[1:], self.peers)))
        return Roles(self.record_id, self.entity, self.attributes, others, self.numbers)

    @property
    def texts(self) -> list[str]:
        """The fields that are read as text."""
        return list(dict.fromkeys(filter(None, self.roles.texts)))

    @property
    def named(self) -> list[str]:
        """The fields that are read besides the time."""
        return [*self.texts, *self.numbers]

    @property
    def needed(self) -> set[str]:
        """All that reading may ask a row for."""
        return {self.time, *self.time.split("+", 1), *self.named, *self.keep}

    def about(self, entity: str) -> Self:
        """The fields by which one kind of entity is judged.

        >>> Fields(time="ts", entity=["user", "host"], attributes=["host", "app"]).about("host").attributes
        ('app',)
        """
        if not self._further_entities:
            return self
        return self.changed(entity=entity, attributes=[name for name in self.attributes if name != entity])

    def changed(self, **keys: Any) -> Self:
        return self.model_validate(self.model_dump(exclude_unset=True) | keys)

    @model_validator(mode="wrap")
    @classmethod
    def _with_implied(cls, table: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """The key `entity` may list several names, and a counter is a number without being named twice."""
        if not isinstance(table, dict):
            return validate(table)
        further: list[str] = []
        if isinstance(names := table.get("entity"), list | tuple) and all(isinstance(n, str) for n in names):
            first, *further = dict.fromkeys(filter(None, names)) or [""]
            table = table | {"entity": first}
        fields = validate(table)
        if unlisted := [name for name in dict.fromkeys(fields.counters) if name not in fields.numbers]:
            fields = validate(table | {"numbers": (*fields.numbers, *unlisted)})
        fields._further_entities = tuple(further)
        return fields

    @field_serializer("entity")
    def _all_entities(self, first: str) -> str | list[str]:
        return list(self.entities) if self._further_entities else first

    @field_validator("derive", mode="before")
    @classmethod
    def _from_table(cls, table: Any) -> Any:
        """Pairs, unlike a dict, leave the section hashable."""
        pairs = (
            table if isinstance(table, tuple) else tuple(table.items()) if isinstance(table, dict) else None
        )
        if pairs is None or not all(
            len(p) == 2 and all(isinstance(t, str) and t.strip() for t in p) for p in pairs
        ):
            raise ValueError('each field needs a name and an expression in quotes, as in kb = "bytes / 1000"')
        return pairs

    @field_serializer("derive")
    def _as_table(self, pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
        return dict(pairs)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.lists and not self.list_separator:
            raise ValueError("lists needs a list_separator, such as ';'")
        if self.pattern and self.format not in ("", "docker", "cri"):
            raise ValueError(f"a pattern cannot be combined with the format {self.format}: leave one out")
        measured = self.attributes + self.numbers
        for name in measured:
            if measured.count(name) > 1:
                raise ValueError(f"{name!r} is named twice among attributes and numbers: name it once")
        return self
