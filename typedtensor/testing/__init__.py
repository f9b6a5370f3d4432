"""Helpers for testing code that uses tensors.

`assert_close` and `gradcheck` need nothing more. `from_annotations` and `strategies` need
Hypothesis; where it is installed, importing this module also teaches its `from_type` the hints
`Tensor[...]` and `MaskedTensor[...]`.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from typedtensor.testing._closeness import assert_close
from typedtensor.testing._gradcheck import gradcheck

__all__ = ["assert_close", "gradcheck"]

if TYPE_CHECKING or find_spec("hypothesis"):
    from typedtensor.testing import strategies
    from typedtensor.testing._annotations import from_annotations

    __all__ += ["from_annotations", "strategies"]
else:

    def __getattr__(name):
        if name in ("from_annotations", "strategies"):
            raise ImportError(
                f"typedtensor.testing.{name} needs Hypothesis: pip install hypothesis"
            )
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
