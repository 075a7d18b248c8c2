"""The choices made so far, with their reasons and the sample that they rest on."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.expressions.derived import Expressions
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.formats.tables import Table, plain_name
from peerdrift.sources.inference.known_logs import Alternatives, KnownLog, recognise
from peerdrift.sources.inference.profiles import Profile
from peerdrift.sources.inference.sample import RowSample
from peerdrift.sources.inputs import Inputs

ROLES = ("time", "entity", "record_id", "attributes", "numbers")
HEAD_ROWS = 3000  # as a rule they settle the spelling of fields that are all named
MOST_LISTED = 50  # names in a message


class Reason(NamedTuple):
    option: str  # as typed: `--time-format`
    value: str
    why: str


class Draft:
    """`fields` is filled in one choice at a time, each building on those before it."""

    def __init__(self, inputs: Inputs, given: dict[str, Any], head_only: bool) -> None:
        self.inputs, self.given = inputs, set(given)
        self.fields = validated({"time": "", **given})
        self.reasons: list[Reason] = []
        self.constants: tuple[str, ...] = ()
        self.is_unsure = False  # whether more rows could change a choice
        self.expressions, self._head_only = Expressions(self.fields), head_only
        self._draw(self.batches())

    def apply_expressions(self) -> None:
        """Sample anew, from the rows that `where` keeps. Expressions may read times, so those come first."""
        self.expressions = Expressions(self.fields)
        self._draw(map(self._kept, self.batches()))
        if not len(self.sample):
            raise UsageError(f"--where is true for no row of {self.inputs.name}. Check it against the data.")

    def _draw(self, batches: Iterator[Batch]) -> None:
        self.sample = RowSample(_head(batches) if self._head_only else batches, self.table_of)
        self._profiles: dict[str, Profile] = {}

    def table_of(self, batch: Batch) -> Table:
        return self.expressions.derive(batch.table(), batch.earliest)

    def _kept(self, batch: Batch) -> Batch:
        if not self.fields.where:
            return batch
        skipped = self.expressions.skipped(self.table_of(batch), batch.earliest)
        return batch.take((~skipped).nonzero()[0].tolist())

    def batches(self) -> Iterator[Batch]:
        return (batch for batch, _ in self.inputs.batches(self.fields))

    def choose(self, key: str, value: str | tuple[str, ...], why: str = "") -> None:
        self.fields = validated(self.fields.model_dump() | {key: value})
        if why:
            self.reasons.append(
                Reason(option_of(key), value if isinstance(value, str) else ",".join(value), why)
            )

    @cached_property
    def log(self) -> KnownLog:
        return recognise(self.sample.names())

    def profile(self, name: str) -> Profile:
        if name not in self._profiles:
            self._profiles[name] = Profile(name, self.sample, self.fields)
        return self._profiles[name]

    def free(self) -> list[Profile]:
        """The fields that have no role yet, in an order that does not depend on the file's."""
        f = self.fields
        taken = set(map(plain_name, (f.time, *f.time.split("+"), *f.named)))
        names = [name for name in self.sample.names() if name and plain_name(name) not in taken]
        return [self.profile(name) for name in sorted(names, key=plain_name)]

    def ignores(self, profile: Profile) -> bool:
        return self.log.ignores(profile.name) and profile.name not in dict(self.fields.derive)

    def varied(self, places: Iterable[Alternatives], *, or_gaps: bool = False) -> list[Profile]:
        """The best free field for each place. With `or_gaps`, one value will do if some rows lack it."""
        free, found = self.free(), []
        for place in places:
            filled = [p for p in map(self.profile, place) if p in free and p.present]
            able = [p for p in filled if len(p.counts) > 1 or (or_gaps and len(p.present) < len(self.sample))]
            most = max((len(p.present) for p in able), default=0)
            found += [p for p in able if 2 * len(p.present) > most][:1]
        return list(dict.fromkeys(found))


def validated(keys: dict[str, Any]) -> Fields:
    try:
        return Fields.model_validate(keys)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{option_of(str(key))}: " for key in first["loc"][:1])
        raise UsageError(f"{where}{first['msg'].removeprefix('Value error, ')}.") from None


def option_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def listed(names: Iterable[str]) -> str:
    every = [name if name.isprintable() else repr(name) for name in names]
    more = len(every) - MOST_LISTED
    return ", ".join(every[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _head(batches: Iterator[Batch]) -> Iterator[Batch]:
    wanted = HEAD_ROWS
    while wanted > 0 and (batch := next(batches, None)) is not None:
        yield batch.take(range(min(wanted, len(batch))))
        wanted -= len(batch)
