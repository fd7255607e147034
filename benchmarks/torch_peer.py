"""PyTorch, eager and compiled. On a GPU both are replayed from a CUDA graph, so Python costs nothing."""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from . import jobs
from .builder import Shape
from .jobs import Array, Arrays, Ops, Step
from .lab import Lab
from .suite import Case

_BLOCK = 2**26


def _compile(function: Callable[..., Any]) -> Any:
    return torch.compile(function, mode="max-autotune-no-cudagraphs", fullgraph=True, dynamic=False)


class TorchOps(Ops):
    def relu(self, x: Array) -> Array:
        return torch.relu(x)

    def sigmoid(self, x: Array) -> Array:
        return torch.sigmoid(x)

    def rsqrt(self, x: Array) -> Array:
        return torch.rsqrt(x)

    def softmax(self, x: Array) -> Array:
        return torch.softmax(x, -1)

    def dense(self, x: Array, weights: Array) -> Array:
        return torch.addmm(weights[-1], x, weights[:-1])

    def cast(self, x: Array, like: Array) -> Array:
        return x.to(like.dtype)


class _CompiledLoops(TorchOps):
    """Compiles `unroll` steps at a time: Inductor's compile time explodes on a whole loop."""

    def __init__(self, size: Mapping[str, int], unroll: int) -> None:
        super().__init__(torch, size)
        self._unroll = unroll
        self._iterate = _compile(jobs.iterate)
        self._step: Step | None = None

    def repeat(self, step: Step, state: Arrays, *fixed: Array) -> Arrays:
        self._step = self._step or step  # Each run makes a new closure, which would be compiled afresh.
        for count in jobs.chunks(self.size["steps"], self._unroll):
            state = self._iterate(self._step, count, state, fixed)
        return state


def embedding_bag(_: Ops, table: Array, ids: Array) -> Array:
    return functional.embedding_bag(ids - 1, table, mode="sum")


def conv2d(o: Ops, x: Array, k: Array, weights: Array) -> Array:
    maps = functional.conv2d(x[:, None], k.reshape(-1, 1, 3, 3))
    return jobs.classify(o, functional.max_pool2d(maps, 2), weights)


def fused_attention(_: Ops, *qkv: Array) -> Array:
    return functional.scaled_dot_product_attention(*(a.reshape(1, -1, *a.shape[-2:]) for a in qkv))


def fused_layer_norm(_: Ops, x: Array, gain: Array, bias: Array) -> Array:
    return functional.layer_norm(x, gain.shape, gain, bias)


class CudaLab(Lab):
    xp = torch
    gpu = True

    def device(self) -> str:
        return str(torch.cuda.get_device_name())

    def ops(self, case: Case) -> Ops:
        return TorchOps(torch, case.size, _BLOCK)

    def seed(self) -> None:
        torch.manual_seed(0)

    def normal(self, shape: Shape) -> Array:
        return torch.randn(shape, dtype=torch.float64, device="cuda")

    def uniform(self, shape: Shape) -> Array:
        return torch.rand(shape, dtype=torch.float64, device="cuda")

    def arange(self, count: int) -> Array:
        return torch.arange(count, dtype=torch.float64, device="cuda")

    def adopt(self, array: Any) -> Array:
        return torch.from_dlpack(array).to("cuda")

    def save(self, array: Array, path: Path) -> None:
        mapped = torch.from_file(str(path), shared=True, size=array.numel(), dtype=array.dtype)
        mapped.copy_(array.reshape(-1))

    def release(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def autotune_under(lock: Callable[[], AbstractContextManager[None]]) -> None:
    """Makes Inductor time its candidates under `lock`, or other workers' kernels would mislead its choice."""
    from torch._inductor.runtime.benchmarking import benchmarker

    def benchmark_alone(*arguments: Any, **options: Any) -> Any:
        with lock():
            return type(benchmarker).benchmark_gpu(benchmarker, *arguments, **options)

    benchmarker.benchmark_gpu = benchmark_alone


def prepare(case: Case, job: jobs.Job, inputs: Arrays, compiled: bool, unroll: int) -> Callable[[], Any]:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    tensors = [torch.as_tensor(array) for array in inputs]
    if not compiled:
        return functools.partial(job, TorchOps(torch, case.size, _BLOCK), *tensors)
    torch._dynamo.reset()  # After eight recompiles of one function, torch.compile gives up.
    if unroll:
        run = functools.partial(job, _CompiledLoops(case.size, unroll), *tensors)
    else:
        run = functools.partial(_compile(job), TorchOps(torch, case.size), *tensors)
    run()
    return run


def replayed(run: Callable[[], Any]) -> Callable[[], Any]:
    run()  # Libraries choose algorithms and allocate on the first call, which a graph cannot capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = run()

    def replay() -> Any:
        graph.replay()
        return outputs

    return replay


def wait(_: Any) -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
