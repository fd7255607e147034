"""Times what a user waits for around a run: compiling, --check, text files, and binding a large file.

Run as `python3 -m benchmarks.waits` from the repository's root.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import suite
from .arguments import some_of
from .binding import time_binding
from .builder import spell
from .bundles import file_flags, save_inputs
from .cost import best_of, spend
from .lab import DTYPES, Lab
from .ours import ToolError, call

_TEXT_ITEMS = 2**22
_TRIES = 3


def _save_inputs(case: suite.Case, folder: Path) -> None:
    lab = Lab()
    save_inputs(lab, lab.inputs(case), folder)


def _save_noise(path: Path, scalar: str, shape: tuple[int, ...]) -> None:
    noise = np.random.default_rng(0).standard_normal(shape, dtype="float64" if scalar == "f64" else "float32")
    np.save(path, (noise * 1000 if scalar == "i64" else noise).astype(DTYPES[scalar], copy=False))


def _same_items(saved: Path, raw: Path) -> bool:
    return bool(np.load(saved).tobytes() == raw.read_bytes())


@dataclass(frozen=True)
class Bench:
    tools: Path
    folder: Path
    maker: ProcessPoolExecutor
    """A child's peak memory starts from its parent's, so arrays are made elsewhere."""

    def _compile(self, text: str, *flags: str) -> list[str | Path]:
        """The start of a command that runs the program."""
        source = self.folder / "program.xir"
        source.write_text(text)
        call([self.tools / "xirc", source, "--target", "cpu", *flags])
        return [self.tools / "xirrun", source.with_suffix(".bundle")]

    def compile(self, case: suite.Case) -> None:
        source = self.folder / "program.xir"
        source.write_text(case.text)
        bundle, text = (
            best_of(_TRIES, self.tools / "xirc", source, "--emit", kind) for kind in ("bundle", "opencl")
        )
        print(
            f"compile {case!s:<18} {bundle.seconds:5.2f} s, or {text.seconds * 1e3:3.0f} ms to OpenCL C",
            flush=True,
        )

    def check(self, case: suite.Case, order: str) -> bool:
        self.maker.submit(_save_inputs, case, self.folder).result()
        run = [*self._compile(case.text, "--order", order), *file_flags(case, self.folder)]
        try:
            spend(*run)  # Builds the kernels.
            cost = spend(*run, "--check")
        except ToolError as error:
            print(f"check {case.name:<12} FAILED with {error}", flush=True)
            return False
        print(f"check {case.name:<12} {cost.seconds:6.1f} s {cost.megabytes:6.0f} MB  passed", flush=True)
        return True

    def text(self, scalar: str, shape: tuple[int, ...], suffix: str) -> None:
        binary, text, raw = (self.folder / f"items{kind}" for kind in (".npy", suffix, ".bin"))
        self.maker.submit(_save_noise, binary, scalar, shape).result()
        kind = f"{scalar} {spell(shape)}"
        run = [*self._compile(f"%x = input {kind}\noutput %x\n"), "--device=interp"]
        writing = best_of(_TRIES, *run, f"--bind=x={binary}", f"--output=x={text}")
        reading = best_of(_TRIES, *run, f"--bind=x={text}", f"--output=x={raw}")
        if not self.maker.submit(_same_items, binary, raw).result():
            raise ToolError(f"{kind} does not read back from {suffix} as it was printed")
        size = text.stat().st_size / 1e6
        rates = f"printed at {size / writing.seconds:4.0f} MB/s, read at {size / reading.seconds:4.0f} MB/s"
        print(f"text {kind:<16} {suffix} {size:4.0f} MB: {rates}", flush=True)


def _time(bench: Bench, options: argparse.Namespace) -> bool:
    """False if a check fails."""
    if "compile" in options.parts:
        for case in suite.select(["h100", "cpu"], options.only):
            bench.compile(case)
    cases = suite.select(["cpu"], options.only) if "check" in options.parts else []
    verdicts = [bench.check(case, options.order) for case in cases]
    if "text" in options.parts:
        for scalar in ("f32", "f64", "i64"):
            bench.text(scalar, (_TEXT_ITEMS,), ".txt")
            for suffix in (".txt", ".csv"):
                bench.text(scalar, (_TEXT_ITEMS // 64, 64), suffix)
    if "bind" in options.parts:
        time_binding(options.tools, ".npy")
    return all(verdicts)


def main() -> int:
    parts = ["compile", "check", "text", "bind"]
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.waits", description=__doc__)
    parser.add_argument("--parts", type=some_of(parts), default=parts, help=", ".join(parts))
    parser.add_argument(
        "--only", type=some_of(suite.NAMES), default=suite.NAMES, help="compile and check these"
    )
    parser.add_argument("--order", default="any", help="check under this order")
    parser.add_argument("--tools", type=Path, default=Path("build/bin"), help="where xirc and xirrun are")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
        try:
            return 0 if _time(Bench(options.tools, Path(folder), maker), options) else 1
        except ToolError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
