"""Which file on disk is a copy of which track."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from peerdrift.config.source import FileSource
from peerdrift.errors import UsageError
from peerdrift.sources.decoding import Decoder
from peerdrift.sources.live.files import identity
from peerdrift.sources.live.files.disk_file import DiskFile, Handles, Inode, Quiet, inode_of
from peerdrift.sources.live.files.identity import Head, key_length
from peerdrift.sources.live.files.ledger import UNKNOWN, Entry, Ledger, Mark
from peerdrift.sources.live.files.listing import Listing, Sighting, before_rotation
from peerdrift.sources.live.files.track import Track, ends_a_row
from peerdrift.sources.live.rows import is_csv

log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, settings: FileSource, decoder: Decoder, listing: Listing, ledger: Ledger) -> None:
        self.tracks: dict[str, Track] = {}
        self._settings, self._decoder, self._listing, self._ledger = settings, decoder, listing, ledger
        self._by_key: defaultdict[Head, list[Track]] = defaultdict(list)
        self._names: set[str] = set()  # also of retired tracks: a name is never given twice
        self._newest: dict[str, str] = {}  # for each path, the track that began there last
        self._files: dict[Inode, DiskFile] = {}
        self._owners: dict[Inode, Track] = {}
        self._unreadable: set[Inode] = set()
        self._handles = Handles()
        self._passed_over: set[Head] = set()
        self._started = False

    @property
    def has_files(self) -> bool:
        return any(file.wanted or self._owner(file) for file in self._files.values())

    def has_successor(self, track: Track) -> bool:
        return self._newest[track.entry.path] != track.entry.name

    def add(self, entry: Entry, mark: Mark) -> None:
        self._names.add(entry.name)
        self._newest[entry.path] = entry.name
        if not mark.retired:
            track = self.tracks[entry.name] = Track(entry, mark, self._settings, self._decoder, self._ledger)
            self._by_key[entry.head[: key_length(track.csv)]].append(track)

    def remove(self, track: Track) -> None:
        del self.tracks[track.entry.name]
        key = track.entry.head[: key_length(track.csv)]
        self._by_key[key].remove(track)
        if not self._by_key[key]:
            del self._by_key[key]

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def look_around(self) -> list[Track]:
        """List the files. The result is the tracks that have just lost sight of a copy."""
        listed = self._see(self._listing.matches(), wanted=True)
        bereft = []
        for inode in self._files.keys() - listed:
            file, track = self._files[inode], self._owner(self._files[inode])
            was_named, file.named, file.matched = file.named, file.look_by_path(), False
            if file.named and (track or file.wanted):
                continue
            if track and was_named:
                bereft.append(track)
            done = file.look.quiet == Quiet.SETTLED and file.exhausted == file.look
            if not (track and not done and file.look_through_handle()):
                self._forget(file)
        return bereft

    def identify(self, bereft: list[Track]) -> None:
        """Place each new or changed file, and look nearby for the copies that tracks have lost."""
        bereft = bereft + self._examine_changed()
        if bereft:
            self.search(bereft)
        if self._ledger.passed_over is None and self._ledger.writable:
            self._ledger.note_start(self._passed_over)
        self._ledger.flush()
        self._started = True

    def search(self, tracks: list[Track]) -> None:
        self._see(self._listing.near(track.entry.path for track in tracks), wanted=False)
        self._examine_changed()
        self._ledger.flush()

    def _see(self, sightings: Iterable[Sighting], wanted: bool) -> set[Inode]:
        seen = set()
        for path, status, matched in sightings:
            if (file := self._files.get(inode := inode_of(status))) is None:
                file = self._files[inode] = DiskFile(path, status, self._handles)
            elif (inode in seen and not matched) or (file.named and not wanted):  # a link
                continue
            file.see(status)
            file.path, file.named, file.matched, file.wanted = path, True, matched, file.wanted or wanted
            seen.add(inode)
        return seen

    def _owner(self, file: DiskFile) -> Track | None:
        track = self._owners.get(file.inode)
        return track if track and file in track.copies else None

    def _forget(self, file: DiskFile) -> None:
        if track := self._owner(file):
            track.release(file)
        if track := self._owners.pop(file.inode, None):
            track.forks.discard(file.inode)
        del self._files[file.inode]
        file.close()

    def _examine_changed(self) -> list[Track]:
        changed = [file for file in self._files.values() if file.examined != file.look]
        bereft = []
        # Copies first, so that a truncated file is no longer taken for the original of a new one.
        for file in sorted(changed, key=lambda file: (not self._owner(file), not file.matched, file.path)):
            former = self._owners.get(file.inode)
            try:
                self._examine(file)
            except FileNotFoundError:
                continue
            except OSError as error:
                self._complain(file, error)
                continue
            if former and former is not self._owner(file):
                bereft.append(former)
        return bereft

    def _examine(self, file: DiskFile) -> None:
        head, unfinished = identity.read_head(file)
        owner = self._owner(file)
        csv = owner.csv if owner else is_csv(self._settings, file.path)
        length = UNKNOWN if file.gzipped else max(0, file.surviving_length() - len(unfinished))
        # A last line without its end counts only if it cannot change, or if the file has no other row.
        if unfinished.strip() and (len(head) < key_length(csv) or identity.is_whole_object(unfinished)):
            over = ends_a_row(file, unfinished, self._settings.follow, not file.matched)
            head += (identity.digest(unfinished),) if over or (owner and len(head) < key_length(csv)) else ()
        candidates = [*self._by_key.get(head[:2], ()), *self._by_key.get(head[:1], ())]
        candidates.sort(key=lambda track: (track is not owner, -len(track.entry.head), bool(track.copies)))
        track = next((track for track in candidates if self._fits(file, head, track)), None)
        if owner and owner is not track:
            owner.release(file)
        if (former := self._owners.pop(file.inode, None)) and not (head and former in candidates):
            former.forks.discard(file.inode)
        if track is None and file.wanted and len(head) >= key_length(csv):
            track = self._begin(file, head, length)
        if track:
            track.hold(file, head, length)
            self._owners[file.inode] = track
        else:
            file.close()
        file.examined = file.look

    def _fits(self, file: DiskFile, head: Head, track: Track) -> bool:
        if file.inode in track.forks or not identity.compatible(head, track.entry.head):
            return False
        is_stranger = not (file.wanted or file in track.copies)  # a superset of the log begins alike too
        if is_stranger and not track.short and any(copy.wanted and copy.named for copy in track.copies):
            return False
        if len(head) == identity.HEAD_LINES and track.copies and (original := track.copies[0]) is not file:
            with suppress(OSError):
                if not identity.agree(original, file):  # unless the original was truncated this moment
                    return identity.read_head(original)[0] != track.entry.head
        return True

    def _begin(self, file: DiskFile, head: Head, length: int) -> Track | None:
        passed_over = self._ledger.passed_over
        if not file.matched and passed_over is None and self._ledger.writable:
            self._passed_over.add(head)
        if not file.matched and head in (passed_over or self._passed_over):
            return None
        path = self._listing.relative(file.path)
        key = head[: key_length(is_csv(self._settings, path))]
        name = f"{before_rotation(path)}#{identity.short_name(key)}"
        if name in self._names:
            name = f"{name}-{len(self._names)}"
        entry = Entry(name, path, head, length)
        self._ledger.note(entry)
        self.add(entry, Mark())
        return self.tracks[name]

    def _complain(self, file: DiskFile, error: OSError) -> None:
        problem = f"Cannot read {file.path}: {error.strerror}."
        if file.matched and not self._started:
            raise UsageError(f"{problem} Give access to it, or leave it out of source.path.")
        if not file.wanted:
            file.examined = file.look
        elif file.inode not in self._unreadable:
            self._unreadable.add(file.inode)
            log.warning("%s It will be read as soon as that changes.", problem)
