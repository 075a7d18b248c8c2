"""Format 2 kept a large state as a file beside the snapshots. It is read from there until it is replaced."""

from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from peerdrift.state.codec import DamagedState, decode

LONGEST_POINTER = 1000  # bytes


def blob_name(stored: bytes) -> str | None:
    """The file that a stored state points to, if it is a pointer."""
    return decode(stored).get("annex") if len(stored) <= LONGEST_POINTER else None


@dataclass(frozen=True)
class BlobStore:
    folder: Path

    def get(self, stored: bytes) -> bytes:
        return self._read(name) if (name := blob_name(stored)) else stored

    def _read(self, name: str) -> bytes:
        path = self.folder / name
        try:
            state = path.read_bytes()
        except FileNotFoundError:
            raise DamagedState("it is missing", path) from None
        if xxh3_128_hexdigest(state) != path.name:
            raise DamagedState("it does not match its checksum", path)
        return state
