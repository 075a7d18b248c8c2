"""One partition: a file's content, read from whichever copy of it has the next row."""

import time
from pathlib import Path

from peerdrift.config.source import FileSource
from peerdrift.sources.decoding import Decoder
from peerdrift.sources.live.files.disk_file import DiskFile, Inode, Quiet
from peerdrift.sources.live.files.identity import HEAD_BYTES, Head, compatible, is_whole_object, read_head
from peerdrift.sources.live.files.ledger import UNKNOWN, Entry, Ledger, Mark
from peerdrift.sources.live.rows import Cursor, Diverged, RowReader, is_csv
from peerdrift.sources.source import Chunk


def ends_a_row(file: DiskFile, unfinished: bytes, follow: bool, rotated: bool) -> bool:
    """Whether the file's last line, which has no line end, is all that it will ever be."""
    if is_whole_object(unfinished):
        return not follow or file.look.quiet >= Quiet.PAUSED
    if not follow or file.gzipped:
        return file.look.quiet >= Quiet.PAUSED
    return rotated and file.look.quiet == Quiet.SETTLED


class Track:
    def __init__(self, entry: Entry, mark: Mark, settings: FileSource, decoder: Decoder, ledger: Ledger):
        self.entry = entry
        self.csv = is_csv(settings, entry.path)
        self.copies: list[DiskFile] = []
        self.forks: set[Inode] = set()  # files that begin like this one and go on otherwise
        self.awake = True  # until it is known that no copy has a further row
        self.asleep_since = time.monotonic()
        self.ended = False
        self.length = max(entry.length, mark.length)
        self.damaged = ""  # the path of a gzipped copy that cannot be read to its end
        self._packed = mark.packed
        self._unfinished = b""  # what follows the last whole row
        self._reader = RowReader(settings, decoder, self.csv, Cursor(*mark.cursor))
        self._follow, self._ledger = settings.follow, ledger

    @property
    def offset(self) -> int:
        return self._reader.cursor.offset

    @property
    def mark(self) -> Mark:
        return Mark(tuple(self._reader.cursor), self.length, self._packed)

    @property
    def unread(self) -> int:
        if self.length == UNKNOWN:  # at least as much as is packed
            return max([1, *(file.look.size - self.offset for file in self.copies)])
        return max(0, self.length - self.offset)

    @property
    def short(self) -> bool:
        """Whether, with every copy exhausted, there are bytes that were seen and never read."""
        if self.length == UNKNOWN:  # a gzipped file that is still being written lacks nothing
            return not self.copies or bool(self.damaged)
        return bool(self.damaged) or self.length > self.offset + len(self._unfinished)

    @property
    def unfinished(self) -> bool:
        return bool(self._unfinished)

    def hold(self, file: DiskFile, head: Head, length: int) -> None:
        """Take a file as a copy, or take note that a copy has changed."""
        if file not in self.copies:
            self.copies.append(file)
        if file.gzipped and file.look.size == self._packed:
            file.exhausted = file.look
        self.length = max(self.length, length)
        self._extend_head(head)
        self.awake = True

    def release(self, file: DiskFile) -> None:
        self.copies.remove(file)
        file.examined = file.exhausted = None
        file.rest()
        self._unfinished, self.damaged = b"", ""
        for other in self.copies:
            other.exhausted = other.exhausted if other.gzipped else None
        self.awake = True

    def write_off(self) -> None:
        """Accept the loss of what is missing."""
        self.length = self.entry.length = self.offset
        self.damaged = ""
        self._ledger.note(self.entry)

    def read(self, limit: int) -> Chunk | None:
        for file in self.copies:
            if file.growing and file.look_through_handle() and file.look != file.exhausted:
                self.awake = True
        if not self.awake:
            return None
        for file in list(self.copies):
            if file.look != file.exhausted and (chunk := self._read_copy(file, limit)) is not None:
                return chunk
        if any(file.look != file.exhausted for file in self.copies):
            return None
        if self._unfinished and all(map(self._is_over, self.copies)):
            self._cut()
            return self.read(limit)
        self.awake, self.asleep_since = False, time.monotonic()
        return None

    def _read_copy(self, file: DiskFile, limit: int) -> Chunk | None:
        reader = self._reader
        start = reader.cursor
        cut = next((cut for cut in self.entry.cuts if cut > start.offset), None)
        try:
            chunk = reader.read(file.read, limit, Path(file.path).name.encode(errors="replace").decode(), cut)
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
        if chunk is None and self.offset != cut:
            self._exhaust(file)
        return chunk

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
        if file.gzipped:
            self.length = max(self.length, self.offset + len(self._unfinished))
            self._packed = 0 if self._unfinished else file.look.size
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
