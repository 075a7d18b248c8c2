"""Short names for the types of arrays and of stored states."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Strings = NDArray[np.object_]

# What a stateful part hands over to be stored: nested dicts (with text keys) and lists of JSON scalars,
# bytes, numpy arrays of numbers or strings, and scipy CSR arrays.
State = dict[str, Any]
