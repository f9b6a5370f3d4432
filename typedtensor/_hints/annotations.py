"""Reading a user's annotations, which from Python 3.14 on are evaluated only when they are read.

Where that fails, as for a name that exists only for type checkers, they come as strings, just as
under `from __future__ import annotations`.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        try:
            return inspect.signature(function)
        except Exception:
            return inspect.signature(function, annotation_format=Format.STRING)

    def annotations_of(cls: type) -> dict[str, Any]:
        try:
            return get_annotations(cls)
        except Exception:
            return get_annotations(cls, format=Format.STRING)

else:
    signature_of = inspect.signature
    annotations_of = inspect.get_annotations
