"""Lines of text that stay bytes until one is asked for, so that Arrow can parse them where they lie."""

import codecs
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from peerdrift.core.arrays import Ints


class Lines(Sequence[str]):
    r"""UTF-8 in which every line ends with a line feed.

    >>> lines = Lines.of(["ts,user", "1,zoë", '2,"a'])
    >>> lines[1:].data, lines[1], with_odd_quotes(lines)
    (b'1,zo\xc3\xab\n2,"a\n', '1,zoë', [2])
    """

    def __init__(self, data: bytes, bounds: Ints) -> None:
        self.data, self.bounds = data, bounds

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Lines":
        """It raises UnicodeError if they hold undecoded bytes. A text with line feeds makes several lines."""
        if isinstance(texts, Lines):
            return texts
        data = "\n".join([*texts, ""]).encode()
        return cls(data, line_bounds(data))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        return self._part(*index.indices(len(self))[:2]) if isinstance(index, slice) else self._texts[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __contains__(self, text: Any) -> bool:
        return text.encode(errors="surrogateescape") in self.data and text in self._texts

    def bytes_at(self, place: int) -> NDArray[np.uint8]:
        """Each line's byte at this place, which counts from its end if it is negative."""
        places = (self.bounds[1:] - 1 if place < 0 else self.bounds[:-1]) + place
        return np.frombuffer(self.data, np.uint8).take(np.clip(places, self.bounds[:-1], self.bounds[1:] - 1))

    def _part(self, start: int, stop: int) -> Self:
        bounds = self.bounds[start : max(start, stop) + 1]
        return type(self)(self.data[bounds[0] : bounds[-1]], bounds - bounds[0])

    @cached_property
    def _texts(self) -> list[str]:
        return self.data.decode(errors="surrogateescape").split("\n")[:-1]


def line_bounds(block: bytes, final: bool = False) -> Ints:
    """Where each whole line starts, and the last ends. In a `final` block, that one needs no line end."""
    data = np.frombuffer(block, np.uint8)
    ends = data == ord("\n")
    if b"\r" in block:
        ends |= (data == ord("\r")) & ~np.append(ends[1:], False)
    ends[-1:] |= final
    return np.append(0, np.flatnonzero(ends) + 1)


def as_texts(block: bytes, bounds: Ints, encoding: str) -> Sequence[str]:
    """Without their line ends, and without the zeros and byte order marks that rotating and joining leave."""
    data, encoding = block[: bounds[-1]], codecs.lookup(encoding or "utf-8").name
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        bounds = line_bounds(data, final=True)
    has_strays = b"\0" in data or not (data.isascii() or codecs.BOM_UTF8 not in data)
    if encoding == "utf-8" and data.endswith(b"\n") and not has_strays:
        return Lines(data, bounds)
    texts = data.decode(encoding, "surrogateescape").split("\n")[: len(bounds) - 1]
    return [line.lstrip("\0\ufeff") for line in texts]


def with_odd_quotes(lines: Sequence[str]) -> list[int]:
    if not isinstance(lines, Lines):
        return [index for index, line in enumerate(lines) if line.count('"') % 2]
    quotes = np.flatnonzero(np.frombuffer(lines.data, np.uint8) == ord('"'))
    return list(np.flatnonzero(np.diff(quotes.searchsorted(lines.bounds)) % 2).tolist())
