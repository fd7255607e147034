"""The time and memory that a command takes."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float
    """Its peak, which starts from that of this process. So large data is best made in another."""
    status: int


def spend(*command: str | Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, status)


def best_of(tries: int, *command: str | Path) -> Cost:
    """Exits if the command fails."""
    cost = min(spend(*command) for _ in range(tries))
    if cost.status != 0:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return cost
