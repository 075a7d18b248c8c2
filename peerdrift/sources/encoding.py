"""Which encoding a file is in."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

ENCODINGS = [
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "big5", "euc_jp", "gb18030", "koi8-r"),
    *(f"cp{page}" for page in (*range(1250, 1258), 866, 874, 932, 949)),
]
SEARCHED_BLOCKS, ENOUGH_LINES = 1000, 1000  # for lines that are not ASCII; 250 MB take about a second
WORD = re.compile(rb"[0-9@-\xff]+")  # these bytes can be the second of a character
BEYOND_ASCII = bytes(range(128, 256))


def detect_encoding(blocks: Iterator[bytes]) -> str:
    """chardet is made for prose, so it is shown the words that tell, and not the stamps and numbers."""
    start = next(blocks, b"")
    sample = re.sub(rb"\0{4,}", b"", start)[:1000]
    if 8 * sample.count(0) <= len(sample):  # in UTF-16, every digit and separator has a zero byte
        lines = list(
            islice(_lines_beyond_ascii(chain([start], islice(blocks, SEARCHED_BLOCKS))), ENOUGH_LINES)
        )
        others = [line for line in lines if line.decode(errors="ignore").encode() != line]
        if 2 * len(others) <= len(lines):  # one torn character would make chardet garble all the rest
            return "utf-8"
        sample = b" ".join(
            dict.fromkeys(word for word in WORD.findall(b" ".join(others)) if not word.isascii())
        )
    import chardet

    return codecs.lookup(chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8").name


def is_wide(encoding: str) -> bool:
    """Whether its line ends are other bytes than those of ASCII."""
    return not "a\n".encode(encoding or "utf-8").endswith(b"a\n")


def _lines_beyond_ascii(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in chain(blocks, [b"\n"]):
        whole = block.rstrip(BEYOND_ASCII) or block  # no character is cut in two
        if rest or not whole.isascii():
            yield from (line for line in (rest + whole).splitlines() if not line.isascii())
        rest = block[len(whole) :]
