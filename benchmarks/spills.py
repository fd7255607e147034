"""Counts the vectors that the CPU programs' innermost loops store on the stack, for AVX2 and for NEON.

Run as `python3 -m benchmarks.spills --neon FILE` from the repository's root. The kernels are compiled as
PoCL 3.1 compiles them, with LLVM 15 and PoCL's own built-in functions. NEON gets its preset.
"""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import suite
from .ours import ToolError, call

_LLVM = Path("/usr/lib/llvm-15/bin")
_POCL = Path("/usr/share/pocl")
_FLAGS = {
    "avx2": ["-target", "x86_64-pc-linux-gnu", "-march=haswell"],
    "neon": ["-target", "aarch64-unknown-linux-gnu", "-march=armv8-a", "-moutline-atomics"],
}
_SCHEDULES = {"avx2": [], "neon": ["--schedule", "neon"]}
_PRELUDE = f"""#include "{_POCL}/include/_builtin_renames.h"
#include <opencl-c.h>
__attribute__((const)) size_t group(int axis);
"""
_SPILL = re.compile(r"(mm\d|\bq\d).* (16|32)-byte (Folded )?Spill")


def _assembly(source: str, flags: list[str], library: Path) -> str:
    """Kernels become plain functions, since each has one work-item."""
    kernels = ",".join(re.findall(r"kernel void (\w+)", source))
    plain = re.sub(r"__attribute__\(\(reqd_work_group_size.*\nkernel ", "", source)
    language = ["-x", "cl", "-cl-std=CL1.2", "-cl-no-stdinc", "-Xclang", "-cl-ext=+cl_khr_fp64", "-w"]
    with tempfile.TemporaryDirectory() as folder:
        code = Path(folder, "code.bc")
        steps = ["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-", "-o", str(code)]
        call(
            [_LLVM / "clang", *language, *flags, *steps],
            input=_PRELUDE + plain.replace("get_group_id", "group"),
        )
        linked = call([_LLVM / "llvm-link", "-S", "--only-needed", code, library]).stdout
    passes = ["-passes=internalize,globaldce,default<O3>", f"-internalize-public-api-list={kernels}"]
    optimised = call([_LLVM / "opt", "-S", *passes, "-inline-threshold=5000"], input=linked).stdout
    return call([_LLVM / "llc", "-O3", "-relocation-model=pic"], input=optimised).stdout


def _innermost_loops(assembly: str) -> list[list[str]]:
    """The instructions of each, found by the comments that LLVM puts on blocks."""
    loops, innermost = defaultdict[str, list[str]](list), []
    for block in re.split(r"(?m)^(?=\.LBB|(?:#|//) %bb)", assembly):
        if (label := re.match(r"\.L(BB\w+):", block)) and "Inner Loop Header" in block:
            innermost.append(label[1])
        elif not (label := re.search(r"in Loop: Header=(\w+)", block)):
            continue
        loops[label[1]] += re.findall(r"(?m)^\t[a-z].*", block.split(".Lfunc_end")[0])
    return [loops[header] for header in innermost]


def _summary(assembly: str) -> str:
    loops = _innermost_loops(assembly)
    counts = [(sum(bool(_SPILL.search(line)) for line in loop), len(loop)) for loop in loops]
    spilling = ", ".join(f"{spills} in {length} instructions" for spills, length in counts if spills)
    return f"{len(loops)} loops; spills: {spilling or 'none'}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.spills", description=__doc__)
    parser.add_argument("--avx2", type=Path, default=_POCL / "kernel-x86_64-pc-linux-gnu-avx2.bc")
    parser.add_argument("--neon", type=Path, help="PoCL's built-ins, from Debian's libpocl2 for arm64")
    parser.add_argument("--sets", default="cpu", help="of the suite, separated by commas")
    parser.add_argument("--tools", type=Path, default=Path("build/bin"), help="holds xirc")
    options = parser.parse_args()
    try:
        for case in suite.select(options.sets.split(","), suite.NAMES):
            compiler = [options.tools / "xirc", "-", "--target", "cpu", "--emit", "opencl"]
            for name, flags in _FLAGS.items():
                if library := getattr(options, name):
                    source = call([*compiler, *_SCHEDULES[name]], input=case.text).stdout
                    summary = _summary(_assembly(source, flags, library))
                    print(f"{case!s:<22} {name}  {summary}", flush=True)
    except ToolError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
