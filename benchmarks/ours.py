"""xirc's side of the suite: compiling into a folder, and running that folder on any machine."""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .lab import DTYPES, Lab
from .records import Timing
from .suite import Case

# Every machine has its own of these, and they must match its loader and its OpenCL drivers.
_SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|OpenCL)\.so")
_SECONDS_PER_RUN = 120
_SHARED_MEMORY = Path("/dev/shm")
_LARGEST_CASE_BYTES = 4 << 30


class ToolError(Exception):
    """xirc or xirrun failed. The message is what it said."""


@dataclass(frozen=True)
class Result:
    case: Case
    variant: str
    timing: Timing | None = None
    bench: dict[str, Any] | None = None
    note: str = ""
    """Why there is no timing, or what `--time` said."""

    @property
    def correct(self) -> bool:
        return self.timing is not None and self.timing.within(self.case)


def call(command: Sequence[str | Path], **options: Any) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, **options)
    except subprocess.CalledProcessError as failure:
        raise ToolError(f"status {failure.returncode}: {failure.stderr.strip()[-600:]}") from None
    except (OSError, subprocess.TimeoutExpired) as failure:
        raise ToolError(str(failure)) from None


def pack_runner(tool: Path, folder: Path) -> None:
    """Copies a tool and its libraries into `folder`."""
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    call(["strip", "-o", folder / tool.name, tool])
    for name, path in re.findall(r"(\S+) => (/\S+)", call(["ldd", tool]).stdout):
        if not _SYSTEM_LIBRARY.match(name):
            shutil.copyfile(path, folder / "lib" / name)


def run_packed(tool: Path, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs a copy that `pack_runner` made."""
    libraries = filter(None, (str(tool.parent / "lib"), os.environ.get("LD_LIBRARY_PATH")))
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    return call([tool, *arguments], env=environment, input=stdin, timeout=_SECONDS_PER_RUN)


def compile_all(cases: Sequence[Case], tools: Path, folder: Path, variant: str, flags: Sequence[str]) -> bool:
    """Writes FOLDER/SET/NAME[.VARIANT].bundle, and an xirrun with its libraries. False if any fails."""

    def compile_one(case: Case) -> bool:
        source = folder / f"{case}.xir"
        bundle = source.with_suffix(f".{variant}.bundle" if variant else ".bundle")
        source.parent.mkdir(exist_ok=True)
        source.write_text(case.text)
        bundle.unlink(missing_ok=True)
        try:
            call([tools / "xirc", source, "-o", bundle, *flags])
        except ToolError as error:
            print(f"{case}: xirc: {error}")
        return bundle.exists()

    pack_runner(tools / "xirrun", folder)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return all(list(threads.map(compile_one, cases)))


@dataclass(frozen=True)
class Runner:
    lab: Lab
    folder: Path
    flags: Sequence[str]
    variants: Sequence[str] | None
    profile: bool

    def _xirrun(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return run_packed(self.folder / "xirrun", *arguments, *self.flags)

    def _bundles(self, case: Case) -> dict[str, Path]:
        paths = (self.folder / case.set).glob(f"{case.name}.*bundle")
        found = {path.stem.partition(".")[2]: path for path in paths}
        return {
            v: found[v] for v in sorted(found) if self.variants is None or (v or "plain") in self.variants
        }

    def _measure(self, case: Case, bundle: Path, scratch: Path, reference: Any) -> tuple[Timing, Any, str]:
        ports = case.outputs
        files = [scratch / f"output{i}.bin" for i in range(len(ports))]
        arguments = [
            *(f"--bind={i + 1}={scratch}/input{i}.bin" for i in range(len(case.inputs))),
            *(f"--output={i + 1}={file}" for i, file in enumerate(files)),
        ]
        bench = json.loads(self._xirrun(bundle, "--bench", *arguments).stdout)
        if self.lab.gpu and bench["device"].find(self.lab.device()) < 0:
            raise ToolError(f"ran on {bench['device']}, not on {self.lab.device()}")
        outputs = tuple(
            np.memmap(file, DTYPES[port.scalar], "r+", shape=(math.prod(port.shape),))
            for file, port in zip(files, ports, strict=True)
        )
        timing = Timing(bench["run_us"], self.lab.error(case, outputs, reference))
        profile = self._xirrun(bundle, "--time", "--repeat=5", *arguments).stderr if self.profile else ""
        return timing, bench, profile

    def run(self, case: Case) -> Iterator[Result]:
        bundles = self._bundles(case)
        if not bundles:
            yield Result(case, "", note=f"no bundle in {self.folder / case.set}")
            return
        roomy = _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).free > _LARGEST_CASE_BYTES
        with tempfile.TemporaryDirectory(dir=_SHARED_MEMORY if roomy else None) as scratch:
            inputs = self.lab.inputs(case)
            for i, array in enumerate(inputs):
                self.lab.save(array, Path(scratch, f"input{i}.bin"))
            reference = self.lab.reference(case, inputs)
            self.lab.release()
            for variant, bundle in bundles.items():
                try:
                    yield Result(case, variant, *self._measure(case, bundle, Path(scratch), reference))
                except ToolError as error:
                    yield Result(case, variant, note=f"xirrun: {error}")
