"""Large states as files beside the snapshots, which then only name them.

The stream waits while Bytewax writes a snapshot. These files are written beforehand, on another thread.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from peerdrift.errors import UsageError
from peerdrift.state.codec import encode

LARGE = 256_000  # bytes; a smaller state costs less in a snapshot than in a file of its own
LONGEST_POINTER = 1000  # bytes
NAME = re.compile(rb'\["dict",\{"annex":"([0-9a-f/]+)"\}\]')  # as it stands in a pointer's bytes


def named_in(stored: bytes) -> str | None:
    """The file that a stored state points to, if it is a pointer.

    >>> named_in(encode({"annex": "0a/1b"})), named_in(encode({"other": 1}))
    ('0a/1b', None)
    """
    found = NAME.search(stored) if len(stored) <= LONGEST_POINTER else None
    return found[1].decode() if found else None


class Annex:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, owner: str, state: bytes, needed: Collection[bytes]) -> bytes:
        """What a snapshot should hold for `state`. The owner's other files go, unless `needed` names them."""
        if len(state) < LARGE:
            return state
        shelf = self.folder / xxh3_64_hexdigest(owner.encode())
        shelf.mkdir(parents=True, exist_ok=True)
        kept = {self.folder / name for name in map(named_in, needed) if name}
        for stale in set(shelf.iterdir()) - kept:
            stale.unlink()
        path = shelf / xxh3_128_hexdigest(state)
        if path not in kept:
            path.write_bytes(state)
            for written in (path, shelf, self.folder, self.folder.parent):
                _sync(written)
        return encode({"annex": f"{shelf.name}/{path.name}"})

    def get(self, stored: bytes) -> bytes:
        """The state for which `put` gave `stored`."""
        if not (name := named_in(stored)):
            return stored
        path = self.folder / name
        try:
            return path.read_bytes()
        except FileNotFoundError:
            raise UsageError(f"{path} is missing. Restore the state folder whole, or start anew.") from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
