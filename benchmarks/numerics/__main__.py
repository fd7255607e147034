"""Checks the accuracy of products. Run as `python3 -m benchmarks.numerics` from the repository's root."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

from ..arguments import some_of
from ..ours import ToolError, call, pack_runner, run_packed
from .bound import Verdict
from .cases import FORMS, Case, Expectation, Form

_TARGETS = ("nvidia-sm90", "nvidia-sm80", "gpu", "emulated")
_CORES = len(os.sched_getaffinity(0))
_MOST_PROCESSES = 8  # A driver starts them one after another.
_RUNNER = "xir-batch"
_ON_THE_UNIT = "Products run on the matrix unit."
_PACKED = "it lays out a factor once"
_HALVED = "in f16 pieces"


def _fault_in(plan: str, form: Form, target: str) -> str:
    """How the plan misses the path that the form is meant to test, if it does."""
    main = [kernel for kernel in plan.split(" computes ")[1:] if _PACKED not in kernel]
    if len(main) != (2 if form.split > 1 else 1) or _ON_THE_UNIT not in main[0]:
        return "is not one kernel on the matrix unit"
    fetches = target != "nvidia-sm80"  # Packed tiles are fetched by bulk copies.
    for words, wanted in (_PACKED, form.packs and fetches), (_HALVED, form.halves and fetches):
        if (words in plan) != wanted:
            return f"should {'' if wanted else 'not '}say '{words}'"
    return ""


def _compile_one(form: Form, target: str, options: argparse.Namespace) -> bool:
    """False if the plan has a fault, since the run would then prove nothing."""
    real = "gpu" if target == "emulated" else target
    # One slow unit makes the matrix unit and packing worth their cost at sizes that NumPy can follow.
    settings = [f"[target.{real}]", "units = 1", "gigaops_per_second = 30"]
    if target == "emulated":
        settings += ['matrix = "emulated"', "local_bytes = 204800"]
    schedule, bundle = (options.folder / f"{form.name}.{target}.{kind}" for kind in ("toml", "bundle"))
    schedule.write_text("\n".join([*settings, '[kernel."*"]', f"split = {form.split}", ""]))
    command = [options.tools / "xirc", "-", "-o", bundle, f"--target={real}", f"--schedule={schedule}"]
    plan = call([*command, "--print-after=plan"], input=form.text()).stderr
    if target != "gpu" and (fault := _fault_in(plan, form, target)):
        print(f"{form.name} for {target} {fault}:\n{plan}")
        return False
    return True


def _compile(options: argparse.Namespace) -> bool:
    pack_runner(options.tools / _RUNNER, options.folder)
    jobs = product(options.only, options.targets)
    with ThreadPoolExecutor(_CORES) as threads:
        return all(list(threads.map(lambda job: _compile_one(FORMS[job[0]], job[1], options), jobs)))


def _expectation(form: str, draw: str) -> Expectation:
    """Takes names, which can be sent to another process."""
    return Case(FORMS[form], draw).expectation()


def _run_on_device(cases: Sequence[Case], options: argparse.Namespace, scratch: Path) -> None:
    """Leaves SCRATCH/CASE.TARGET.npy. Processes overlap, as most of their time goes to building kernels."""
    folder, bundles = options.folder.resolve(), dict[Path, str]()
    for case in cases:
        inputs = [scratch / f"{case}.{i}.npy" for i in range(len(case.form.shapes))]
        for i, array in enumerate(case.operands()):
            np.save(inputs[i], array.T if i in case.form.turned else array)
        for target in options.targets:
            bundle = folder / f"{case.form.name}.{target}.bundle"
            paths = [bundle, scratch / f"{case}.{target}.npy", *inputs]
            bundles[bundle] = bundles.get(bundle, "") + " ".join(f'"{path}"' for path in paths) + "\n"
    count = min(_CORES, _MOST_PROCESSES, len(bundles))
    shares = ["".join(list(bundles.values())[i::count]) for i in range(count)]
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(lambda lines: run_packed(folder / _RUNNER, options.device, stdin=lines), shares))


def _report(verdicts: dict[tuple[str, str], dict[str, Verdict]]) -> bool:
    print(f"{'form':<18}{'target':<13}{'passed':>8}  most of the bound used")
    faults = []
    for (form, target), by_draw in verdicts.items():
        worst = max(by_draw, key=lambda draw: by_draw[draw].share)
        used = f"{by_draw[worst].share:.2f} on {worst}" if by_draw[worst].share else ""
        passed = f"{sum(not verdict.fault for verdict in by_draw.values())}/{len(by_draw)}"
        print(f"{form:<18}{target:<13}{passed:>8}  {used}")
        faults += [f"FAILED {form}_{draw} on {target}: {v.fault}" for draw, v in by_draw.items() if v.fault]
    print("\n".join(faults) or "every case is within the bound, or twice it for late ones on the matrix unit")
    return not faults


def _run(options: argparse.Namespace) -> bool:
    cases = [Case(FORMS[name], draw) for name in options.only for draw in FORMS[name].draws]
    verdicts: dict[tuple[str, str], dict[str, Verdict]] = {}
    with ProcessPoolExecutor(_CORES) as processes, tempfile.TemporaryDirectory() as scratch:
        expectations = processes.map(_expectation, [c.form.name for c in cases], [c.draw for c in cases])
        _run_on_device(cases, options, Path(scratch))
        for case, expectation in zip(cases, expectations, strict=True):
            for target in options.targets:
                verdict = case.held_to(expectation, target).judge(np.load(f"{scratch}/{case}.{target}.npy"))
                verdicts.setdefault((case.form.name, target), {})[case.draw] = verdict
    return _report(verdicts)


def main() -> int:
    steps = {"check": [_compile, _run], "compile": [_compile], "run": [_run]}
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.numerics", description=__doc__)
    parser.add_argument("command", choices=steps, help="check is compile, then run with the same choices")
    parser.add_argument("--targets", type=some_of(_TARGETS), default=_TARGETS[:3], help=", ".join(_TARGETS))
    parser.add_argument("--only", type=some_of(list(FORMS)), default=list(FORMS), help=", ".join(FORMS))
    parser.add_argument("--tools", type=Path, default=Path("build/bin"), help="holds xirc and xir-batch")
    parser.add_argument("--folder", type=Path, default=Path("build/numerics"), help="where bundles go")
    parser.add_argument("--device", default="opencl:0")
    options = parser.parse_args()
    try:
        outcomes = [step(options) for step in steps[options.command]]
    except ToolError as error:
        sys.exit(str(error))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
