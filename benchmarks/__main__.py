"""Times xirc beside NumPy, PyTorch and JAX. Run as `python3 -m benchmarks` from the repository's root."""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from . import bundles, chart, ours, peers, records, report, scale, suite
from .arguments import some_of
from .lab import open_lab
from .records import Record


def _cases(options: argparse.Namespace) -> list[suite.Case]:
    cases = suite.select(options.sets, options.only)
    if options.f32:
        cases = [case for case in cases if not case.needs_f64]
    return cases or sys.exit("those sets hold none of those programs")


def _on_gpu(options: argparse.Namespace) -> bool:
    return any(name in suite.GPU_SETS for name in options.sets)


def _compile(options: argparse.Namespace) -> bool:
    flags = shlex.split(options.xirc_flags)
    return bundles.compile_all(_cases(options), options.tools, options.folder, options.variant, flags)


def _peers_for(cases: list[suite.Case], runner: bundles.Runner, options: argparse.Namespace) -> list[Record]:
    """The records of this GPU, and the timings that are taken now."""
    lab = runner.lab
    known = records.recorded(lab.device()) if lab.gpu else []
    missing = [case for case in cases if options.peers == "all" or not records.best(known, case)]
    if not missing or options.peers == "none":
        return known
    if not lab.gpu and runner.on_gpu():
        sys.exit(f"{runner.device} is a GPU, but these sets' peers run on the CPU; choose another --device")
    record = Record(lab.device(), peers.versions())
    peers.measure(missing, record, lab.gpu, options.limit, save=lambda: None)
    return [*known, record]


def _run(options: argparse.Namespace) -> bool:
    cases, lab, flags = _cases(options), open_lab(_on_gpu(options)), shlex.split(options.xirrun_flags)
    folder = options.folder.resolve()
    runner = bundles.Runner(lab, folder, options.device, flags, options.variants, options.time)
    if absent := runner.absent_variants(cases):
        sys.exit(f"{options.folder} has no variant {', '.join(sorted(absent))} of those programs")
    known = _peers_for(cases, runner, options)
    rows = []
    print(report.HEADER)
    for result in (result for case in cases for result in runner.run(case)):
        rows.append(report.summarise(result, known))
        print(report.line(rows[-1]), flush=True)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1) + "\n")
    print(report.totals(rows))
    return all(row["correct"] for row in rows)


def _record(options: argparse.Namespace) -> bool:
    cases, lab = _cases(options), open_lab(_on_gpu(options))
    here = Record(lab.device(), peers.versions())
    record = Record.load(options.file) if options.file.exists() else here
    if (record.device, record.versions) != (here.device, here.versions):
        sys.exit(
            f"{options.file} is for {record.device} with {record.versions}, "
            f"and this is {here.device} with {here.versions}"
        )
    peers.measure(cases, record, lab.gpu, options.limit, save=lambda: record.save(options.file))
    return all(records.best([record], case) for case in cases)


def _emit(options: argparse.Namespace) -> bool:
    programs = {str(case): case for case in suite.select(suite.SETS, suite.NAMES)}
    if options.name not in programs and options.name not in scale.PROGRAMS:
        sys.exit(f"no program is called {options.name}; try h100/softmax or tracer-25k")
    sys.stdout.write(
        programs[options.name].text if options.name in programs else scale.PROGRAMS[options.name]()
    )
    return True


def _chart(options: argparse.Namespace) -> bool:
    sys.stdout.write(chart.draw(json.loads(options.rows.read_text())))
    return True


def _scale(options: argparse.Namespace) -> bool:
    scale.run(options.tools, options.only)
    return True


def _parser() -> argparse.ArgumentParser:
    choose, tools, place, build, limit, run = (argparse.ArgumentParser(add_help=False) for _ in range(6))
    choose.add_argument("--sets", type=some_of(suite.SETS), default=["h100"], help=", ".join(suite.SETS))
    choose.add_argument("--only", type=some_of(suite.NAMES), default=suite.NAMES, help="these programs")
    choose.add_argument("--f32", action="store_true", help="only the programs with no f64, as WebGPU needs")
    tools.add_argument("--tools", type=Path, default=Path("build/bin"), help="where xirc and xirrun are")
    place.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="where bundles go")
    build.add_argument("--variant", default="", help="write NAME.VARIANT.bundle beside NAME.bundle")
    build.add_argument("--xirc-flags", default="", help="for example --xirc-flags='--target gpu'")
    limit.add_argument("--limit", type=float, default=300, help="seconds that one peer may take")
    run.add_argument("--device", default="opencl:0")
    run.add_argument("--xirrun-flags", default="", help="for example --xirrun-flags='--code source'")
    run.add_argument("--variants", type=lambda text: text.split(","), help="only these; `plain` has no name")
    run.add_argument(
        "--peers", choices=("missing", "all", "none"), default="missing", help="which to time now"
    )
    run.add_argument("--time", action="store_true", help="add each kernel's time")
    run.add_argument("--json", type=Path, help="also write the rows here")

    parser = argparse.ArgumentParser(prog="python3 -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str,
        steps: Sequence[Callable[[argparse.Namespace], bool]],
        *parents: argparse.ArgumentParser,
        help: str,
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, parents=parents, help=help, description=help)
        sub.set_defaults(steps=steps)
        return sub

    command("suite", [_compile, _run], choose, tools, place, build, limit, run, help="compile, then run")
    command("compile", [_compile], choose, tools, place, build, help="put bundles and xirrun into a folder")
    command("run", [_run], choose, place, limit, run, help="time that folder beside the peers")
    command("record", [_record], choose, limit, help="time the peers into a file").add_argument(
        "file", type=Path
    )
    command("emit", [_emit], help="print a program, such as h100/softmax").add_argument("name")
    command("chart", [_chart], help="print the rows of --json as SVG").add_argument("rows", type=Path)
    command("scale", [_scale], tools, help="time xirc on very large programs").add_argument(
        "--only", type=some_of(list(scale.PROGRAMS)), default=list(scale.PROGRAMS)
    )
    return parser


def main() -> int:
    options = _parser().parse_args()
    try:
        outcomes = [step(options) for step in options.steps]
    except ours.ToolError as error:
        sys.exit(str(error))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
