"""Lists every way that a peer may do each job, and times them all."""

import functools
import importlib.metadata
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from . import workers
from .jobs import Arrays, Job, as_tuple
from .lab import open_lab
from .records import Record, Timing
from .suite import NAMES, Case

BURST = 10
_MOST_BURSTS = 15
_SECONDS_PER_TIMING = 0.15

# Library calls to try besides the common spelling, as functions of the peer's module.
_TORCH_CALLS = {
    "embed": "embedding_bag",
    "cnn": "conv2d",
    "attention": "fused_attention",
    "multi_head": "fused_attention",
    "layer_norm": "fused_layer_norm",
}
_JAX_CALLS = {"cnn": "conv2d"}
# Of those, the ones that Inductor generates code for. It passes the others on to the same library.
_COMPILED_TORCH_CALLS = ("conv2d", "fused_layer_norm")
# How many steps of a loop a compiler sees at once.
_UNROLLS = {"heat": (1, 2), "life": (1, 2), "mandelbrot": (16, 32, 64)}
_SPLIT_PRECISIONS = ("TF32_TF32_F32_X3", "BF16_BF16_F32_X6")
# The jobs with f32 matrix products, those that take longest to compile first.
_PRODUCTS = (
    *("train_step", "rollout", "cnn", "mlp", "multi_head", "attention"),
    *("gemm_f32", "weight_grad", "covariance", "nearest"),
)


@dataclass(frozen=True)
class Peer:
    case: Case
    system: str
    call: str = ""
    unroll: int = 0
    precision: str = ""

    def __str__(self) -> str:
        unroll = f"unroll {self.unroll}" if self.unroll else ""
        return " ".join(filter(None, (self.system, self.call, self.precision, unroll)))

    def job(self, module: ModuleType) -> Job:
        job: Job = getattr(module, self.call) if self.call else self.case.job
        return job


def _ways(case: Case, gpu: bool) -> Iterator[Peer]:
    unrolls = _UNROLLS.get(case.name, (0,))
    if not gpu:
        yield Peer(case, "numpy")
    for call in sorted({"", _TORCH_CALLS.get(case.name, "")}):
        yield Peer(case, "torch", call)
        if not call or call in _COMPILED_TORCH_CALLS:
            yield from (Peer(case, "torch.compile", call, unroll) for unroll in unrolls)
    precisions = ("", *_SPLIT_PRECISIONS) if gpu and case.name in _PRODUCTS else ("",)
    for call in sorted({"", _JAX_CALLS.get(case.name, "")}):
        yield from (Peer(case, "jax", call, n, precision) for n in unrolls for precision in precisions)


def time_bursts(run: Callable[[], Any], wait: Callable[[Any], None]) -> float:
    """Microseconds per run: the median over bursts of ten runs and one wait."""
    bursts: list[float] = []
    while not bursts or (len(bursts) < _MOST_BURSTS and sum(bursts) < _SECONDS_PER_TIMING):
        start = time.perf_counter()
        for _ in range(BURST):
            outputs = run()
        wait(outputs)
        bursts.append(time.perf_counter() - start)
    return statistics.median_low(bursts) / BURST * 1e6


@dataclass(frozen=True)
class _Bench:
    """What a worker process needs. Peers' modules are imported there, and only when used."""

    folder: Path
    gpu: bool

    def _executable(self, peer: Peer) -> Path:
        return self.folder / f"{peer.case.set} {peer.case.name} {peer}"

    def compile_jax(self, peer: Peer) -> None:
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"  # Gives autotuning's buffers straight back.
        from . import jax_peer

        job = peer.job(jax_peer)
        jax_peer.compile_to(self._executable(peer), peer.case, job, peer.unroll, peer.precision, self.gpu)

    def _prepare(self, peer: Peer, inputs: Arrays) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        if peer.system == "numpy":
            return functools.partial(peer.case.job, open_lab(False).ops(peer.case), *inputs), lambda _: None
        if peer.system == "jax":
            from . import jax_peer

            return jax_peer.prepare(self._executable(peer), peer.case, inputs, self.gpu), jax_peer.wait
        from . import torch_peer

        torch_peer.autotune_under(lambda: workers.exclusive(self.folder))
        compiled = peer.system == "torch.compile"
        run = torch_peer.prepare(peer.case, peer.job(torch_peer), inputs, compiled, peer.unroll)
        return run, torch_peer.wait

    def measure(self, peer: Peer) -> Timing:
        lab = open_lab(self.gpu)
        inputs, reference = _problem(self, peer.case)
        run, wait = self._prepare(peer, inputs)
        with workers.exclusive(self.folder):
            if self.gpu and peer.system != "jax":
                from .torch_peer import replayed

                run = replayed(run)
            outputs = run()
            wait(outputs)
            error = lab.error(peer.case, as_tuple(outputs), reference)
            timing = Timing(time_bursts(run, wait), error)
            del run, outputs
            lab.release()
        return timing


@functools.lru_cache(maxsize=1)
def _problem(bench: _Bench, case: Case) -> tuple[Arrays, Arrays]:
    lab = open_lab(bench.gpu)
    lab.release()  # Opens the device, which is slow, before the lock is taken.
    with workers.exclusive(bench.folder):
        inputs = lab.inputs(case)
        reference = lab.reference(case, inputs)
        lab.release()
    return inputs, reference


def _slowest_first(peers: Sequence[Peer], system: str) -> list[Peer]:
    names = ["raycast", *_PRODUCTS, *_UNROLLS, *NAMES]
    return sorted((peer for peer in peers if peer.system == system), key=lambda p: names.index(p.case.name))


def _versions() -> dict[str, str]:
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    return {name: installed[name] for name in ("numpy", "torch", "jax") if name in installed}


def measure(cases: Sequence[Case], record: Record, gpu: bool, limit: float, save: Callable[[], None]) -> None:
    """Adds the installed peers' timings to `record`, and calls `save` after each."""
    record.versions = _versions()
    peers = [p for case in cases for p in _ways(case, gpu) if p.system.split(".")[0] in record.versions]
    cores = len(os.sched_getaffinity(0))
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(min(cores, 4)))
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # These would hold OpenBLAS to older kernels.
        os.environ.pop(name, None)
    failed: set[Peer] = set()
    one_writer = threading.Lock()
    start = time.monotonic()

    def done(peer: Peer, result: Timing | str | None) -> None:
        if result is None:
            return
        with one_writer:
            if isinstance(result, str):
                failed.add(peer)
            record.add(peer.case, str(peer), result)
            save()
            print(f"[{time.monotonic() - start:4.0f} s] {peer.case} {peer}: {result}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(Path(folder), gpu)
        run_all = functools.partial(workers.run_all, done=done, seconds=limit)
        # XLA's autotuning cannot take the lock, so it all ends before any timing begins.
        run_all(
            bench.compile_jax, _slowest_first(peers, "jax"), workers=cores if gpu else 1, seconds=limit / 2
        )
        ready = [peer for peer in peers if peer.system != "torch.compile" and peer not in failed]
        # On the host, compiling would take the cores that are being timed.
        with ThreadPoolExecutor(2 if gpu else 1) as stages:
            timing = stages.submit(run_all, bench.measure, ready, workers=1)
            crew = {"workers": max(1, cores * 3 // 4), "niceness": 10} if gpu else {"workers": 1}
            # Set by set, so that a run that is cut short leaves whole sets.
            sets = [case.set for case in cases]
            compiled = sorted(_slowest_first(peers, "torch.compile"), key=lambda p: sets.index(p.case.set))
            stages.submit(run_all, bench.measure, compiled, **crew).result()
            timing.result()
