"""Times the peers' tries, each in a worker process."""

import functools
import importlib.metadata
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import workers
from .cost import time_bursts
from .jobs import Arrays, as_tuple
from .lab import open_lab
from .records import Record, Timing
from .suite import Case
from .tries import Peer, slowest_first, tries_of

_LIBRARIES = ("numpy", "torch", "jax")
# By default glibc maps a large array afresh, so a peer would fault in every page of its results in every
# run, where xirrun reuses its buffers. With these it keeps what is freed, as the peers' GPU allocators do.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40), "MALLOC_ARENA_MAX": "1"}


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

        if self.gpu:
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
            # The error comes second, since OpenBLAS's threads go on spinning after a norm.
            timing = Timing(time_bursts(run, wait), lab.error(peer.case, as_tuple(outputs), reference))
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


def versions() -> dict[str, str]:
    """Of the peers that are installed."""
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    return {name: installed[name] for name in _LIBRARIES if name in installed}


@contextmanager
def _environment_for_workers(cores: int, gpu: bool) -> Iterator[None]:
    """Workers are new processes, so their libraries read it as they load. xirrun must not inherit it."""
    usual = dict(os.environ)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(min(cores, 4)))
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # These would hold OpenBLAS to older kernels.
        os.environ.pop(name, None)
    if not gpu:
        os.environ.update(_KEEP_FREED_MEMORY)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(usual)


def measure(cases: Sequence[Case], record: Record, gpu: bool, limit: float, save: Callable[[], None]) -> None:
    """Adds the installed peers' timings to `record`, and calls `save` after each."""
    peers, installed = [], versions()
    for peer in (peer for case in cases for peer in tries_of(case, gpu)):
        if peer.system.split(".")[0] in installed:
            peers.append(peer)
        else:
            record.add(peer.case, peer.system, "not installed")
    cores = len(os.sched_getaffinity(0))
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

    with tempfile.TemporaryDirectory() as folder, _environment_for_workers(cores, gpu):
        bench = _Bench(Path(folder), gpu)
        run_all = functools.partial(workers.run_all, done=done, seconds=limit)
        # XLA's autotuning cannot take the lock, so it all ends before any timing begins.
        run_all(
            bench.compile_jax, slowest_first(peers, "jax"), workers=cores if gpu else 1, seconds=limit / 2
        )
        ready = [peer for peer in peers if peer.system != "torch.compile" and peer not in failed]
        # On the host, compiling would take the cores that are being timed.
        with ThreadPoolExecutor(2 if gpu else 1) as stages:
            timing = stages.submit(run_all, bench.measure, ready, workers=1)
            crew = {"workers": max(1, cores * 3 // 4), "niceness": 10} if gpu else {"workers": 1}
            # Set by set, so that a run that is cut short leaves whole sets.
            sets = [case.set for case in cases]
            compiled = sorted(slowest_first(peers, "torch.compile"), key=lambda p: sets.index(p.case.set))
            stages.submit(run_all, bench.measure, compiled, **crew).result()
            timing.result()
