"""Every choice that the user left open, made from the input and explained."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.windows import parse_span
from peerdrift.errors import UsageError
from peerdrift.sources import advice
from peerdrift.sources.inference import attributes, counters, entities, event_time, spelling
from peerdrift.sources.inference.draft import ROLES, Draft, Reason, listed, option_of
from peerdrift.sources.inference.named_fields import find_named, refuse_null_derived
from peerdrift.sources.inference.window_size import pick_window
from peerdrift.sources.inputs import Inputs

DETECTED = {  # what goes without saying, and the reason for anything else
    "encoding": (("utf-8", "utf-8-sig"), "detected in {}"),
    "format": (("",), "detected in {}"),
    "separator": ((",", "\t"), "detected in {}"),
    "sheet": ((), "the largest sheet of {}; the others are not read"),
}


@dataclass(frozen=True)
class Choices:
    fields: Fields
    reasons: list[Reason]
    constants: tuple[str, ...]  # categories that would be attributes, had they varied in the sample
    window: str = ""

    def watching(self, constants: Sequence[str]) -> Self:
        """With these of its constants among the attributes, and the others left out for good."""
        if not self.constants:
            return self
        fields = self.fields.changed(attributes=(*self.fields.attributes, *constants))
        why = f"; kept for the rare row that differs: {listed(constants)}" if constants else ""
        if others := [name for name in self.constants if name not in constants]:
            why += f"; always the same: {listed(others)}"
        reasons = [
            Reason(r.option, ",".join(fields.attributes), r.why + why) if r.option == "--attributes" else r
            for r in self.reasons
        ]
        return replace(self, fields=fields, reasons=reasons, constants=())

    def with_window(self, given: str | None, batches: Iterable[Events]) -> Self:
        """The events are read only if no window is given."""
        window, why = pick_window(batches, self.fields) if given is None else (given, "")
        try:
            window = "{}{}".format(*parse_span(window))
        except ValueError as error:
            raise UsageError(f"--window: {error}.") from None
        reasons = [Reason("--window", window, why)] if why else []
        return replace(self, window=window, reasons=self.reasons + reasons)


def choose(inputs: Inputs, given: dict[str, Any]) -> Choices:
    """`given` holds the keys of `Fields` that the user set. A key left out is inferred."""
    if given.get("time") == "":
        raise UsageError("Events need a time. Name its field with --time, or leave the option out.")
    draft = None
    if all(role in given for role in ROLES):
        with suppress(UsageError):  # later rows may settle it
            draft = _settled(Draft(inputs, given, head_only=True))
    if not draft or draft.is_unsure:
        draft = _settled(Draft(inputs, given, head_only=False))
    return Choices(draft.fields, draft.reasons + list(_detected(inputs, draft.fields)), draft.constants)


def _settled(draft: Draft) -> Draft:
    _refuse_empty(draft)
    find_named(draft)
    event_time.choose_time(draft)
    if draft.fields.where or draft.fields.derive:
        draft.apply_expressions()
        refuse_null_derived(draft)
    entities.choose_record_id(draft)
    entities.choose_entities(draft)
    attributes.choose_measures(draft)
    attributes.choose_kept(draft)
    _choose_lists(draft)
    _choose_decimal(draft)
    counters.choose_counters(draft)
    return draft


def _refuse_empty(draft: Draft) -> None:
    sample, inputs = draft.sample, draft.inputs
    if len(sample):
        return
    if sample.unreadable:
        what = advice.for_lines(inputs.parts[0].first_line, draft.fields)
        raise UsageError(f"No row can be read. {sample.unreadable}. {what}{inputs.shown}")
    what = advice.for_no_rows(inputs.parts[0].first_line, draft.fields)
    raise UsageError(f"{inputs.name} has no data rows. {what}{inputs.shown}")


def _choose_lists(draft: Draft) -> None:
    f = draft.fields
    names = f.lists if "lists" in draft.given else dict.fromkeys((*f.entities, *f.attributes))
    marks = {name: draft.profile(name).separator for name in names}
    found = Counter(filter(None, marks.values()))
    if found and "list_separator" not in draft.given:
        draft.choose("list_separator", found.most_common(1)[0][0], "it stands between values in a cell")
    lists = tuple(name for name, mark in marks.items() if mark == draft.fields.list_separator)
    if lists and "lists" not in draft.given:
        draft.choose("lists", lists, "their cells hold several values, in any order")


def _choose_decimal(draft: Draft) -> None:
    if "decimal" not in draft.given:
        separators = {part.detected.get("separator", ",") for part in draft.inputs.parts}
        columns = {
            name: draft.sample.column(name).values
            for name in (*draft.fields.numbers, *draft.expressions.numbers)
        }
        draft.choose("decimal", *spelling.decimal_mark(columns, separators))


def _detected(inputs: Inputs, fields: Fields) -> Iterator[Reason]:
    for key, (usual, why) in DETECTED.items():
        found = {part.detected[key]: part.name for part in reversed(inputs.parts) if key in part.detected}
        for value, name in found.items():
            if value not in usual and not getattr(fields, key):
                yield Reason(option_of(key), value, why.format(name))
