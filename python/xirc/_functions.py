"""X_eTaL functions as Python ones, and the one-call helpers of X_eTaL's Gpu library."""

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import Path, as_dense, as_keys, as_texts

_PRODUCT = "{ a b -> a '+ '* i_nner b }"
_DENSE = "{ x wb -> y := x '+ '* i_nner -1 d_rop wb; y + (s_hape y) r_eshape -1 t_ake wb }"
_TOLERANCE = 1e-5


class Function:
    """What `accel` gives. It can be pickled, and is then compiled again where it is called."""

    def __init__(
        self, function: str, imports: str, path: list[str], schedule: str, keys: dict[str, str], device: str
    ) -> None:
        self._arguments = (function, imports, path, schedule, keys, device)
        request = _core.Request(imports, "<imports>", True, function, path, schedule, keys, {}, False)
        self._core = _core.Function(request, device)

    def __call__(self, *arguments: ArrayLike) -> Any:
        return self._core.call(arguments)

    def __reduce__(self) -> tuple[type["Function"], tuple[Any, ...]]:
        return Function, self._arguments


def _quoted(text: Path) -> str:
    return '"' + os.fspath(text).translate({ord("\\"): r"\\", ord('"'): r"\"", ord("\n"): r"\n"}) + '"'


def accel(
    function: str,
    *,
    imports: Mapping[str, Path] | None = None,
    path: Path | Iterable[Path] = (),
    device: str = "opencl:0",
    schedule: Path = "",
    **options: str | int,
) -> Function:
    """An X_eTaL function of arrays, which is compiled once for each set of types and shapes that it is given.

    `imports` maps aliases to libraries, as `{"ac": "Accel"}` does. The other keywords are those of `compile`.
    """
    if not isinstance(function, str):
        raise TypeError(f"the function is X_eTaL text, such as '{{ x -> x + 1 }}', not {function!r}")
    if not function.strip():
        raise ValueError("the function is empty")
    lines = (
        f"{_quoted(alias.removesuffix(':') + ':')} u_se< {_quoted(library)}\n"
        for alias, library in (imports or {}).items()
    )
    return Function(function, "".join(lines), as_texts(path), os.fspath(schedule), as_keys(options), device)


@functools.cache
def _helper(function: str, device: str) -> Function:
    return accel(function, device=device)


def _apply_to_alike(function: str, device: str, *arguments: ArrayLike) -> NDArray[Any]:
    """Gives the arguments one type first, as NumPy would."""
    arrays = [as_dense(argument) for argument in arguments]
    dtype = np.result_type(*arrays)
    result: NDArray[Any] = _helper(function, device)(*(array.astype(dtype, copy=False) for array in arrays))
    return result


def product(a: ArrayLike, b: ArrayLike, *, device: str = "opencl:0") -> NDArray[Any]:
    """Contracts the last axis of `a` with the first of `b`."""
    return _apply_to_alike(_PRODUCT, device, a, b)


def dense(x: ArrayLike, wb: ArrayLike, *, device: str = "opencl:0") -> NDArray[Any]:
    """The layer `x @ wb[:-1] + wb[-1]`."""
    return _apply_to_alike(_DENSE, device, x, wb)


class Verdict(str):
    """`ok`, which is true, or what differs, which is false."""

    def __bool__(self) -> bool:
        return self == "ok"


def near(want: ArrayLike, got: ArrayLike) -> Verdict:
    """Whether the shapes match, and the items agree within 1e-5: relatively, or absolutely below 1."""
    wanted, given = (np.asarray(array, np.float64) for array in (want, got))
    if wanted.shape != given.shape:
        return Verdict(f"FAIL: shapes {wanted.shape} and {given.shape}")
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.where(wanted == given, 0, np.abs(wanted - given))
    if np.all(np.isfinite(gaps) & (gaps <= _TOLERANCE * np.maximum(1, np.abs(wanted)))):
        return Verdict("ok")
    return Verdict(f"FAIL: the largest difference is {gaps.max()}")
