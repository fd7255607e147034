"""Worker processes with a time limit per task, and the lock that gives one of them the device."""

import fcntl
import multiprocessing
import os
import queue
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


_held: set[Path] = set()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Holds the device, and may nest. Waiting for it does not count against the task's time limit."""
    if folder in _held:
        yield
        return
    with (folder / "device.lock").open("w") as lock:
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        fcntl.flock(lock, fcntl.LOCK_EX)
        signal.setitimer(signal.ITIMER_REAL, left)
        _held.add(folder)
        try:
            yield
        finally:
            _held.remove(folder)


def _limited(work: Callable[[Task], Result], task: Task, seconds: float) -> Result | str:
    # The alarm's default action ends the process, which is the only way to stop a compiler in native code.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return work(task)
    except Exception as error:  # A peer may fail in any way, and the others must still be timed.
        return f"{type(error).__name__}: {error}"[:300]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_all(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    done: Callable[[Task, Result | str], None],
    *,
    workers: int,
    seconds: float,
    niceness: int = 0,
) -> None:
    """Calls `done`, from several threads, with each task's result or the reason why it has none."""
    waiting: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
    for task in [*tasks, *[None] * workers]:
        waiting.put(task)

    def serve_until_killed() -> bool:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os.nice, (niceness,)) as process:
            while (task := waiting.get()) is not None:
                try:
                    done(task, process.submit(_limited, work, task, seconds).result())
                except BrokenProcessPool:
                    done(task, f"crashed, or took more than {seconds:g} s")
                    return True
        return False

    def serve() -> None:
        while serve_until_killed():
            pass

    with ThreadPoolExecutor(workers) as threads:
        for thread in [threads.submit(serve) for _ in range(workers)]:
            thread.result()
