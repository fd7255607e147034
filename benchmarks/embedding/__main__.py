"""Times each interface. Run as `python3 -m benchmarks.embedding` from the root, after `./dev test`."""

import argparse
import ctypes
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ..arguments import some_of

HERE = Path(__file__).parent
LARGE_ITEMS = 1 << 28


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


def _read(path: Path) -> None:
    block = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass


def _peak_bytes(*command: str | Path) -> int:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return usage.ru_maxrss * 1024


def _write_ones(path: Path, items: int) -> None:
    """In pieces, since a child's peak memory is at least its parent's."""
    piece = np.ones(min(items, 1 << 20), np.float32)
    with path.open("wb") as file:
        if path.suffix == ".npy":
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (items,)}
            )
        elif path.suffix == ".xta":
            file.write(struct.pack("<8sBB6xQ", b"XTLARR01", 1, 1, items))
        for _ in range(items // piece.size):
            file.write(piece.data)


def _cost_of_sum(build: Path, data: Path, items: int) -> tuple[float, int]:
    source = data.with_suffix(".xir")
    source.write_text(f"%x = input f32 [{items}]\n%sum = reduce add %x\noutput %sum\n")
    _run(build / "bin" / "xirc", source)
    _write_ones(data, items)
    command = (build / "bin" / "xirrun", source.with_suffix(".bundle"), f"--bind=x={data}")
    return _median(partial(_run, *command), 1, 5), _peak_bytes(*command)


def binding(build: Path) -> None:
    """What summing 1 GiB from the page cache adds to a whole xirrun, beside plain reads of the same file."""
    for suffix in (".bin", ".npy", ".xta"):
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, f"x{suffix}")
            (idle, _), (seconds, peak) = (_cost_of_sum(build, data, n) for n in (16, LARGE_ITEMS))
            reading = _median(partial(_read, data), 1, 5)
        added, memory = seconds - idle, peak / (4 * LARGE_ITEMS)
        print(
            f"xirrun, bind and sum 1 GiB of {suffix}: {added * 1e3:.0f} ms, "
            f"{added / reading:.2f}x reading it, in {memory:.2f}x its size"
        )


def main() -> None:
    parts = {part.__name__: part for part in (calls, python, start, binding, transfers)}
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.embedding", description=__doc__)
    parser.add_argument("--only", type=some_of(list(parts)), default=list(parts), help=", ".join(parts))
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.build)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
