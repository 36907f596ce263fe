"""The type of an array of doubles on the host."""

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]
