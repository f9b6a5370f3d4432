from typing import Literal, Protocol, type_check_only

import numpy as np
from numpy.typing import NDArray

@type_check_only
class _Digits(Protocol):
    images: NDArray[np.float64]
    target: NDArray[np.int64]

def load_digits(
    *, n_class: int = 10, return_X_y: Literal[False] = False, as_frame: Literal[False] = False
) -> _Digits: ...
