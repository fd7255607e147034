"""Times CLBlast's products at the `cpu` sizes, on the first OpenCL CPU. It needs Debian's libclblast1.

Run as `python3 -m benchmarks.clblast` from the repository's root.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_ulong, c_void_p

import numpy as np

from . import suite
from .cost import time_bursts
from .lab import Lab
from .records import Timing

_CPU, _COPY_HOST_MEMORY, _ROW_MAJOR, _UNTURNED = 2, 32, 101, 111
_MOST_PLATFORMS = 16


class _Device:
    def __init__(self) -> None:
        self._cl = ctypes.CDLL("libOpenCL.so.1")
        platforms, device = (c_void_p * _MOST_PLATFORMS)(), c_void_p()
        self._call("clGetPlatformIDs", len(platforms), platforms, None)
        for platform in filter(None, platforms):
            if self._cl.clGetDeviceIDs(c_void_p(platform), c_ulong(_CPU), 1, byref(device), None) == 0:
                break
        else:
            raise SystemExit("no OpenCL device is a CPU")
        self._context = self._create("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self._create("clCreateCommandQueue", self._context, device, c_ulong(0))

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._cl, name)(*arguments):
            raise SystemExit(f"{name} failed with {status}")

    def _create(self, name: str, *arguments: object) -> c_void_p:
        function = self._cl[name]
        function.restype = c_void_p
        if not (handle := function(*arguments, None)):
            raise SystemExit(f"{name} failed")
        return c_void_p(handle)

    def upload(self, array: np.ndarray) -> c_void_p:
        flags, size = c_ulong(_COPY_HOST_MEMORY), c_size_t(array.nbytes)
        return self._create("clCreateBuffer", self._context, flags, size, array.ctypes)

    def download(self, buffer: c_void_p, array: np.ndarray) -> None:
        span = c_size_t(0), c_size_t(array.nbytes)
        self._call("clEnqueueReadBuffer", self.queue, buffer, 1, *span, array.ctypes, 0, None, None)

    def wait(self, _: object) -> None:
        self._call("clFinish", self.queue)


def _time_product(device: _Device, case: suite.Case) -> bool:
    """False if the result is wrong."""
    lab = Lab()
    a, b = lab.inputs(case)
    c = np.zeros((len(a), b.shape[1]), a.dtype)
    gemm = ctypes.CDLL("libclblast.so.1")["CLBlastSgemm" if a.dtype == np.float32 else "CLBlastDgemm"]
    real = np.ctypeslib.as_ctypes_type(a.dtype)
    left, right, result = ((device.upload(x), c_size_t(0), c_size_t(x.shape[1])) for x in (a, b, c))
    layout = _ROW_MAJOR, _UNTURNED, _UNTURNED, *map(c_size_t, (*c.shape, len(b)))

    def run() -> None:
        if status := gemm(*layout, real(1), *left, *right, real(0), *result, byref(device.queue), None):
            raise SystemExit(f"CLBlast failed with {status}")

    run()
    device.download(result[0], c)
    timing = Timing(time_bursts(run, device.wait), lab.error(case, (c,), lab.reference(case, (a, b))))
    print(f"{case}: {timing}{'' if timing.within(case) else ', FAILED'}")
    return timing.within(case)


def main() -> int:
    device = _Device()
    verdicts = [_time_product(device, case) for case in suite.select(["cpu"], ["gemm_f32", "gemm_f64"])]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
