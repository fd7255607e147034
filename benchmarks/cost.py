"""The time that a function takes, and the time and memory that a command takes."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .ours import ToolError

# The rule of `xirrun --bench`, so that both sides of a ratio are timed alike.
_BURST, _ENOUGH_BURSTS = 10, 5
_LEAST_SECONDS, _MOST_SECONDS = 0.15, 5


def time_bursts(run: Callable[[], Any], wait: Callable[[Any], None]) -> float:
    """Microseconds per run: the median over bursts of ten runs and one wait."""
    bursts: list[float] = []
    first = time.perf_counter()
    while time.perf_counter() - first < (_MOST_SECONDS if len(bursts) < _ENOUGH_BURSTS else _LEAST_SECONDS):
        start = time.perf_counter()
        for _ in range(_BURST):
            outputs = run()
        wait(outputs)
        bursts.append(time.perf_counter() - start)
    return statistics.median(bursts) / _BURST * 1e6


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float
    """Its peak, which starts from that of this process. So large data is best made in another."""


def spend(*command: str | Path) -> Cost:
    """Raises ToolError if the command fails."""
    start = time.perf_counter()
    try:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    except OSError as failure:
        raise ToolError(str(failure)) from None
    with process:
        assert process.stderr
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise ToolError.of(process.returncode, said)
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def best_of(tries: int, *command: str | Path) -> Cost:
    return min(spend(*command) for _ in range(tries))
