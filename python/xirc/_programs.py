"""Compiled programs, and their sessions on devices."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import DTYPES, Path, as_keys, as_texts

_SECONDS_BETWEEN_SIGNALS = 0.05


class Device(NamedTuple):
    id: str
    """What selects it: `opencl:0`, `webgpu:0` or `interp`."""
    name: str
    details: str


class Port(NamedTuple):
    """An input or output."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def devices() -> list[Device]:
    """OpenCL's devices and WebGPU's, each with GPUs first, and then the interpreter."""
    return [Device(*device) for device in _core.devices()]


class Session:
    """A program resident on a device. Its ports go by name, or by position from 0.

    Threads may share a session. They then take turns, a call at a time.
    """

    def __init__(self, core: _core.Session, share: bool) -> None:
        self._core = core
        self._share = share

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Any:
        """Binds these inputs, keeps the others, and runs. Gives the output, or a tuple of several."""
        return self._core.call(inputs, named, self._share)

    def bind(self, /, *inputs: ArrayLike, **named: ArrayLike) -> None:
        """Puts inputs on the device, without running."""
        self._core.bind(inputs, named, self._share)

    def carry(self, output: int | str, input: int | str) -> None:
        """After each later run, makes the output that input, without leaving the device."""
        self._core.carry(output, input)

    def advance(self, input: int | str, step: int = 1) -> None:
        """After each later run, adds `step` to an input that is a single integer."""
        self._core.advance(input, step)

    def run(self, times: int = 1) -> None:
        """Runs that many times, and leaves the outputs on the device."""
        if times < 0:
            raise ValueError("times is negative")
        # Python sees Ctrl-C only between calls.
        batch = 1
        while times > 0:
            start = time.monotonic()
            self._core.run(min(batch, times))
            times -= batch
            if time.monotonic() - start < _SECONDS_BETWEEN_SIGNALS:
                batch *= 4

    def output(self, key: int | str = 0) -> NDArray[Any]:
        """An output of the last run, provided that nothing has been bound since."""
        return self._core.output(key)

    @property
    def runs(self) -> int:
        """How many runs have succeeded."""
        return self._core.runs()

    @property
    def target(self) -> str:
        """Which of the program's targets runs here."""
        return self._core.target()


class Program:
    """A bundle: kernels for every class of device. It can be pickled, and needs no device until `session`."""

    def __init__(self, bundle: bytes | _core.Bundle) -> None:
        self._bundle = bundle if isinstance(bundle, _core.Bundle) else _core.Bundle.decode(bundle)

    def __bytes__(self) -> bytes:
        return self._bundle.encode()

    def __reduce__(self) -> tuple[type["Program"], tuple[bytes]]:
        return Program, (bytes(self),)

    def save(self, path: Path) -> None:
        self._bundle.save(os.fspath(path))

    @property
    def inputs(self) -> list[Port]:
        return _ports(self._bundle.inputs())

    @property
    def outputs(self) -> list[Port]:
        return _ports(self._bundle.outputs())

    def plan(self, target: str = "") -> str:
        """The kernels of that target, or of the first, in words."""
        return self._bundle.plan(target)

    def kernel_source(self, target: str = "") -> str:
        """The same kernels as OpenCL C, PTX or WGSL."""
        return self._bundle.kernels(target)

    def session(self, device: str = "opencl:0", *, share: bool = False) -> Session:
        """Loads the program on a device.

        With `share`, a CPU device reads large inputs where they lie, so they must not change while bound.
        """
        return Session(_core.Session(self._bundle, device), share)


def _ports(described: Iterable[tuple[str, str, list[int]]]) -> list[Port]:
    return [Port(name, DTYPES[scalar], tuple(shape)) for name, scalar, shape in described]


def load(path: Path) -> Program:
    """Reads a bundle's file."""
    return Program(_core.Bundle.load(os.fspath(path)))


def compile(
    text: str,
    *,
    language: Literal["xir", "xetal"] = "xir",
    name: Path = "<text>",
    targets: str | Iterable[str] = (),
    bind: Mapping[str, ArrayLike] | None = None,
    defines: Mapping[str, str | int] | None = None,
    allow_triton: bool = False,
    function: str = "",
    parameters: str | Iterable[str] = (),
    path: Path | Iterable[Path] = (),
    schedule: Path = "",
    **options: str | int,
) -> Program:
    """Compiles source text, as the command xirc does.

    `bind` freezes inputs into the program. `schedule` is a TOML file or a preset, and `options` override its
    keys: `float="f32"`, `order="blocked"`. For X_eTaL, `function` is applied to `parameters` such as
    `"x:f32:2,3"`, and libraries are found beside the file `name` and in the folders of `path`.
    `defines` fills the placeholders of hand-written kernels, and `allow_triton` lets their Python execute.
    """
    if language not in ("xir", "xetal"):
        raise ValueError(f"the language is 'xir' or 'xetal', not {language!r}")
    request = _core.Request(
        text,
        os.fspath(name),
        language == "xetal",
        function,
        as_texts(path),
        os.fspath(schedule),
        as_keys(options),
        as_keys(defines or {}),
        allow_triton,
    )
    return Program(request.compile(as_texts(parameters), as_texts(targets), dict(bind or {})))
