import numpy as np


def exported(x):
    """The memory of `x` as a consumer of DLPack sees it: writable, with no word to `x`."""
    array = np.from_dlpack(x, copy=False)
    # Older NumPy makes what it imports read-only, which PyTorch does not.
    return array if array.flags.writeable else x._data
