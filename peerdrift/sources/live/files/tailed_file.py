"""A tail is one partition: a file's content, read from whichever copy of it has the next row."""

import time
from dataclasses import replace
from pathlib import Path

from peerdrift.config.fields import Fields
from peerdrift.config.source import FileSource
from peerdrift.sources.line_reader import Diverged, LineReader
from peerdrift.sources.live.files.disk_file import DiskFile, Inode, Quiet
from peerdrift.sources.live.files.identity import HEAD_BYTES, Head, compatible, is_whole_object, read_head
from peerdrift.sources.live.files.ledger import UNKNOWN, FilePosition, KnownFile, Ledger
from peerdrift.sources.live.rows import RawRows


def ends_a_row(file: DiskFile, unfinished: bytes, follow: bool, rotated: bool) -> bool:
    """Whether the file's last line, which has no line end, is all that it will ever be."""
    if is_whole_object(unfinished):
        return not follow or file.look.quiet >= Quiet.PAUSED
    if not follow or file.compressed:
        return file.look.quiet >= Quiet.PAUSED
    return rotated and file.look.quiet == Quiet.SETTLED


class TailedFile:
    def __init__(
        self,
        entry: KnownFile,
        position: FilePosition,
        settings: FileSource,
        fields: Fields,
        ledger: Ledger,
    ):
        self.entry = entry
        self.csv = settings.is_csv(entry.path)
        self.copies: list[DiskFile] = []
        self.forks: set[Inode] = set()  # files that begin like this one and go on otherwise
        self.ended = False
        self.length = max(entry.length, position.length)
        self.damaged = ""  # the path of a compressed copy that cannot be read to its end
        self.torn_end: int | None = None  # where a line without its end was last seen to stop
        self._packed = position.packed
        self._unfinished = b""  # what follows the last whole row
        self._reader = LineReader(None, fields, settings.max_row_bytes, position.cursor, entry.earliest)
        self._follow, self._ledger = settings.follow, ledger
        self._update()

    @property
    def offset(self) -> int:
        return self._reader.cursor.offset

    @property
    def month(self) -> int:
        return self._reader.cursor.month

    @property
    def finished(self) -> bool:
        """Whether every byte that was seen has been read."""
        return not (self.awake or self.short or self._unfinished)

    def hold(self, file: DiskFile, head: Head, length: int) -> None:
        """Take a file as a copy, or take note that a copy has changed."""
        if file not in self.copies:
            self.copies.append(file)
        self.length = max(self.length, length)
        self._extend_head(head)
        self._update()

    def release(self, file: DiskFile) -> None:
        self.copies.remove(file)
        file.rest()
        file.examined = None
        for copy in (file, *self.copies):
            copy.exhausted = None
        self._unfinished, self.damaged = b"", ""
        self._update()

    def write_off(self) -> None:
        """Accept the loss of what is missing."""
        self.length = self.entry.length = self.offset
        self._unfinished, self.damaged = b"", ""
        self._ledger.note(self.entry)
        self._update()

    def poll(self) -> None:
        """Look at the copies that are growing, without waiting for the next listing."""
        for file in self.copies:
            if file.growing and (not file.look_through_handle() or file.look != file.exhausted):
                self._update()

    def read(self, limit: int) -> RawRows | None:
        rows = None
        for file in list(self.copies):
            if file.look != file.exhausted and (rows := self._read_copy(file, limit)) is not None:
                break
        self._update()
        if self._unfinished and not self.awake and all(map(self._is_over, self.copies)):
            self._cut()
            return self.read(limit)
        return rows

    def _update(self) -> None:
        """These are asked for far more often than they change, and of thousands of tails."""
        for file in self.copies:
            if file.length <= self.offset if file.is_plain else file.look.size == self._packed:
                file.exhausted = file.look
        self.changed_at = time.monotonic()
        self.awake = any(file.look != file.exhausted for file in self.copies)  # a copy may have another row
        self.growing = any(file.growing for file in self.copies)
        self.position = FilePosition(tuple(self._reader.cursor), self.length, self._packed)
        if self.length == UNKNOWN:  # at least as much is unread as is packed
            self.unread = max([1, *(file.look.size - self.offset for file in self.copies)])
            missing = not self.copies
        else:
            self.unread = max(0, self.length - self.offset)
            missing = self.unread > len(self._unfinished)
        self.short = not self.awake and (missing or bool(self.damaged))  # no copy has what was seen

    def _read_copy(self, file: DiskFile, limit: int) -> RawRows | None:
        reader = self._reader
        start, position = reader.cursor, self.position
        cut = next((cut for cut in self.entry.cuts if cut > start.offset), None)
        try:
            batch = reader.read(file.read, limit, Path(file.path).name.encode(errors="replace").decode(), cut)
            if start.offset < HEAD_BYTES and reader.cursor != start:  # so near the top, a seal proves little
                self._confirm_head(file)
        except (Diverged, OSError) as error:
            reader.rewind(start)
            if isinstance(error, Diverged):
                self.forks.add(file.inode)
                self.release(file)
            elif not isinstance(error, FileNotFoundError):  # the next listing finds where it went
                raise
            return None
        if reader.cursor != start:
            self._unfinished = b""
            self.length = self.length if self.length == UNKNOWN else max(self.length, self.offset)
        if batch:
            batch = replace(batch, lasting_source=f"{self.entry.path}:")
            return RawRows(batch, start.row, position, self.offset - start.offset)
        if self.offset != cut:
            self._exhaust(file)
        return None

    def _confirm_head(self, file: DiskFile) -> None:
        head, _ = read_head(file)
        if not compatible(head, self.entry.head):
            raise Diverged
        self._extend_head(head)
        self._ledger.flush()

    def _extend_head(self, head: Head) -> None:
        if len(head) > len(self.entry.head):
            self.entry.head = head
            self._ledger.note(self.entry)

    def _exhaust(self, file: DiskFile) -> None:
        file.exhausted = file.look
        if not file.complete:
            self.damaged = file.path if file.damaged or not self._follow else ""
            return
        self._unfinished = max(self._unfinished, self._reader.leftover, key=len)
        if self._unfinished:
            self.torn_end = self.offset + len(self._unfinished)
        if not file.is_plain:
            self.damaged = ""
            self.length = max(self.length, self.offset + len(self._unfinished))
            self._packed = 0 if self._reader.leftover else file.look.size
        if file.compressed:
            file.rest()

    def _is_over(self, file: DiskFile) -> bool:
        renamed = Path(file.path).name != Path(self.entry.path).name
        return ends_a_row(file, self._unfinished, self._follow, renamed or not (file.named and file.matched))

    def _cut(self) -> None:
        """Take the last line as it is. Should it grow after all, a replay must still cut it here."""
        self.entry.cuts.append(self.offset + len(self._unfinished))
        self._ledger.note(self.entry)
        self._ledger.flush()
        self._unfinished = b""
        for file in self.copies:
            file.exhausted = None
