"""Times each interface. Run as `python3 -m benchmarks.embedding` from the root, after `./dev test`."""

import argparse
import ctypes
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ..arguments import some_of
from ..binding import time_binding
from ..ours import ToolError

HERE = Path(__file__).parent


def _median(work: Callable[[], object], calls: int, rounds: int = 21) -> float:
    work()
    return statistics.median(timeit.repeat(work, number=calls, repeat=rounds)) / calls


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _c(build: Path, *arguments: str | Path) -> None:
    _run("cmake", "--build", build, "--target", "xir-calls")
    subprocess.run([build / "bin" / "xir-calls", *arguments], check=True)


def calls(build: Path) -> None:
    _c(build, "calls", build.resolve() / "lib" / "libxetal_ext_gpu.so")


def python(build: Path) -> None:
    """What Python adds to the same call from C: the median difference, as the two take turns."""
    _run("cmake", "--build", build, "--target", "xir-call", "_core")
    sys.path.insert(0, str(build / "python"))
    import xirc

    library = ctypes.CDLL(f"{build}/benchmarks/embedding/libxir-call.so")
    program, a = xirc.compile((HERE / "small.xir").read_text()), np.ones(16, np.float32)
    for device in ("opencl:0", "interp"):
        if library.open_small(device.encode()) or library.call_small():
            raise SystemExit(f"the call from C fails on {device}")
        functions: dict[str, Callable[..., object]] = {
            "session": program.session(device),
            "accel": xirc.accel("{ a b -> a + b }", device=device),
        }
        for name, function in functions.items():
            call = partial(function, a, a)
            added = (_median(call, 50, 1) - _median(library.call_small, 50, 1) for _ in range(201))
            print(f"Python, {name} on {device}: adds {statistics.median(added) * 1e6:.1f} us")


def transfers(build: Path) -> None:
    _c(build, "transfers")


def start(build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bundle, items = Path(folder, "small.bundle"), ",".join(["1"] * 16)
        _run(build / "bin" / "xirc", HERE / "small.xir", "-o", bundle)
        whole = partial(_run, build / "bin" / "xirrun", bundle, f"--bind=a={items}", f"--bind=b={items}")
        print(f"xirrun, a whole small run: {_median(whole, 1) * 1e3:.1f} ms")


def binding(build: Path) -> None:
    for suffix in (".bin", ".npy", ".xta"):
        time_binding(build / "bin", suffix)


def main() -> None:
    parts = {part.__name__: part for part in (calls, python, start, binding, transfers)}
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.embedding", description=__doc__)
    parser.add_argument("--only", type=some_of(list(parts)), default=list(parts), help=", ".join(parts))
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    options = parser.parse_args()
    try:
        for name in options.only:
            parts[name](options.build)
            sys.stdout.flush()
    except ToolError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
