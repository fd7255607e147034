"""The plain multiply-add loop, and the bound that it sets for any other way to form a product."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def widened(array: Array) -> Array:
    """In a type whose range and precision make it exact by comparison."""
    return array.astype(np.float64 if array.dtype == np.float32 else np.longdouble)


def plain_product(a: Array, b: Array) -> Array:
    """a @ b, term by term, with one rounding for each multiply-add."""
    left, right = widened(a), widened(b)
    total = np.zeros((*a.shape[:-1], b.shape[-1]), a.dtype)
    for k in range(a.shape[-1]):
        total = (left[..., k, None] * right[..., None, k, :] + total).astype(a.dtype)
    return total


@dataclass(frozen=True)
class Verdict:
    fault: str = ""
    share: float = 0
    """Of the bound that was used, by the RMS or the maximum, whichever is more."""


@dataclass(frozen=True)
class Exactly:
    plain: Array

    def judge(self, got: Array) -> Verdict:
        return Verdict(_difference(got, self.plain, np.full(got.shape, True)))


@dataclass(frozen=True)
class Within:
    """Errors are divided by `scale`, which for one product is the sum of its terms' magnitudes."""

    plain: Array
    exact: Array
    scale: Array
    allowance: float = 1
    """How many times the bound the errors may be."""

    def judge(self, got: Array) -> Verdict:
        finite = np.isfinite(self.plain)
        if fault := _difference(got, self.plain, ~finite | ~np.isfinite(got) | (self.scale == 0)):
            return Verdict(fault)
        measured = finite & np.isfinite(self.scale) & (self.scale > 0)
        if 2 * measured.sum() < measured.size:
            return Verdict("the data leave too few finite items to judge")
        ours, loops = (
            abs(items[measured] - self.exact[measured]) / self.scale[measured] for items in (got, self.plain)
        )
        epsilon = float(np.finfo(got.dtype).eps)  # 2^-23 for f32.
        faults, shares = [], []
        for name, measure, floor in (("RMS", _rms, epsilon), ("maximum", np.max, 4 * epsilon)):
            error, loop = float(measure(ours)), float(measure(loops))
            shares.append(error / max(2 * loop, floor))
            if not shares[-1] <= self.allowance:
                faults.append(f"{name} {error:.2e}, where the loop's is {loop:.2e} and the floor {floor:.2e}")
        return Verdict("; ".join(faults), max(shares))


def _rms(errors: Array) -> Any:
    return np.sqrt(np.mean(errors * errors))


def _difference(got: Array, plain: Array, among: Array) -> str:
    wrong = np.argwhere(among & (got != plain) & ~(np.isnan(got) & np.isnan(plain)))
    if len(wrong) == 0:
        return ""
    first = tuple(wrong[0])
    place = " ".join(str(index + 1) for index in first)
    return f"{len(wrong)} items differ; [{place}] is {got[first]}, where the loop gives {plain[first]}"
