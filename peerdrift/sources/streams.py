"""A file's bytes, unpacked, and its lines of text."""

import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from bz2 import BZ2File
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, cast

from backports import zstd

from peerdrift.errors import UsageError
from peerdrift.sources.encoding import UndecidedEncoding
from peerdrift.sources.limits import LONGEST_LINE

BLOCK = 250_000  # characters read at a time: enough to show a file's layout
UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY" % level: BZ2File for level in range(1, 10)},
}
ZIP = b"PK\x03\x04"
DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zstd.ZstdError)


def _escape_bytes(error: UnicodeError) -> tuple[str, int]:
    """Like `surrogateescape`, which gives up on UTF-16."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


ESCAPE = "peerdrift.escape"
codecs.register_error(ESCAPE, _escape_bytes)


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise UsageError(f"{name} is damaged or cut short ({error}). Copy or export it again.") from None
    except UndecidedEncoding as doubt:
        readings = "".join(f"\n  {encoding}: {word}" for encoding, word in doubt.args[0].items())
        raise UsageError(
            f"{name} is not UTF-8, and its encoding cannot be told. Set --encoding to the one that reads "
            f"right, or to utf-8 if it is only damaged.{readings}"
        ) from None
    except UnicodeError as error:
        raise UsageError(f"{name} is not in the encoding given ({error}). Check --encoding.") from None
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror or error}. Check the file.") from None


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The content, and the file on disk, whose position tells how much has been read."""
    with explained(name), path.open("rb") as file:
        start = file.peek(8)
        unpack = next((opener for magic, opener in UNPACKERS.items() if start.startswith(magic)), nullcontext)
        with _only_member(zipfile.ZipFile(file), name) if start.startswith(ZIP) else unpack(file) as content:
            yield content, file


def _only_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    members = [  # macOS adds hidden files to every archive
        member for member in archive.namelist() if not member.endswith("/") and Path(member).name[:1] != "."
    ]
    if len(members) != 1:
        raise UsageError(f"{name} holds {len(members)} files, not one. Unzip it and name the files to read.")
    try:
        return archive.open(members[0])
    except RuntimeError:
        raise UsageError(f"{name} has a password or an unusual compression. Unzip it first.") from None


def as_text(content: IO[bytes], encoding: str) -> IO[str]:
    """Every line end becomes `\\n`, and bytes that are not text become what `tables.UNDECODED` finds."""
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(cast(io.BufferedReader, content), encoding, ESCAPE)


def line_blocks(text: IO[str], start: str = "") -> Iterator[list[str]]:
    """All lines, in blocks, the first of which may have been read as `start`. Overlong lines are cut."""
    while block := start or text.read(BLOCK):
        start = ""
        rest = "\n" if block.endswith("\n") else text.readline(LONGEST_LINE + 1)
        lines = (block.removesuffix("\n") + rest).removesuffix("\n").split("\n")
        while rest and not rest.endswith("\n"):
            rest = text.readline(BLOCK)
        yield lines
