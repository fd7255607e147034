"""Trains a classifier of handwritten digits, with its weights and Adam's moments resident on one device.

The pictures are scikit-learn's copy of E. Alpaydin and C. Kaynak's Optical Recognition of Handwritten Digits,
from the UCI Machine Learning Repository. Every fifth one is held out.
"""

import argparse
import hashlib
import random
import subprocess
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
WEIGHTS = 65 * 64 + 65 * 10
STEPS = 1500


def write_inputs(folder: Path) -> list[int]:
    """Saves the inputs of both programs, and gives the digits of the held-out pictures."""
    pictures, digits = load_digits(return_X_y=True)
    held_out = np.arange(len(digits)) % 5 == 0
    # Python promises this generator's numbers in every version, so the hash can be compared across machines.
    draw = random.Random(0).random
    arrays = {
        "pictures": pictures[~held_out] / 16,
        "digits": digits[~held_out],
        "held-out": pictures[held_out] / 16,
        "initial": np.array([(draw() - 0.5) / 2 for _ in range(WEIGHTS)]),
        "zeros": np.zeros(WEIGHTS),
    }
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [int(digit) for digit in digits[held_out]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:0", help="as for xirrun")
    parser.add_argument("--order", default="blocked", help="as for xirc")
    parser.add_argument("--tools", type=Path, default=BUILD / "bin", help="where xirc and xirrun are")
    parser.add_argument("--folder", type=Path, default=BUILD / "digits", help="where the files go")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    def call(tool: str, *arguments: str | Path) -> str:
        command = [options.tools.resolve() / tool, *arguments]
        result = subprocess.run(command, cwd=options.folder, stdout=subprocess.PIPE, text=True)
        if result.returncode != 0:
            raise SystemExit(result.returncode)
        return result.stdout

    def run(program: str, flags: str) -> str:
        call("xirc", HERE / f"{program}.xir", "--order", options.order, "-o", f"{program}.bundle")
        return call("xirrun", f"{program}.bundle", "--device", options.device, *flags.split())

    expected = write_inputs(options.folder)
    run(
        "step",
        f"""--bind pictures=pictures.npy --bind digits=digits.npy --bind steps={STEPS}
            --repeat {STEPS} --bind step=1 --advance step=1
            --bind weights=initial.npy --carry next_weights=weights --output next_weights=weights.bin
            --bind mean=zeros.npy --carry next_mean=mean --output next_mean=mean.bin
            --bind square=zeros.npy --carry next_square=square --output next_square=square.bin""",
    )
    seen = run("classify", "--bind pictures=held-out.npy --bind weights=weights.bin").split()
    right = sum(int(guess) == digit for guess, digit in zip(seen, expected, strict=True))
    print(f"held-out digits: {right} of {len(expected)} right ({right / len(expected):.1%})")
    print(f"weights: sha256 {hashlib.sha256((options.folder / 'weights.bin').read_bytes()).hexdigest()}")


if __name__ == "__main__":
    main()
