"""Numba versions of the hot loops, for float32."""

from collections.abc import Callable
from typing import Any

LOOPS: dict[str, Callable[..., Any]] = {}
