"""JAX. Jobs are compiled ahead of time into files, so that many processes compile and one does the timing."""

import functools
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import serialize_executable

from . import jobs
from .jobs import Array, Arrays, Ops, Step
from .lab import DTYPES
from .suite import Case


class JaxOps(Ops):
    def __init__(self, size: Mapping[str, int], unroll: int) -> None:
        super().__init__(jnp, size)
        self._unroll = unroll

    def sigmoid(self, x: Array) -> Array:
        return jax.nn.sigmoid(x)

    def rsqrt(self, x: Array) -> Array:
        return jax.lax.rsqrt(x)

    def softmax(self, x: Array) -> Array:
        return jax.nn.softmax(x)

    def repeat(self, step: Step, state: Arrays, *fixed: Array) -> Arrays:
        # Unlike `fori_loop`, straight code copies no state. The barriers keep fusion from growing unbounded.
        for count in jobs.chunks(self.size["steps"], self._unroll):
            state = jax.lax.optimization_barrier(jobs.iterate(step, count, state, fixed))
        return state


def conv2d(o: Ops, x: Array, k: Array, weights: Array) -> Array:
    maps = jax.lax.conv(x[:, None], k.reshape(-1, 1, 3, 3), (1, 1), "VALID", precision="highest")
    pooled = jax.lax.reduce_window(maps, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return jobs.classify(o, pooled, weights)


def _input_types(case: Case, gpu: bool) -> list[Any]:
    """Integers are 32 bits wide, as JAX's users have them, unless the job needs f64."""
    jax.config.update("jax_platforms", "cuda" if gpu else "cpu")
    jax.config.update("jax_enable_x64", case.needs_f64)
    return [
        jax.ShapeDtypeStruct(port.shape, jax.dtypes.canonicalize_dtype(DTYPES[port.scalar]))
        for port in case.inputs
    ]


def compile_to(path: Path, case: Case, job: jobs.Job, unroll: int, precision: str, gpu: bool) -> None:
    types = _input_types(case, gpu)
    with jax.default_matmul_precision(precision or "highest"):
        executable = jax.jit(functools.partial(job, JaxOps(case.size, unroll))).lower(*types).compile()
    path.write_bytes(pickle.dumps(serialize_executable.serialize(executable)))


def prepare(path: Path, case: Case, inputs: Arrays, gpu: bool) -> Callable[[], Any]:
    arrays = [
        jnp.array(jnp.from_dlpack(array) if gpu else array, wanted.dtype)
        for array, wanted in zip(inputs, _input_types(case, gpu), strict=True)
    ]
    executable = serialize_executable.deserialize_and_load(*pickle.loads(path.read_bytes()))
    return functools.partial(executable, *arrays)


def wait(outputs: Any) -> None:
    jax.block_until_ready(outputs)
