"""Standard input. A pipe cannot be read again, so its bytes go through a spool in the state folder.

Each run's input is a partition of its own, so half a line from one run never joins the first of the next.
"""

import os
import select
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerdrift.config.fields import Fields
from peerdrift.config.source import StdinSource
from peerdrift.core.arrays import State
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.formats.csv import Delimited
from peerdrift.sources.formats.headers import column_names
from peerdrift.sources.formats.json_lines import JsonLines
from peerdrift.sources.formats.logs.lines import Logs
from peerdrift.sources.line_reader import SEAL_BYTES, LineCursor, LineReader
from peerdrift.sources.live.recoding import Recoder, once_recoded, wide_encoding
from peerdrift.sources.live.rows import RawRows, RowSource
from peerdrift.sources.live.stdin_spool import StdinSpool
from peerdrift.sources.values.years import earliest_month

STDIN = 0
READ_AHEAD = 1 << 20  # bytes; beyond this the pipe fills up and slows its writer


@dataclass(slots=True)
class Input:
    run: int
    spool: StdinSpool
    reader: LineReader
    closed: bool
    starved: bool = False  # the spool holds no further row

    @property
    def unread(self) -> int:
        return self.spool.length - self.reader.cursor.offset

    @property
    def ended(self) -> bool:
        return self.closed and not self.unread


class StdinReader(RowSource):
    def __init__(
        self,
        settings: StdinSource,
        fields: Fields,
        positions: State | None,
        state_dir: Path,
        replaying: bool,
    ) -> None:
        self._settings, self._replaying = settings, replaying
        self._fields = once_recoded(settings.with_format(fields))
        self._recode: Callable[[bytes], bytes] | None = None  # known from the first bytes
        self._folder = state_dir / "stdin"
        self._inputs: dict[str, Input] = {}
        stored = positions["inputs"] if positions else {}
        first = min((place["run"] for place in stored.values()), default=1)
        runs = [int(path.name) for path in self._folder.glob("[0-9]*")]
        last = max([0, *runs, *(place["run"] for place in stored.values())])
        for run in range(first, last + 1):
            self._add(run, stored.get(_name(run)), closed=True)
        if not replaying:
            self._add(last + 1, None, closed=False)

    def partitions(self) -> Sequence[str]:
        return list(self._inputs)

    def read(self, partition: str, limit: int) -> RawRows | None:
        source = self._inputs.get(partition)
        if source is None or source.ended:
            return None
        if not source.closed:
            self._take_in(source)
        if source.starved:
            return None
        end = source.spool.length if source.closed else None
        start, cursor = _place(source), source.reader.cursor
        try:
            batch = source.reader.read(source.spool.read, limit, partition, end)
        except FileNotFoundError:  # the live run trimmed it under a replay
            raise self._gone(source, StdinSpool(self._folder / str(source.run)).first_kept) from None
        source.starved = batch is None
        size = source.reader.cursor.offset - cursor.offset
        return RawRows(batch, cursor.row, start, size) if batch else None

    def caught_up(self, partition: str) -> bool:
        if self.ended(partition):
            return True
        source = self._inputs[partition]
        if not source.closed:
            self._take_in(source)
        return source.starved or not source.unread

    def ended(self, partition: str) -> bool:
        return partition not in self._inputs or self._inputs[partition].ended

    def positions(self, unused: Mapping[str, State]) -> State:
        inputs = list(self._inputs.items())
        while len(inputs) > 1 and inputs[0][1].ended and inputs[0][0] not in unused:
            del inputs[0]
        for _, source in inputs:
            source.spool.sync()
        return {"type": "stdin", "inputs": {name: _place(source) for name, source in inputs} | dict(unused)}

    def acknowledge(self, positions: State) -> None:
        first = min((place["run"] for place in positions["inputs"].values()), default=0)
        for name, source in () if self._replaying else self._inputs.items():
            if source.run < first:
                source.spool.trim(source.spool.length)
            elif name in positions["inputs"]:
                source.spool.trim(LineCursor(*positions["inputs"][name]["cursor"]).offset - SEAL_BYTES)

    def lag(self) -> int:
        return sum(source.unread for source in self._inputs.values())

    def _add(self, run: int, place: State | None, closed: bool) -> None:
        cursor = LineCursor(*place["cursor"]) if place else LineCursor()
        reached = max((each.reader.cursor.month for each in self._inputs.values()), default=0)
        earliest = earliest_month(self._fields.year, time.time(), reached)
        reader = LineReader(None, self._fields, self._settings.max_row_bytes, cursor, earliest)
        if place and place["header"] is not None:  # the top of the input may have been trimmed away
            separator, header = place["separator"], place["header"]
            heading = place.get("heading", separator.join(header))  # 0.1.0 did not store it
            reader.format = Delimited(separator, column_names(header), heading=heading)
        elif place and (cursor.offset or cursor.given) and not reader.format:
            reader.format = Logs() if place.get("is_log") else JsonLines()
        source = self._inputs[_name(run)] = Input(run, StdinSpool(self._folder / str(run)), reader, closed)
        if source.unread < 0:
            raise UsageError(
                f"{self._folder / str(run)} is cut short. Restore it, or use an empty state folder."
            )
        if source.unread and source.spool.first_kept > max(0, cursor.offset - SEAL_BYTES):
            raise self._gone(source, source.spool.first_kept)

    def _take_in(self, source: Input) -> None:
        room = READ_AHEAD if source.starved else READ_AHEAD - source.unread
        while room > 0 and not source.closed and select.select([STDIN], [], [], 0)[0]:
            if data := os.read(STDIN, READ_AHEAD):
                self._recode = self._recode or (Recoder(name) if (name := wide_encoding(data)) else bytes)
                source.spool.append(self._recode(data))
            source.closed, source.starved = not data, False
            room -= len(data)

    def _gone(self, source: Input, first_kept: int) -> PeerdriftError:
        offset = source.reader.cursor.offset
        return UsageError(
            f"Bytes {offset:,} to {max(offset, first_kept):,} of {_name(source.run)} are gone: "
            "standard input is kept only until a snapshot holds it. To replay history, use files or Kafka."
        )


def _name(run: int) -> str:
    return f"stdin-{run}"


def _place(source: Input) -> State:
    layout = source.reader.format
    place: State = {"run": source.run, "cursor": list(source.reader.cursor), "header": None}
    if isinstance(layout, Delimited):
        place |= {"header": list(layout.header), "separator": layout.separator, "heading": layout.heading}
    return place | {"is_log": True} if isinstance(layout, Logs) else place
