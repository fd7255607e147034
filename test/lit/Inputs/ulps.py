"""Fails unless a function of f32 on WebGPU is within some ulps of the true value: ulps.py FUNCTION ULPS."""

import math
import random
import struct
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

COUNT = 20000


def anywhere(least: int = -126, most: int = 126) -> float:
    return math.ldexp(random.uniform(1, 2), random.randint(least, most))


def signed(x: float) -> float:
    return random.choice((x, -x))


def power() -> tuple[float, float]:
    x = random.choice((anywhere(-20, 20), random.uniform(0.9, 1.1)))
    y = random.uniform(-85, 85) / math.log(x)
    return (x, y) if random.random() < 0.8 or abs(y) < 2 else (-x, math.trunc(y))


FUNCTIONS = {
    "div": (lambda a, b: a / b, lambda: (signed(anywhere(-60, 60)), signed(anywhere(-60, 60)))),
    "sqrt": (math.sqrt, lambda: (anywhere(),)),
    "exp": (math.exp, lambda: (random.uniform(-87, 88),)),
    "log": (math.log, lambda: (random.choice((anywhere(), random.uniform(0.5, 2))),)),
    "sin": (math.sin, lambda: (signed(random.choice((anywhere(), anywhere(-4, 16)))),)),
    "cos": (math.cos, lambda: (signed(random.choice((anywhere(), anywhere(-4, 16)))),)),
    "pow": (math.pow, power),
}


def main(name: str, bound: str) -> int:
    random.seed(1)
    exact, draw = FUNCTIONS[name]
    operands = [array("f", column) for column in zip(*(draw() for _ in range(COUNT)), strict=True)]
    names = [f"%x{i}" for i in range(len(operands))]
    text = (
        "".join(f"{x} = input f32 [{COUNT}]\n" for x in names)
        + f"%y = map {name} {' '.join(names)}\noutput %y\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["xirc", "-", "--target=webgpu", "-o", "p"], input=text, text=True, check=True, cwd=folder
        )
        run = ["xirrun", "p", "--device=webgpu:0", "--output=y=y.bin"]
        for i, items in enumerate(operands):
            Path(folder, f"{i}.bin").write_bytes(items.tobytes())
            run.append(f"--bind={i + 1}={i}.bin")
        subprocess.run(run, check=True, cwd=folder)
        got = struct.unpack(f"{COUNT}f", Path(folder, "y.bin").read_bytes())
    errors = []
    for y, *x in zip(got, *operands, strict=True):
        error = abs(y - exact(*x)) / math.ldexp(1, math.frexp(exact(*x))[1] - 24)
        errors.append((math.inf if math.isnan(error) else error, x))
    print(name, *max(errors))
    return max(errors)[0] > float(bound)


sys.exit(main(*sys.argv[1:]))
