"""Named tensors in safetensors files. The package is imported on first use."""

import os
from collections.abc import Mapping
from typing import Any, Final, TypeAlias

import numpy as np

from typedtensor._engine.traced import wrap
from typedtensor._errors import DTypeError
from typedtensor._tensor import Tensor

FilePath: TypeAlias = str | os.PathLike[str]

_READABLE: Final = frozenset(
    {"BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"}
    | {"F16", "BF16", "F32", "F64", "C64"}
)


def save(tensors: Mapping[str, Tensor[Any, Any]], path: FilePath) -> None:
    """Write named tensors, such as a module's `state_dict()`, to a safetensors file.

    The file is replaced whole or not at all, even if the disk fills or the process is killed.

    Raises
    ------
    DTypeError
        For `complex128`, which the format lacks.
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(f"save needs a dict of named tensors, not {type(tensors).__name__}")
    for name, tensor in tensors.items():
        if not isinstance(name, str) or not isinstance(tensor, Tensor):
            raise TypeError(
                f"save needs tensors named by strings, not {type(tensor).__name__} as {name!r}; "
                "save_checkpoint takes optimizers and plain values"
            )
    write(tensors, path, metadata=None)


def load(path: FilePath) -> dict[str, Tensor[Any, Any]]:
    """Read a safetensors file, whoever wrote it, into tensors of their own memory.

    Raises
    ------
    ValueError
        If the file is cut short, is of another format, or holds a dtype that typedtensor lacks.
    """
    return read(path)[0]


def require_state(owner: str, state: object) -> None:
    """Refuse what no `state_dict()` returns, such as the path of the file that holds it."""
    if not isinstance(state, Mapping):
        advice = "; read a file with load or load_checkpoint"
        raise TypeError(
            f"{owner} needs as its state a mapping, not {type(state).__name__}"
            + (advice if isinstance(state, str | os.PathLike) else "")
        )


def write(
    tensors: Mapping[str, Tensor[Any, Any]], path: FilePath, metadata: dict[str, str] | None
) -> None:
    import safetensors.numpy

    if "__metadata__" in tensors:
        raise ValueError('cannot save a tensor as "__metadata__": the format keeps that name')
    for name, tensor in tensors.items():
        if tensor._data.dtype == np.complex128:
            raise DTypeError(
                f"cannot save {name!r}: safetensors has no complex128; "
                "save its real and imaginary parts, or convert it to complex64"
            )
    # The writer copies raw memory, so it would scramble any other layout.
    arrays = {name: np.asarray(tensor._data, order="C") for name, tensor in tensors.items()}
    _replace(path, safetensors.numpy.save(arrays, metadata))


def read(path: FilePath) -> tuple[dict[str, Tensor[Any, Any]], dict[str, str]]:
    """The tensors of a file, and its metadata."""
    import safetensors

    # Python's errors for a folder or a forbidden file name the cause; safetensors' don't.
    with open(path, "rb") as raw:
        start = raw.read(32)
    try:
        with safetensors.safe_open(path, framework="np") as file:
            names = file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _READABLE:
                    raise ValueError(f"{path} holds {name!r} as {dtype}, which typedtensor lacks")
            return {name: wrap(file.get_tensor(name)) for name in names}, file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} {_diagnose(start)}: {error}") from None


def _diagnose(start: bytes) -> str:
    """What is wrong with a file that begins so, and that safetensors refused."""
    if len(start) <= 8 or start[8:9] == b"{":  # the header's length, and then its JSON
        return "is cut short or damaged"
    if start.startswith((b"PK\x03\x04", b"\x80")):
        return "is no safetensors file but a zip or a pickle, as torch.save and np.savez write"
    return f"is no safetensors file, as it begins with {start!r}"


def _replace(path: FilePath, content: bytes) -> None:
    target = os.path.realpath(path)
    if (is_there := os.path.exists(target)) and not os.path.isfile(target):
        raise OSError(f"cannot save to {path}: it is a folder or a device, not a file")
    draft = os.path.join(os.path.dirname(target), f".typedtensor-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if is_there:
                os.chmod(draft, os.stat(target).st_mode & 0o777)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
