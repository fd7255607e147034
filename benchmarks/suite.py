"""Which programs are timed, at which sizes, and how close to f64 a result must come."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import jobs, programs
from .builder import Program, Value

# The arguments of each generator. `ragged` is about the work of `h100`, in primes and other awkward numbers.
# `tiny` only checks that a program and its job agree.
GPU_SETS = ("h100", "ragged", "extra")
SETS = (*GPU_SETS, "cpu", "extra-cpu", "tiny")
_Table = dict[str, list[tuple[int, ...]]]
# fmt: off
_ON_GPU: _Table = {
    "pipeline":    [(2**27,),                (134217689,)],
    "softmax":     [(32768, 4096),           (40009, 3359)],
    "argmax":      [(2**22, 32),             (3627521, 37)],
    "topk":        [(2**19, 128, 8),         (671093, 100, 7)],
    "embed":       [(2**20, 128, 32768, 32), (1000003, 100, 46349, 29)],
    "matvec":      [(16384, 16384),          (17011, 15787)],
    "gemm_f32":    [(4096, 4096, 4096),      (4099, 4001, 4201)],
    "gemm_f64":    [(4096, 4096, 4096),      (4100, 3990, 4210)],
    "weight_grad": [(2**19, 128, 256),       (500009, 132, 250)],
    "mlp":         [(2**18, 432, 64, 144),   (250007, 450, 60, 150)],
    "cnn":         [(32768, 28, 28, 8, 10),  (37447, 30, 26, 7, 11)],
    "attention":   [(16384, 16384, 64),      (17011, 16381, 60)],
    "nearest":     [(2**20, 512, 32),        (1000003, 557, 31)],
    "train_step":  [(16384, 784, 128, 10),   (16001, 810, 124, 11)],
    "nbody":       [(32768,),                (32749,)],
    "heat":        [(8192, 8192, 32),        (8191, 8419, 31)],
    "mandelbrot":  [(2048, 128),             (2053, 127)],
    "raycast":     [(1024, 1024),            (1031, 1009)],
    "rollout":     [(64, 144, 64, 12),       (61, 150, 67, 11)],
}
_ON_CPU: _Table = {
    "pipeline":    [(2**24,),               (1031,)],
    "softmax":     [(4096, 4096),           (7, 33)],
    "argmax":      [(2**19, 32),            (41, 13)],
    "topk":        [(2**16, 128, 8),        (9, 21, 3)],
    "embed":       [(2**17, 128, 8192, 32), (50, 6, 11, 5)],
    "matvec":      [(4096, 4096),           (19, 37)],
    "gemm_f32":    [(1024, 1024, 1024),     (19, 37, 23)],
    "gemm_f64":    [(1024, 1024, 1024),     (19, 37, 23)],
    "weight_grad": [(32768, 128, 256),      (101, 7, 9)],
    "mlp":         [(16384, 432, 64, 144),  (13, 18, 7, 5)],
    "cnn":         [(2048, 28, 28, 8, 10),  (3, 8, 6, 2, 3)],
    "attention":   [(4096, 4096, 64),       (11, 17, 6)],
    "nearest":     [(2**16, 512, 32),       (29, 11, 5)],
    "train_step":  [(2048, 784, 128, 10),   (21, 12, 7, 3)],
    "nbody":       [(4096,),                (37,)],
    "heat":        [(2048, 2048, 32),       (13, 17, 5)],
    "mandelbrot":  [(512, 128),             (9, 19)],
    "raycast":     [(128, 1024),            (15, 101)],
    "rollout":     [(64, 144, 64, 12),      (3, 5, 7, 4)],
}
_EXTRA: _Table = {
    "layer_norm": [(2**17, 1000),      (16384, 1000),    (7, 33)],
    "covariance": [(400000, 192),      (25000, 192),     (41, 7)],
    "multi_head": [(32, 2048, 64),     (8, 1024, 64),    (3, 11, 6)],
    "life":       [(8000, 8000, 16),   (2000, 2000, 16), (13, 17, 3)],
    "permute":    [(256, 160, 56),     (32, 160, 56),    (3, 5, 7)],
    "min_plus":   [(2048, 2048, 2048), (512, 512, 512),  (11, 13, 9)],
}
# fmt: on
_SIZES = {
    (sets[column], name): size
    for table, sets in (
        (_ON_GPU, ("h100", "ragged")),
        (_ON_CPU, ("cpu", "tiny")),
        (_EXTRA, ("extra", "extra-cpu", "tiny")),
    )
    for name, sizes in table.items()
    for column, size in enumerate(sizes)
}
NAMES = (*_ON_GPU, *_EXTRA)

_SHARED_JOBS: dict[str, jobs.Job] = {
    "matvec": jobs.product,
    "gemm_f32": jobs.product,
    "gemm_f64": jobs.product,
    "multi_head": jobs.attention,
}

# Plain TF32 lands near 3e-4, so this admits only products of f32 accuracy.
_TOLERANCE = 1e-4
# Rounding flips a ray at a triangle's edge, and an orbit on the set's boundary.
_TOLERANCES = {"gemm_f64": 1e-12, "raycast": 2e-2, "mandelbrot": 1e-3}
# Nothing rounds in these.
_TOLERANCES |= dict.fromkeys(("argmax", "topk", "life", "permute"), 0.0)


@dataclass(frozen=True)
class Case:
    """One program at one size."""

    set: str
    name: str

    def __str__(self) -> str:
        return f"{self.set}/{self.name}"

    @property
    def _generator(self) -> Callable[..., programs.Outputs]:
        generator: Callable[..., programs.Outputs] = getattr(programs, self.name)
        return generator

    @property
    def size(self) -> dict[str, int]:
        _, *parameters = inspect.signature(self._generator).parameters
        return dict(zip(parameters, _SIZES[self.set, self.name], strict=True))

    @property
    def job(self) -> jobs.Job:
        job: jobs.Job = _SHARED_JOBS.get(self.name) or getattr(jobs, self.name)
        return job

    @property
    def tolerance(self) -> float:
        return _TOLERANCES.get(self.name, _TOLERANCE)

    @property
    def outputs(self) -> tuple[Value, ...]:
        return jobs.as_tuple(self._generator(Program(), **self.size))

    @property
    def inputs(self) -> list[Value]:
        return self.outputs[0].program.inputs

    @property
    def needs_f64(self) -> bool:
        return any(port.scalar == "f64" for port in self.inputs)

    @property
    def text(self) -> str:
        outputs = self.outputs
        return outputs[0].program.text(*outputs)


def select(sets: Sequence[str], names: Sequence[str]) -> list[Case]:
    return [Case(size, name) for size in sets for name in names if (size, name) in _SIZES]
