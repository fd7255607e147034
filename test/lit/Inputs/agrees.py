"""Fails unless a program agrees with the interpreter: agrees.py TARGETS PROGRAM [XIRC FLAGS].

Inputs are seeded: floats from -1 to 1, and integers from 1 to 5, so that they can be positions and counts.
"""

import math
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

INPUT = re.compile(r"^%(\w+) = input (\w+) \[([\d ]*)\]", re.MULTILINE)


def item(scalar: str) -> float:
    if scalar == "bool":
        return random.randint(0, 1)
    return random.randint(1, 5) if scalar.startswith("i") else random.randint(-(2**20), 2**20) / 2**20


def choice(target: str) -> list[str]:
    return ["--device", "webgpu:0"] if target == "webgpu" else ["--target", target]


def main(targets: str, source: str, *flags: str) -> int:
    random.seed(1)
    text = sys.stdin.read() if source == "-" else Path(source).read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bundle = folder / "program.bundle"
        command = ["xirc", "-", "--target", targets, "-o", str(bundle), *flags]
        subprocess.run(command, input=text, text=True, check=True)
        run = ["xirrun", str(bundle), "--check"]
        for key, scalar, shape in INPUT.findall(text):
            count = math.prod(map(int, shape.split()))
            (folder / key).write_text(" ".join(str(item(scalar)) for _ in range(count)))
            run += ["--bind", f"{key}=@{folder / key}"]
        return max(
            subprocess.run([*run, *choice(target)], stdout=subprocess.DEVNULL, check=False).returncode != 0
            for target in targets.split(",")
        )


sys.exit(main(*sys.argv[1:]))
