"""Compiles array programs to fused OpenCL kernels, and runs them on NumPy arrays."""

from . import _load  # noqa: F401
from ._core import CheckFailedError, DeviceError, Error, __version__
from ._functions import Function, Verdict, accel, dense, near, product
from ._programs import Device, Port, Program, Session, compile, devices, load

__all__ = [
    "CheckFailedError",
    "Device",
    "DeviceError",
    "Error",
    "Function",
    "Port",
    "Program",
    "Session",
    "Verdict",
    "__version__",
    "accel",
    "compile",
    "dense",
    "devices",
    "load",
    "near",
    "product",
]
