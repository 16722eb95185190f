"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
# In float32 or float64, as the caller chooses.
Reals = NDArray[np.floating[Any]]
