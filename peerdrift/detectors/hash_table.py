"""A hash table in arrays. Entities and values are known by 64-bit keys, so their texts take no memory."""

from typing import Any

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.detectors.kernels import Array, inlined, row_kernel

Index = tuple[Array, Ints, Ints]  # a table's hash index, keys and size, for `find` and `add` in compiled code

SPARE = 32  # rows, so that the tables of a small window never have to grow


def row_type(**names: str) -> np.dtype[Any]:
    """The type of a row, given the names of its columns for each of numpy's types."""
    return np.dtype([(name, kind) for kind, each in names.items() for name in each.split()], align=True)


@inlined
def pair(first: Any, second: Any) -> Any:
    """One key for two. Outside a kernel the first must be an array, since only those overflow silently."""
    mixed = first * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D + second


class HashTable:
    """Rows in the order in which their keys came. Row 0 stays blank, and stands for every unknown key.

    >>> table = HashTable(row_type(i8="key count"), hours=("f4", 24))
    >>> table.add(np.array([70, 50, 70]))
    array([1, 2, 1])
    >>> table.rows["count"][2] = 9
    >>> table.get(np.array([50, 60]))["count"], table["hours"].shape
    (array([9, 0]), (3, 24))
    """

    def __init__(self, row: np.dtype[Any], state: State | None = None, **more: Any) -> None:
        """A row has a `key`. Each of `more` is the type of a further array, with a line for each row."""
        size = len(state["rows"]["key"]) if state else 1
        self._size = np.array([size])
        self._arrays = {name: np.zeros(size + SPARE, kind) for name, kind in ({"rows": row} | more).items()}
        for name, stored in (state or {}).items():
            for part, column in stored.items() if isinstance(stored, dict) else [(..., stored)]:
                self[name][part] = column
        self._build_index()

    def __len__(self) -> int:
        return int(self._size[0]) - 1

    def __getitem__(self, name: str) -> Array:
        """A view, which the next `add` may leave behind."""
        return self._arrays[name][: self._size[0]]

    @property
    def rows(self) -> Array:
        return self["rows"]

    def opened(self, room: int = 0) -> tuple[Index, Array]:
        """For a kernel that adds at most so many rows. Room that stays unused takes no memory."""
        size = len(self) + 1
        if size + room > len(self._arrays["rows"]):
            for name, old in self._arrays.items():
                self._arrays[name] = np.zeros(((size + room) * 3 // 2, *old.shape[1:]), old.dtype)
                as_bytes = object if old.dtype == object else np.uint8  # which are copied far faster
                self[name].view(as_bytes)[:] = old[:size].view(as_bytes)
            self._build_index()
        return self._index, self._arrays["rows"]

    def find(self, keys: Ints) -> Ints:
        places: Ints = _look_up(self._index, np.ascontiguousarray(keys), np.empty(len(keys), np.int64), False)
        return places

    def get(self, keys: Ints) -> Array:
        return self.rows.take(self.find(keys))

    def add(self, keys: Ints) -> Ints:
        """The row of each key. One that is new gets a blank row."""
        places = self.find(keys)
        if len(new := np.flatnonzero(places == 0)):
            places[new] = _look_up(self.opened(len(new))[0], keys[new], np.empty_like(new), True)
        return places

    def keep(self, is_kept: Bools) -> None:
        """`is_kept` leaves out the blank row."""
        if not is_kept.all():
            kept = np.flatnonzero(np.append(True, is_kept))
            for name, old in self._arrays.items():
                self._arrays[name] = old.take(np.append(kept, 0), axis=0)
            self._size[0] = len(kept)
            self._build_index()

    def clear(self, name: str) -> None:
        self._arrays[name] = np.zeros(self._arrays[name].shape, self._arrays[name].dtype)

    def state(self) -> State:
        def copied(array: Array) -> Any:
            names = array.dtype.names
            return {name: array[name].copy() for name in names} if names else array.copy()

        return {name: copied(self[name]) for name in self._arrays}

    def _build_index(self) -> None:
        keys, size = self._arrays["rows"]["key"], len(self) + 1
        self._index: Index = np.zeros(1 << (5 * len(keys) // 4).bit_length(), np.int32), keys, self._size
        self._size[0] = 1
        if size > 1:
            _look_up(self._index, keys[1:size].copy(), np.empty(size - 1, np.int64), True)


@inlined
def _probe(places: Array, keys: Ints, key: int) -> int:
    """Linear probing, up to the key or an empty place."""
    at = (key * 0x2545F4914F6CDD1D >> 32) & (len(places) - 1)
    while places[at] and keys[places[at]] != key:
        at = (at + 1) & (len(places) - 1)
    return at


@inlined
def find(index: Index, key: int) -> Any:
    places, keys, _ = index
    return places[_probe(places, keys, key)]


@inlined
def add(index: Index, key: int) -> Any:
    places, keys, size = index
    at = _probe(places, keys, key)
    if not places[at]:
        places[at], keys[size[0]] = size[0], key
        size[0] += 1
    return places[at]


@row_kernel
def _look_up(index: Index, keys: Ints, places: Ints, is_adding: bool) -> Ints:
    for at in range(len(keys)):
        places[at] = add(index, keys[at]) if is_adding else find(index, keys[at])
    return places
