"""How xirc's time and memory grow with the size of a program."""

import json
import random
import tempfile
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from .builder import Program, Value
from .cost import spend
from .programs import dot

_SPHERES = 8
_BOUNCES = 2
_FAR = 1000.0


def range_constant(count: int) -> str:
    """A frame's pixel numbers spelled out one by one, as X_eTaL writes a range."""
    p = Program()
    pixels = p.const("i64", (count,), *range(1, count + 1))
    gain = p.input("gain", "f64")
    return p.text(p.region("each", lambda pixel, k: pixel.map("mod", 1920).cast("f64") * k, pixels, gain))


def _trace(origin: Value, ray: Value, spheres: Value) -> tuple[Value, Value, Value]:
    """One bounce among spheres of four numbers each: the light gathered, and the next origin and ray."""
    best, centre = origin.lift(_FAR), origin
    for sphere in map(spheres.item, range(_SPHERES)):
        offset = (sphere.take(3) - origin).finite()
        along = dot(offset, ray)
        gap = (along * along - dot(offset, offset) + sphere.item(3) * sphere.item(3)).finite()
        crosses = gap.map("gt", 0)
        distance = along - crosses.predicated("sqrt", gap)
        nearer = crosses & distance.map("gt", 1e-6) & distance.map("lt", best)
        best, centre = nearer.select(distance, best), nearer.select(sphere.take(3), centre)
    hit = best.map("lt", _FAR)
    point = (origin + best * ray).finite()
    outward = point - centre
    normal = hit.predicated("div", outward, dot(outward, outward).map("sqrt"))
    return normal.item(1).map("max", 0), point, (ray - 2 * dot(ray, normal) * normal).finite()


def unrolled_tracer(values: int) -> str:
    """A ray tracer with every loop unrolled, of at least `values` values and a guard to every fifteen."""
    p = Program()
    eye, spheres = p.input("eye", "f64", 3), p.input("spheres", "f64", _SPHERES, 4)
    jitter = random.Random(0)
    pixels: list[Value] = []
    while len(p.lines) < values:
        aim = p.const("f64", (3,), jitter.uniform(-0.5, 0.5), jitter.uniform(-0.5, 0.5), 1)
        ray, light = aim / dot(aim, aim).map("sqrt"), eye.lift(0)
        origin = eye + 0.1 * aim
        for bounce in range(_BOUNCES):
            gathered, origin, ray = _trace(origin, ray, spheres)
            light = light + 0.5**bounce * gathered
        pixels.append(light)
    frame = pixels[0]
    for pixel in pixels[1:]:
        frame = frame.concat(pixel)
    return p.text(frame)


PROGRAMS: dict[str, Callable[[], str]] = {
    "range": partial(range_constant, 4_147_200),
    "tracer-25k": partial(unrolled_tracer, 25_000),
    "tracer-250k": partial(unrolled_tracer, 250_000),
}


def _write(name: str, path: Path) -> tuple[int, int]:
    text = PROGRAMS[name]()
    path.write_text(text)
    return text.count(" = "), text.count(" = guard ")


def _launches(steps: list[dict[str, Any]]) -> int:
    loops = [step["loop"] for step in steps if "loop" in step]
    inside = sum(max(1, loop["trips"]) * _launches(loop["body"]) for loop in loops)
    return inside + sum("launch" in step for step in steps)


def run(tools: Path, names: list[str]) -> None:
    columns = "{:<12} {:>9} {:>7} {:>7} {:>9} {:>8} {:>9} {:>8} {:>9} {:>9}"
    titles = "program,source MB,values,guards,opencl s,peak MB,bundle s,peak MB,bundle MB,launches"
    print(columns.format(*titles.split(",")))
    costs = {}
    # A child's peak memory starts from its parent's, so the programs are generated elsewhere.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        source, kernels, bundle = (Path(folder, f"program.{suffix}") for suffix in ("xir", "cl", "bundle"))
        for name in names:
            counts = writer.submit(_write, name, source).result()
            costs[name] = (
                spend(tools / "xirc", source, "--emit", "opencl", "-o", kernels),
                spend(tools / "xirc", source, "-o", bundle),
            )
            targets = json.loads(zipfile.Path(bundle, "manifest.json").read_text())["targets"]
            spent = [
                text for cost in costs[name] for text in (f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")
            ]
            sizes = [f"{path.stat().st_size / 1e6:.3f}" for path in (source, bundle)]
            launches = max(_launches(target["steps"]) for target in targets)
            print(columns.format(name, sizes[0], *counts, *spent, sizes[1], launches), flush=True)
    if {"tracer-25k", "tracer-250k"} <= costs.keys():
        text, whole = (
            b.seconds / a.seconds for a, b in zip(costs["tracer-25k"], costs["tracer-250k"], strict=True)
        )
        print(f"time for ten times the values: {text:.1f}x to OpenCL C, {whole:.1f}x to a bundle")
