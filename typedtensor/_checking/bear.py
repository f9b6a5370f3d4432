"""The part that beartype plays. Import this lazily: beartype takes a while to load."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from beartype import BeartypeConf
from beartype.door import is_bearable
from beartype.roar import (
    BeartypeCallHintParamViolation,
    BeartypeCallHintReturnViolation,
    BeartypeException,
)

from typedtensor._checking.checks import describe

_CONF: Final = BeartypeConf(is_pep484_tower=True)


def tester(hint: Any) -> Callable[[object], bool]:
    """beartype's test for a hint. Raises `TypeError` now if it has none."""
    test = partial(is_bearable, hint=hint, conf=_CONF)
    try:
        test(None)
    except BeartypeException as error:
        raise TypeError(f"beartype does not support {hint!r}") from error
    except Exception:
        pass  # The hint is sound, and a validator in it was not written for None.
    return test


def violation(message: str, culprit: object, is_result: bool) -> Exception:
    cls = BeartypeCallHintReturnViolation if is_result else BeartypeCallHintParamViolation
    # beartype prints a culprit in full before it cuts the text short: seconds, for many tensors.
    is_container = isinstance(culprit, list | tuple | dict | set | frozenset | deque)
    return cls(message, (describe(culprit) if is_container else culprit,))
