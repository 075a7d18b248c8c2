"""Which files are one and the same. Only content can tell: names rotate, and inodes are copied and reused."""

import io
import re

import orjson
from xxhash import xxh32_intdigest, xxh64_intdigest

from peerdrift.sources.live.files.disk_file import DiskFile

HEAD_LINES = 16  # more than any banner that a program writes at the top of each of its logs
LONGEST_PIECE = 4096  # a longer line counts as several, so that a head takes one small read
HEAD_BYTES = HEAD_LINES * LONGEST_PIECE
CR_ENDED = re.compile(rb"[^\r\n]*\r+[^\r\n]")

Head = tuple[int, ...]  # a digest of each of the first lines


def key_length(csv: bool) -> int:
    """How much of a head reaches into the first row. A file with less has no identity yet."""
    return 2 if csv else 1


def read_head(file: DiskFile) -> tuple[Head, bytes]:
    """The head, and the unfinished line that follows it if it is not full."""
    start = file.top(HEAD_BYTES)
    # Only where lines end with CR alone: elsewhere a CR is part of identities that are already stored.
    top = io.BytesIO(start.replace(b"\r", b"\n") if CR_ENDED.match(start) else start)
    head: Head = ()
    while len(head) < HEAD_LINES:
        piece = top.readline(LONGEST_PIECE)
        if len(piece) < LONGEST_PIECE and not piece.endswith(b"\n"):
            return head, piece
        if piece.strip():
            head += (digest(piece),)
    return head, b""


def digest(line: bytes) -> int:
    return xxh64_intdigest(line.rstrip())


def short_name(key: Head) -> str:
    return f"{xxh32_intdigest(repr(key).encode()):08x}"


def compatible(one: Head, other: Head) -> bool:
    """Whether one may be the other at an earlier time."""
    return one[: len(other)] == other[: len(one)]


def agree(one: DiskFile, other: DiskFile) -> bool:
    """Whether the shorter of two files with one head also ends as the longer goes on."""
    if not (one.is_plain and other.is_plain):
        ours, theirs = one.top(HEAD_BYTES), other.top(HEAD_BYTES)
    else:
        start = max(0, min(one.length, other.length) - HEAD_BYTES)
        ours, theirs = one.read(start, HEAD_BYTES), other.read(start, HEAD_BYTES)
    return ours.startswith(theirs) or theirs.startswith(ours)


def is_whole_object(line: bytes) -> bool:
    try:
        return isinstance(orjson.loads(line.lstrip(b"\0")), dict)
    except orjson.JSONDecodeError:
        return False
