"""The tailed files, by the name of their partition and by how they begin."""

from collections import defaultdict

from peerdrift.config.fields import Fields
from peerdrift.config.source import FileSource
from peerdrift.sources.live.files.identity import Head, key_length, short_name
from peerdrift.sources.live.files.ledger import UNKNOWN, FilePosition, KnownFile, Ledger
from peerdrift.sources.live.files.listing import before_rotation
from peerdrift.sources.live.files.tailed_file import TailedFile
from peerdrift.sources.values.years import earliest_month

MOST_RETIRED = 10_000  # files that are known again if they come back, as after a lost mount


class Tails:
    def __init__(self, settings: FileSource, fields: Fields, ledger: Ledger) -> None:
        self.by_name: dict[str, TailedFile] = {}
        self._settings, self._fields, self._ledger = settings, fields, ledger
        self._by_key: defaultdict[Head, list[TailedFile]] = defaultdict(list)
        self._retired: dict[Head, tuple[KnownFile, FilePosition]] = {}
        self._names: set[str] = set()  # also of retired tails, for as long as the ledger has them
        self._newest: dict[str, str] = {}  # for each path, the tail that began there last

    def like(self, head: Head) -> list[TailedFile]:
        """Those with the same first row."""
        return [*self._by_key.get(head[:2], ()), *self._by_key.get(head[:1], ())]

    def has_successor(self, tail: TailedFile) -> bool:
        return self._newest[tail.entry.path] != tail.entry.name

    def add(self, entry: KnownFile, position: FilePosition) -> None:
        self._names.add(entry.name)
        self._newest[entry.path] = entry.name
        self._remember(entry, position) if position.retired else self._follow(entry, position)

    def begin(self, path: str, head: Head, length: int, written: int) -> TailedFile:
        name = f"{before_rotation(path)}#{short_name(head[: key_length(self._settings.is_csv(path))])}"
        while name in self._names:
            name = f"{name}-{len(self._names)}"
        year = self._fields.year
        reached = max((tail.month for tail in self.by_name.values()), default=0) if year else 0
        entry = KnownFile(name, path, head, length, earliest=earliest_month(year, written, reached))
        self._ledger.note(entry)
        self.add(entry, FilePosition())
        return self.by_name[name]

    def retire(self, tail: TailedFile) -> None:
        tail.entry.length = tail.offset  # a replay from an earlier position learns from it what it misses
        self._ledger.note(tail.entry)
        self._ledger.note_position(tail.entry, tail.position._replace(retired=True))
        self._remember(tail.entry, tail.position)
        del self.by_name[tail.entry.name]
        key = tail.entry.head[: key_length(tail.csv)]
        self._by_key[key].remove(tail)
        if not self._by_key[key]:
            del self._by_key[key]

    def resume(self, head: Head, length: int) -> TailedFile | None:
        """The retired tail that such a file is, if any. It may have grown meanwhile."""
        for size in range(len(head), 0, -1):
            if (known := self._retired.get(head[:size])) and (length == UNKNOWN or length >= known[0].length):
                self._ledger.note_position(*self._retired.pop(head[:size]))
                return self._follow(*known)
        return None

    def _follow(self, entry: KnownFile, position: FilePosition) -> TailedFile:
        tail = TailedFile(entry, position, self._settings, self._fields, self._ledger)
        self.by_name[entry.name] = tail
        self._by_key[entry.head[: key_length(tail.csv)]].append(tail)
        return tail

    def _remember(self, entry: KnownFile, position: FilePosition) -> None:
        if position.cursor:  # 0.2.0 did not keep it
            self._retired[entry.head] = entry, position._replace(retired=False)
        if len(self._retired) > MOST_RETIRED:
            del self._retired[next(iter(self._retired))]
