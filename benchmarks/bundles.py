"""xirc's side of the suite: compiling into a folder, and running that folder on any machine."""

import json
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .jobs import Arrays
from .lab import DTYPES, Lab
from .ours import ToolError, call, pack_runner, run_packed
from .records import Timing
from .suite import Case

_SHARED_MEMORY = Path("/dev/shm")
_LARGEST_CASE_BYTES = 4 << 30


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


def save_inputs(lab: Lab, inputs: Arrays, scratch: Path) -> None:
    for i, array in enumerate(inputs):
        lab.save(array, scratch / f"input{i}.bin")


def file_flags(case: Case, scratch: Path) -> list[str]:
    """Has xirrun read what `save_inputs` wrote, and write its outputs beside them."""
    return [
        *(f"--bind={i + 1}={scratch}/input{i}.bin" for i in range(len(case.inputs))),
        *(f"--output={i + 1}={scratch}/output{i}.bin" for i in range(len(case.outputs))),
    ]


@dataclass(frozen=True)
class Runner:
    lab: Lab
    folder: Path
    device: str
    flags: Sequence[str]
    variants: Sequence[str] | None
    profile: bool

    def _xirrun(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return run_packed(self.folder / "xirrun", f"--device={self.device}", *arguments, *self.flags)

    def on_gpu(self) -> bool:
        devices = run_packed(self.folder / "xirrun", "--list-devices").stdout.splitlines()
        return any(line.startswith(f"{self.device} ") and "(GPU, " in line for line in devices)

    def absent_variants(self, cases: Sequence[Case]) -> set[str]:
        """Those that were asked for, and that none of the cases has."""
        return set(self.variants or ()) - {v or "plain" for case in cases for v in self._bundles(case)}

    def _bundles(self, case: Case) -> dict[str, Path]:
        paths = (self.folder / case.set).glob(f"{case.name}.*bundle")
        found = {path.stem.partition(".")[2]: path for path in paths}
        return {
            v: found[v] for v in sorted(found) if self.variants is None or (v or "plain") in self.variants
        }

    def _measure(self, case: Case, bundle: Path, scratch: Path, reference: Any) -> tuple[Timing, Any, str]:
        arguments = file_flags(case, scratch)
        bench = json.loads(self._xirrun(bundle, "--bench", *arguments).stdout)
        if self.lab.gpu and self.lab.device() not in bench["device"]:
            raise ToolError(f"ran on {bench['device']}, not on {self.lab.device()}")
        outputs = tuple(
            np.memmap(scratch / f"output{i}.bin", DTYPES[port.scalar], "r+", shape=(math.prod(port.shape),))
            for i, port in enumerate(case.outputs)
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
            save_inputs(self.lab, inputs, Path(scratch))
            reference = self.lab.reference(case, inputs)
            self.lab.release()
            for variant, bundle in bundles.items():
                try:
                    yield Result(case, variant, *self._measure(case, bundle, Path(scratch), reference))
                except ToolError as error:
                    yield Result(case, variant, note=f"xirrun: {error}")
