"""The error codes. mypy knows a code once it is made, which must be before it reads options."""

from typing import Final

from mypy.errorcodes import ErrorCode

_OPT_IN: Final = ("tensor-untracked", "tensor-coincidence", "tensor-precision")
CODES: Final = {
    name: ErrorCode(name, description, "Tensors", default_enabled=name not in _OPT_IN)
    for name, description in {
        "tensor-shape": "Check that the shapes of tensors fit",
        "tensor-dtype": "Check that an op can work on a dtype",
        "tensor-broadcast": "Report broadcasting that crosses one size with itself",
        "tensor-reshape": "Report a reshape that scrambles an axis",
        "tensor-untracked": "Report an op whose result loses a size or its rank",
        "tensor-coincidence": "Report two plain ints that an op needs to be equal",
        "tensor-precision": "Report a write into a tensor of a narrower dtype",
    }.items()
}
