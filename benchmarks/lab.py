"""Where inputs, references and errors are computed: on the host with NumPy, or on a GPU with PyTorch."""

import math
import os
import platform
from pathlib import Path
from typing import Any

import numpy as np

from .builder import Shape, Value
from .jobs import Array, Arrays, Ops, as_tuple
from .suite import Case

DTYPES = {"f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64"}


class Lab:
    """The host. `torch_peer.CudaLab` overrides the primitives."""

    xp: Any = np
    gpu = False

    def __init__(self) -> None:
        self._random: Any = None

    def device(self) -> str:
        models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
        model = models[0].partition(": ")[2] if models else platform.machine()
        return f"{model}, {len(os.sched_getaffinity(0))} cores"

    def ops(self, case: Case) -> Ops:
        return Ops(np, case.size, block=2**16)  # Temporaries then stay in the L2 cache.

    def seed(self) -> None:
        self._random = np.random.default_rng(0)

    def normal(self, shape: Shape) -> Array:
        return self._random.standard_normal(shape)

    def uniform(self, shape: Shape) -> Array:
        return self._random.random(shape)

    def arange(self, count: int) -> Array:
        return np.arange(count, dtype=np.float64)

    def adopt(self, array: Any) -> Array:
        """Brings here an array of any of the peers."""
        return np.asarray(array)

    def save(self, array: Array, path: Path) -> None:
        array.tofile(path)

    def release(self) -> None:
        """Waits for the device, and returns cached memory to it."""

    def _convert(self, array: Array, scalar: str) -> Array:
        return self.xp.asarray(array, dtype=getattr(self.xp, DTYPES[scalar]))

    def _draw(self, case: Case, port: Value) -> Array:
        shape, size = port.shape, case.size
        match case.name, port.name:
            case "topk", _:  # Each row is a permutation, so that no two values are near.
                return self.uniform(shape).argsort(1)
            case "embed", "%ids":
                return 1 + self.xp.floor(self.uniform(shape) * size["entries"])
            case "train_step", "%y":
                return self.xp.floor(self.uniform((shape[0], 1)) * shape[1]) == self.arange(shape[1])
            case "nbody", "%mass":
                return self.uniform(shape)
            case "mandelbrot", "%cr":
                return -2 + 3 * (self.arange(shape[0]) % size["side"]) / (size["side"] - 1)
            case "mandelbrot", "%ci":
                return -1.2 + 2.4 * (self.arange(shape[0]) // size["side"]) / (size["side"] - 1)
            case "raycast", "%pixel":
                return 1 + self.arange(shape[0])
            case "raycast", "%tri":
                x, y, z = self.uniform((3, shape[0], 1))
                return self.xp.stack([8 * x - 4, 8 * y - 4, 6 * z + 6], 2) + 0.3 * self.normal(shape)
            case "life", _:
                return self.uniform(shape) < 0.35
        return self.normal(shape) / math.sqrt(shape[0] if port.name.startswith("%wb") else 1)

    def inputs(self, case: Case) -> Arrays:
        self.seed()
        return tuple(self._convert(self._draw(case, port), port.scalar) for port in case.inputs)

    def reference(self, case: Case, inputs: Arrays) -> Arrays:
        wide = [
            self._convert(array, "f64") if port.scalar == "f32" else array
            for array, port in zip(inputs, case.inputs, strict=True)
        ]
        return as_tuple(case.job(self.ops(case), *wide))

    def error(self, case: Case, outputs: Arrays, reference: Arrays) -> float:
        """The worst output's |result - reference| / |reference|; for integers, the share that differ."""
        errors = []
        for port, output, expected in zip(case.outputs, outputs, reference, strict=True):
            got, wanted = (self._convert(self.adopt(a), "f64").reshape(-1) for a in (output, expected))
            if port.scalar[0] == "i":
                errors.append(float((got != wanted).sum()) / len(wanted))
            else:
                errors.append(float(self.xp.linalg.norm(got - wanted) / self.xp.linalg.norm(wanted)))
        return max(math.inf if math.isnan(error) else error for error in errors)


def open_lab(gpu: bool) -> Lab:
    if not gpu:
        return Lab()
    from .torch_peer import CudaLab  # PyTorch is optional on the host.

    return CudaLab()
