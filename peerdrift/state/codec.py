"""States as versioned bytes with a checksum: safetensors for arrays, JSON for the rest, and no pickle."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from numpy.typing import NDArray
from xxhash import xxh3_64

from peerdrift.core.arrays import State
from peerdrift.errors import UsageError, refuse_newer
from peerdrift.state.migrations import snapshots

VERSION = max(snapshots.STEPS)
OUTLINE = "outline"  # the tensor that holds the JSON, in which each array is a reference
CHECKSUM = "checksum"  # the tensor that holds a hash of all others
FIRST_WITH_CHECKSUM = 3

Tensors = dict[str, NDArray[Any]]


class DamagedState(UsageError):
    """Stored bytes are not as they were written."""

    def __init__(self, reason: str, path: Path | None = None) -> None:
        super().__init__(reason, path)
        self.reason, self.path = reason, path

    def __str__(self) -> str:
        return f"{self.path or 'a stored state'} is damaged: {self.reason}."


def encode(state: State) -> bytes:
    """Equal states give equal bytes. Tuples come back as lists.

    >>> decode(encode({"counts": np.arange(3), "names": ("a", None)}))
    {'counts': array([0, 1, 2]), 'names': ['a', None]}
    """
    tensors: Tensors = {}
    outline = orjson.dumps({"version": VERSION, "state": _outline(state, tensors)})
    tensors[OUTLINE] = np.frombuffer(outline, np.uint8)
    return safetensors.numpy.save({**tensors, CHECKSUM: np.frombuffer(_checksum(tensors), np.uint8)})


def decode(blob: bytes) -> State:
    outline, tensors = verify(blob)
    return snapshots.upgrade(_rebuild(outline["state"], tensors), outline["version"])


def verify(blob: bytes) -> tuple[State, Tensors]:
    """The outline and the tensors, if they are sound and of a known version."""
    try:
        tensors = safetensors.numpy.load(blob)
        outline = orjson.loads(tensors[OUTLINE].tobytes())
        version = int(outline["version"])
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError):
        raise DamagedState("its content cannot be decoded") from None
    checksum = tensors.pop(CHECKSUM, np.empty(0)).tobytes()
    refuse_newer("the stored state", version, VERSION)
    if (checksum or version >= FIRST_WITH_CHECKSUM) and checksum != _checksum(tensors):
        raise DamagedState("its content does not match its checksum")
    return outline, tensors


def _checksum(tensors: Tensors) -> bytes:
    digest = xxh3_64()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype.str}{tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.digest()


def _outline(value: Any, tensors: Tensors) -> Any:
    """A scalar stands for itself, and anything else becomes `[kind, content]`."""
    match value:
        case dict():
            return ["dict", {key: _outline(item, tensors) for key, item in value.items()}]
        case list() | tuple():
            return ["list", [_outline(item, tensors) for item in value]]
        case np.ndarray() if value.dtype == object:
            return ["strings", value.tolist()]
        case np.ndarray():
            name = str(len(tensors))
            tensors[name] = np.asarray(value, order="C")
            return ["array", name]
        case bytes():
            return ["bytes", _outline(np.frombuffer(value, np.uint8), tensors)]
        case _ if hasattr(value, "indptr"):
            return ["csr", _outline([value.data, value.indices, value.indptr, value.shape], tensors)]
        case np.generic():
            return _outline(value.item(), tensors)
        case float() if not np.isfinite(value):
            return ["float", str(value)]
    return value


def _rebuild(outline: Any, tensors: Tensors) -> Any:
    match outline:
        case ["dict", items]:
            return {key: _rebuild(item, tensors) for key, item in items.items()}
        case ["list", items]:
            return [_rebuild(item, tensors) for item in items]
        case ["strings", strings]:
            return np.array(strings, object)
        case ["array", name]:
            return tensors[name]
        case ["bytes", array]:
            return _rebuild(array, tensors).tobytes()
        case ["csr", parts]:
            from scipy.sparse import csr_array  # here, so that the supervisor need not import SciPy

            *arrays, shape = _rebuild(parts, tensors)
            return csr_array(tuple(arrays), tuple(shape))
        case ["float", text]:
            return float(text)
    return outline
