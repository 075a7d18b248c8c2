"""Finding the fields that the user named, however the input spells them."""

from difflib import get_close_matches
from typing import Any

from peerdrift.core.events import WHOLE_ROW
from peerdrift.errors import UsageError
from peerdrift.sources.formats.tables import Table, plain_name
from peerdrift.sources.inference.draft import ROLES, Draft, listed, option_of, validated
from peerdrift.sources.values.column import quoted
from peerdrift.sources.values.times import time_column


def find_named(draft: Draft) -> None:
    for name, key in draft.expressions.inputs.items():
        if (found := _find(draft, key, name)) != name:
            raise UsageError(f"{option_of(key)}: {draft.inputs.name} has no field {name!r}. Write {found!r}.")
    given, names = draft.fields.model_dump(), dict[str, Any]()
    if "," in given["entity"] and plain_name(given["entity"]) not in map(plain_name, draft.sample.names()):
        given["entity"] = [name.strip() for name in given["entity"].split(",") if name.strip()]
    for key in ("counters", *ROLES, "partition_by", "peers", "keep", "lists"):
        if named := given[key]:
            is_one = isinstance(named, str)
            names[key] = _find(draft, key, named) if is_one else [_find(draft, key, name) for name in named]
    draft.fields = validated(given | names)


def refuse_null_derived(draft: Draft) -> None:
    """An expression gives NULL where it fails, so this is how a mistake about the values shows."""
    for name, expression in draft.fields.derive:
        if not (
            _has(draft.sample, name) or any(_has(draft.table_of(batch), name) for batch in draft.batches())
        ):
            first = next(draft.batches()).take([0]).table()
            read = [each for each in draft.expressions.inputs if each in expression]
            values = listed(f"{each} {quoted(first.column(each).values[0])}" for each in read)
            raise UsageError(
                f"--derive: {name} is NULL in every row of {draft.inputs.name}. Check its expression against "
                "the data." + (f" The first row has {values}." if read else "")
            )


def _find(draft: Draft, key: str, name: str) -> str:
    names = list(draft.sample.names())
    if name in names or (key, name) == ("keep", WHOLE_ROW) or _has(draft.sample, name):
        return name
    if alike := [each for each in names if plain_name(each) == plain_name(name)]:
        return alike[0]
    if draft.sample.share < 1 and any(_has(batch.table(), name) for batch in draft.batches()):
        return name  # a rare field may have escaped the sample
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, names, n=1))
    if key in ("where", "derive"):
        hint += """ Text goes in single quotes, and a name such as "c-ip" in double quotes."""
    raise UsageError(
        f"{option_of(key)}: {draft.inputs.name} has no field {name!r}.{hint} Its fields are {listed(names)}."
    )


def _has(table: Table, name: str) -> bool:
    return any(value is not None for value in time_column(table, name).values)
