"""A column of text, such as a batch's entities or one of its attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, count, pairwise
from typing import Any, Self

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from peerdrift.core.arrays import Bools, Ints, Strings


def factorise(strings: Sequence[str]) -> tuple[Strings, Ints]:
    """The distinct strings as they first come, and each string's place among them.

    >>> factorise(["b", "a", "b"])
    (array(['b', 'a'], dtype=object), array([0, 1, 0]))
    """
    seen: dict[str, int] = {}
    firsts = np.fromiter(map(seen.setdefault, strings, count()), np.int64, len(strings))
    places = np.cumsum(firsts == np.arange(len(firsts))) - 1
    return np.fromiter(seen, object, len(seen)), places[firsts]


def keys_of(names: Strings) -> Ints:
    """A 64-bit hash of each name, which is the same in every process."""
    digests = map(xxh3_64_intdigest, map(str.encode, names.tolist()))
    return np.fromiter(digests, np.uint64, len(names)).view(np.int64)


@dataclass(slots=True)
class Texts:
    """A column whose cells each hold any number of distinct strings. An empty cell is a missing value.

    This is Arrow's layout for a list of dictionary-coded strings. It is held in numpy arrays, which detectors
    slice and read several times faster. Work on strings is slow, so use `keys`, or else work on `names` and
    index by `codes`.

    >>> Texts.from_cells([["a", "b"], [], ["c"]])[np.array([2, 0])].cells()
    [['c'], ['a', 'b']]
    """

    offsets: Ints  # cell i is names[codes[offsets[i]:offsets[i + 1]]]
    names: Strings  # no more than there are codes; one may be listed twice, or be in no cell
    codes: Ints
    known_keys: Ints | None = None  # the `keys`, once they are worked out

    @classmethod
    def from_values(cls, offsets: Ints, values: Strings) -> Self:
        return cls(offsets, values, np.arange(len(values)))

    @classmethod
    def from_codes(cls, lengths: Ints, names: Strings, codes: Ints, keys: Ints | None = None) -> Self:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(offsets, names, codes.astype(np.int64, copy=False), keys)._compact()

    @classmethod
    def from_cells(cls, cells: Sequence[Sequence[str]]) -> Self:
        lengths = np.fromiter(map(len, cells), np.int64, len(cells))
        return cls.from_codes(lengths, *factorise(list(chain.from_iterable(cells))))

    @classmethod
    def blank(cls, rows: int) -> Self:
        return cls.from_values(np.zeros(rows + 1, np.int64), np.empty(0, object))

    @classmethod
    def repeated(cls, text: str, rows: int) -> Self:
        return cls(np.arange(rows + 1), np.array([text], object), np.zeros(rows, np.int64))._compact()

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        starts = accumulate((len(part.names) for part in parts), initial=0)
        codes = np.concatenate([part.codes + start for part, start in zip(parts, starts, strict=False)])
        names = np.concatenate([part.names for part in parts])
        keys, are_few = None, 2 * len(names) < len(codes)  # if names seldom repeat, looking is wasted
        if any(part.known_keys is not None for part in parts):
            keys = np.concatenate([part.keys for part in parts])
            # Small pieces of many partitions each list nearly all the names.
            if are_few or 2 * np.count_nonzero(keys == keys[:1]) > max(len(parts), 4):
                keys, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
                names, codes = names[firsts], places[codes]
        elif are_few:
            names, places = factorise(names.tolist())
            codes = places[codes]
        return cls.from_codes(np.concatenate([part.lengths for part in parts]), names, codes, keys)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        starts = self.offsets[:-1][rows]
        if not len(self.codes):
            return self.blank(len(starts))
        if isinstance(rows, slice) and rows.step is None and len(starts):
            offsets = self.offsets[rows.indices(len(self))[0] :][: len(starts) + 1]
            return self._with(offsets - offsets[0], self.codes[offsets[0] : offsets[-1]])
        lengths = self.offsets[1:][rows] - starts
        if len(self.codes) == len(self) and (lengths == 1).all():
            return self._with(np.arange(len(starts) + 1), self.codes[starts])
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return self.from_codes(
            lengths, self.names, self.codes[shifts + np.arange(len(shifts))], self.known_keys
        )

    def only(self, kept: Bools) -> Self:
        """The same cells with only those of `codes` that are `kept`."""
        return self._with(np.append(0, kept.cumsum())[self.offsets], self.codes[kept])

    def _with(self, offsets: Ints, codes: Ints) -> Self:
        return type(self)(offsets, self.names, codes, self.known_keys)._compact()

    def _compact(self) -> Self:
        if len(self.names) <= len(self.codes):
            return self
        keys = None if self.known_keys is None else self.known_keys[self.codes]
        return type(self)(self.offsets, self.values, np.arange(len(self.codes)), keys)

    def __reduce__(self) -> tuple[Any, ...]:
        """Batches are pickled between processes. JSON is faster for strings, and narrow integers smaller."""
        lengths, codes = (a.astype(np.min_scalar_type(a.max(initial=0))) for a in (self.lengths, self.codes))
        return self._unpickled, (lengths, orjson.dumps(self.names.tolist()), codes, self.known_keys)

    @classmethod
    def _unpickled(cls, lengths: Ints, names: bytes, codes: Ints, keys: Ints | None) -> Self:
        listed = orjson.loads(names)
        return cls.from_codes(lengths, np.fromiter(listed, object, len(listed)), codes, keys)

    @property
    def keys(self) -> Ints:
        """`keys_of` the names. Slices, joins and pickles keep them, so they are worked out once."""
        if self.known_keys is None:
            self.known_keys = keys_of(self.names)
        return self.known_keys

    @property
    def values(self) -> Strings:
        """The strings of all cells, one after another."""
        return self.names[self.codes]

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Ints:
        """The cell that each of `codes` is in."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def cell(self, row: int) -> list[str]:
        return list(self.names[self.codes[self.offsets[row] : self.offsets[row + 1]]])

    def cells(self) -> list[list[str]]:
        values = self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.offsets.tolist())]

    def firsts(self) -> Strings:
        """Each cell's first string, or "" where it is empty."""
        filled = self.lengths > 0
        if filled.all():
            return self.names[self.codes[self.offsets[:-1]]]
        firsts = np.full(len(self), "", object)
        firsts[filled] = self.names[self.codes[self.offsets[:-1][filled]]]
        return firsts
