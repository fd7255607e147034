"""Python's values in the forms that the core takes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core

Path = str | os.PathLike[str]

DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(np.bool_),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}
_NATIVE = frozenset(DTYPES.values())


def as_dense(value: ArrayLike) -> NDArray[Any]:
    """The same numbers in row order, as one of XIR's types. An array that is already so is not copied."""
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        raise TypeError("the array has masked items; fill them first")
    array = np.asarray(value, order="C")
    if array.dtype in _NATIVE and array.flags.aligned:
        return array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "f" and size <= 8:
        return array.astype(np.float64 if size == 8 else np.float32)
    if kind == "u" and array.max(initial=0) > np.iinfo(np.int64).max:
        raise _core.Error(f"the item {array.max()} does not fit i64")
    if kind in "iu":
        return array.astype(np.int32 if (kind, size) == ("i", 4) else np.int64)
    raise TypeError(f"an array must hold bools, integers or floats of up to 64 bits, not {array.dtype}")


def as_texts(values: Path | Iterable[Path]) -> list[str]:
    """One text counts as a list of one."""
    return [os.fspath(values)] if isinstance(values, str | os.PathLike) else [os.fspath(v) for v in values]


def as_keys(options: Mapping[str, str | int]) -> dict[str, str]:
    return {key: str(value) for key, value in options.items()}
