"""Which encoding a file is in, if that can be told."""

import codecs
import re
from typing import IO

import chardet

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
LEGACY = [f"cp{page}" for page in (*range(1250, 1258), 866, 874, 932, 949)]
LEGACY += ["big5", "euc_jp", "gb18030", "koi8-r"]
WESTERN = "cp1252"
# chardet answers the first when nothing fits, and the second for Russian capitals in cp1251.
DOUBTED = (WESTERN, "koi8-r")

MARKED_BYTES = 1000  # show a byte order mark, or the zeros of UTF-16
BLOCK_BYTES, SEARCHED_BLOCKS = 250_000, 1000  # for text that is not ASCII; 250 MB take about a second
ENOUGH_LINES = 1000  # that are not ASCII
STRAY_LINES = 5  # so few may be damage, and are rejected alone
# chardet is made for prose. On a few names it is often wrong, but then less sure than this.
LEAST_CONFIDENCE, CLEAR_LEAD = 0.05, 2
WORD = re.compile(rb"[0-9@-\xff]+")  # these bytes can be the second of a character
NOT_WESTERN = re.compile(r"[^\0-\x7f]{3}|[\u0192\u201a\u2020\u2021\u02c6\u2039\ufffd]|[a-z][³¹¿£][a-z]")
ODD_WORDS = 0.25  # this share of Western words may look otherwise
SHOWN_CHARACTERS = 20


class UndecidedEncoding(Exception):
    """Its argument is a word of the file, as each of the possible encodings reads it."""


def detect_encoding(content: IO[bytes]) -> str:
    start = content.read(BLOCK_BYTES)
    marked = next(iter(_ranked(start[:MARKED_BYTES])), "")
    if marked.startswith(("utf-16", "utf-8-sig")):
        return marked
    lines = _lines_beyond_ascii(start, content)
    legacy = [line for line in lines if line.decode(errors="ignore").encode() != line]
    if 2 * len(legacy) <= len(lines):
        return "utf-8"
    words = list(dict.fromkeys(word for line in legacy for word in WORD.findall(line) if not word.isascii()))
    if clear := _clear_winner(b" ".join(words)):
        return clear
    odd = [word for word in words if NOT_WESTERN.search(word.decode(WESTERN, "replace"))]
    if len(odd) <= ODD_WORDS * len(words):
        return WESTERN
    if len(legacy) <= STRAY_LINES and not start.startswith(legacy[0]):
        return "utf-8"
    raise UndecidedEncoding({name: text for name in LEGACY if (text := _reading(odd[0], name))})


def _lines_beyond_ascii(block: bytes, content: IO[bytes]) -> list[bytes]:
    lines: list[bytes] = []
    for _ in range(SEARCHED_BLOCKS):
        block += content.readline(BLOCK_BYTES)
        if not block.isascii():
            lines += [line for line in block.splitlines() if not line.isascii()]
        if len(lines) >= ENOUGH_LINES or not (block := content.read(BLOCK_BYTES)):
            break
    return lines[:ENOUGH_LINES]


def _ranked(data: bytes) -> dict[str, float]:
    """Those that can read the data, with chardet's confidence, the likeliest first."""
    guesses = chardet.detect_all(data, ignore_threshold=True, include_encodings=UNICODE + LEGACY)
    return {codecs.lookup(name).name: guess["confidence"] for guess in guesses if (name := guess["encoding"])}


def _clear_winner(data: bytes) -> str:
    readings: dict[str, tuple[str, float]] = {}  # encodings that give the same text are no rivals
    for name, confidence in _ranked(data).items():
        readings.setdefault(data.decode(name, "replace"), (name, confidence))
    (leader, best), (_, second), *_ = [*readings.values(), ("", 0), ("", 0)]
    return leader if leader not in DOUBTED and best >= max(LEAST_CONFIDENCE, CLEAR_LEAD * second) else ""


def _reading(word: bytes, encoding: str) -> str:
    try:
        return word.decode(encoding)[:SHOWN_CHARACTERS]
    except UnicodeError:
        return ""
