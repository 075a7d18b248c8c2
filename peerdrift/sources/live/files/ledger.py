"""The identity of each tailed file and how far it was read, appended to a ledger in the state folder.

A snapshot knows only the files that came before it. Through the ledger, a restart or a replay gives the later
ones the same names, and can say which are gone. It also holds the positions of finished files, so that
snapshots stay small.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from peerdrift.errors import UsageError, refuse_newer
from peerdrift.sources.live.files.identity import Head

LEDGER_NAME = "files.ledger"
VERSION = 1
LEAST_COMPACTED = 200  # records; fewer are not worth writing the ledger anew
UNKNOWN = -1  # the length of a compressed file until it has been read


class FilePosition(NamedTuple):
    """How far one file has been read."""

    cursor: tuple[Any, ...] = ()
    length: int = UNKNOWN
    packed: int = 0  # the size of a compressed or UTF-16 copy that holds nothing more, and need not be read
    retired: bool = False

    @classmethod
    def from_list(cls, values: list[Any]) -> "FilePosition":
        return cls(tuple(values[0]), *values[1:])


@dataclass(slots=True)
class KnownFile:
    name: str  # the partition's
    path: str  # where it was first seen
    head: Head
    length: int  # the most bytes that it was seen to have
    cuts: list[int] = field(default_factory=list)  # offsets at which a row was taken without its line end
    position: FilePosition = field(default_factory=FilePosition)  # the last one written here
    earliest: int = 0  # the first month in which it may begin, if its times name no year


class Ledger:
    def __init__(self, state_dir: Path | None, writable: bool) -> None:
        self.writable = writable
        self.records = 0
        self.passed_over: set[Head] | None = None  # files rotated away before the first run; None until then
        self._path = state_dir / LEDGER_NAME if state_dir else None
        self._pending: list[bytes] = []
        self._intact_bytes = 0
        self._next_compaction = LEAST_COMPACTED

    def load(self, snapshot_records: int) -> list[tuple[KnownFile, FilePosition]]:
        """Each file, with the position that it had when the ledger was so many records long."""
        try:
            return self._load(snapshot_records)
        except (ValueError, KeyError, TypeError, IndexError):
            raise UsageError(
                f"{self._path} is damaged. Restore it, or start with an empty state folder."
            ) from None

    def _load(self, snapshot_records: int) -> list[tuple[KnownFile, FilePosition]]:
        entries: dict[str, KnownFile] = {}
        reached: dict[str, FilePosition] = {}
        for record in self._read():
            match record:
                case {"version": version, "passed_over": heads}:
                    refuse_newer(str(self._path), version, VERSION)
                    self.passed_over = set(map(tuple, heads))
                case {"dropped": count, "before": before}:
                    if 0 < snapshot_records < before:
                        raise UsageError(
                            f"The retention has just passed this part of {self._path}. Try again."
                        )
                    self.records += count - 1
                case {"name": name, "mark": values}:
                    entries[name].position = FilePosition.from_list(values)
                    if self.records < snapshot_records:
                        reached[name] = entries[name].position
                case {"name": name, "path": path, "head": head, "length": length, "cuts": cuts}:
                    position = entries[name].position if name in entries else FilePosition()
                    entries[name] = KnownFile(
                        name, path, tuple(head), length, cuts, position, record.get("earliest", 0)
                    )
                case _:
                    raise ValueError(record)
            self.records += 1
        if self.records < snapshot_records:
            raise UsageError(
                f"{self._path} is missing or cut short, so it is not known which files were read. "
                "Restore it, or start with an empty state folder."
            )
        return [(entry, reached.get(name, FilePosition())) for name, entry in entries.items()]

    def note(self, entry: KnownFile) -> None:
        self._add(
            {key: getattr(entry, key) for key in ("name", "path", "head", "length", "cuts", "earliest")}
        )

    def note_position(self, entry: KnownFile, position: FilePosition) -> None:
        if self.writable:
            entry.position = position
            self._add({"name": entry.name, "mark": list(position)})

    def note_start(self, passed_over: set[Head]) -> None:
        self.passed_over = passed_over
        self._add({"version": VERSION, "passed_over": sorted(passed_over)})

    def flush(self) -> None:
        """Call it before anything that was noted takes effect."""
        if self._pending and self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _write(self._path, self._intact_bytes, b"".join(self._pending))
            self._intact_bytes += sum(map(len, self._pending))
            self.records += len(self._pending)
            self._pending.clear()

    def compact(self, before: int, unfinished: Iterable[str]) -> None:
        """Of the records before this one, keep each file's last. A file that was retired by then is dropped.

        Positions count records, so a first line says how many are gone.
        """
        if before < self._next_compaction or not (self._path and self.writable):
            return
        self.flush()
        records = list(self._read())
        cut = len(records) - (self.records - before)
        earlier = (record for record in records[:cut] if "dropped" not in record)
        last = {(record.get("name"), "mark" in record): record for record in earlier}
        gone = {each["name"] for each in last.values() if FilePosition(*each.get("mark", ())).retired}
        gone -= {*unfinished, *(record.get("name") for record in records[cut:])}
        kept = [record for (name, _), record in last.items() if name not in gone]
        lines = map(_line, [{"dropped": before - len(kept), "before": before}, *kept, *records[cut:]])
        _write(draft := self._path.with_name(f"{LEDGER_NAME}.draft"), 0, data := b"".join(lines))
        draft.replace(self._path)
        self._intact_bytes, self._next_compaction = len(data), before + max(LEAST_COMPACTED, len(kept))

    def _add(self, record: dict[str, Any]) -> None:
        if self.writable:
            self._pending.append(_line(record))

    def _read(self) -> Iterator[Any]:
        self._intact_bytes = 0
        if self._path and self._path.exists():
            with self._path.open("rb") as file:
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self._intact_bytes += len(line)
                    yield orjson.loads(line)


def _line(record: dict[str, Any]) -> bytes:
    return orjson.dumps(record) + b"\n"


def _write(path: Path, offset: int, data: bytes) -> None:
    with path.open("ab") as file:
        file.truncate(offset)  # a crash or a full disk may have left half a record
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
