"""Operands that are hard for split precision. No finite sum of magnitudes overflows, so no order of the terms
does."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..builder import Shape
from .bound import Array

Arrays = tuple[Array, ...]


@dataclass(frozen=True)
class Source:
    random: np.random.Generator
    limits: np.finfo[Any]
    """Of the type that the operands will be rounded to."""

    def normal(self, shape: Shape) -> Array:
        return self.random.standard_normal(shape)

    def positive(self, shape: Shape) -> Array:
        return self.random.uniform(0.5, 1, shape)

    def whole(self, shape: Shape, most: int) -> Array:
        return self.random.integers(-most, most + 1, shape).astype(np.float64)

    def powers(self, shape: Shape, most: int) -> Array:
        return np.exp2(self.whole(shape, most))

    def sprinkled(self, array: Array, *items: Any) -> Array:
        """Rounded to the operands' type first, so that a NaN keeps its payload."""
        array = array.astype(self.limits.dtype)
        for item in items:
            array.flat[self.random.integers(array.size)] = item
        return array

    def nans(self) -> Array:
        """With the payloads that rounding by integer addition turns into an infinity and into a zero."""
        bits = np.array([np.inf, np.nan], self.limits.dtype).view(f"i{self.limits.dtype.itemsize}")
        return np.array([bits[0] + 1, np.iinfo(bits.dtype).max, bits[1]], bits.dtype).view(self.limits.dtype)


Draw = Callable[..., Arrays]
"""Takes a Source and the operands' shapes."""


def _normal(s: Source, *shapes: Shape) -> Arrays:
    return tuple(map(s.normal, shapes))


def _positive(s: Source, *shapes: Shape) -> Arrays:
    return tuple(map(s.positive, shapes))


def _scaled(*exponents: int) -> Draw:
    return lambda s, *shapes: tuple(np.ldexp(s.normal(x), e) for x, e in zip(shapes, exponents, strict=True))


def _wide(s: Source, *shapes: Shape) -> Arrays:
    return tuple(s.normal(shape) * s.powers(shape, 80 // len(shapes)) for shape in shapes)


def _balanced(s: Source, a: Shape, b: Shape) -> Arrays:
    """Every term matters, as in [1e13 1] times [1e-13 1]."""
    powers = s.powers(a[-1:], 50)
    return s.normal(a) * powers, s.normal(b) / powers[:, None]


def _dominant(s: Source, a: Shape, b: Shape) -> Arrays:
    """The large term comes last, where the loop rounds it only once."""
    left = s.normal(a)
    left[..., -1] *= 2.0**30
    return left, s.normal(b)


def _late(back: int) -> Draw:
    """A large term comes so late that the loop rounds it few times, among others that all round one way."""

    def draw(s: Source, a: Shape, b: Shape) -> Arrays:
        left = s.positive(a)
        left[..., -back] *= 1024 * a[-1]
        return left, s.positive(b)

    return draw


def _repeated(s: Source, a: Shape, b: Shape) -> Arrays:
    """An item's terms are equal, so their errors do not average out."""
    return s.normal((*a[:-1], 1)) * np.ones(a), s.normal((*b[:-2], 1, b[-1])) * np.ones(b)


def _cancelling(s: Source, a: Shape, b: Shape) -> Arrays:
    """Each odd term all but undoes the one before it."""
    left, right, pairs = s.normal(a), s.normal(b), a[-1] // 2 * 2
    left[..., 1:pairs:2] = -left[..., 0:pairs:2] * (1 + 8 * s.limits.eps * left[..., 1:pairs:2])
    right[..., 1:pairs:2, :] = right[..., 0:pairs:2, :]
    return left, right


def _scaled_lines(s: Source, a: Shape, b: Shape) -> Arrays:
    """Each row and column has a size of its own, and some hold only zeros."""
    rows, columns = (*a[:-1], 1), (*b[:-2], 1, b[-1])
    left = np.fmax(s.normal(a), 0) * s.powers(rows, 30) * (s.whole(rows, 4) != 0)
    return left, s.normal(b) * s.powers(columns, 30) * (s.whole(columns, 4) != 0)


def _idle_peaks(below: int) -> Draw:
    """Each line's greatest item meets a zero, so the sum is of items that scaling leaves small."""

    def draw(s: Source, a: Shape, b: Shape) -> Arrays:
        left, right = np.ldexp(s.positive(a), -below), np.ldexp(s.positive(b), -below)
        left[..., :2], right[..., 0, :], right[..., 1, :] = (1, 0), 0, 1
        return left, right

    return draw


def _lossy(s: Source, a: Shape, b: Shape) -> Arrays:
    """A few items of each line are tiny, and meet the peaks of the other; the rest are just large enough."""
    left, right = _idle_peaks(6)(s, a, b)
    left[..., 1], right[..., 0, :] = np.ldexp(left[..., 2], -20), np.ldexp(right[..., 2, :], -20)
    return left, right


def _subnormal_left(s: Source, a: Shape, b: Shape) -> Arrays:
    return _scaled(s.limits.minexp - 6, 55)(s, a, b)


def _subnormal_right(s: Source, a: Shape, b: Shape) -> Arrays:
    return _scaled(55, s.limits.minexp - 6)(s, a, b)


def _tiny_terms(above_least_normal: int) -> Draw:
    """The operands are normal, but their products, or those of their low pieces, are not."""

    def draw(s: Source, a: Shape, b: Shape) -> Arrays:
        half = (s.limits.minexp + above_least_normal) // 2
        return np.ldexp(s.positive(a), half), np.ldexp(s.positive(b), half)

    return draw


def _huge_operands(s: Source, a: Shape, b: Shape) -> Arrays:
    """The greatest of them rounds to infinity in a shorter type."""
    return s.sprinkled(s.positive(a) * s.limits.max, s.limits.max, -s.limits.max), np.ldexp(s.normal(b), -40)


def _huge_sums(s: Source, a: Shape, b: Shape) -> Arrays:
    root = math.sqrt(s.limits.max / a[-1])
    return s.positive(a) * root, s.positive(b) * root


def _outliers(s: Source, a: Shape, b: Shape) -> Arrays:
    """Only some tiles hold an extreme operand."""
    return s.sprinkled(s.normal(a), 2.0**100, s.limits.smallest_subnormal), s.normal(b)


def _infinities(s: Source, *shapes: Shape) -> Arrays:
    """Among whole numbers, whose low pieces are zero, and zeros, which turn an infinity into NaN."""
    return tuple(s.sprinkled(s.whole(shape, 3), np.inf, -np.inf) for shape in shapes)


def _nans(s: Source, *shapes: Shape) -> Arrays:
    return tuple(s.sprinkled(s.normal(shape), *s.nans()) for shape in shapes)


def _whole(s: Source, *shapes: Shape) -> Arrays:
    """As large as leaves every partial sum exact in f32."""
    terms = math.prod(shape[-1] for shape in shapes[:-1])
    return tuple(s.whole(shape, int((2**24 / terms) ** (1 / len(shapes)))) for shape in shapes)


def _ties(s: Source, *shapes: Shape) -> Arrays:
    return tuple(s.whole(shape, 1) * (s.random.random(shape) < 0.3) for shape in shapes)


def _tied_nans(s: Source, *shapes: Shape) -> Arrays:
    return tuple(s.sprinkled(array, *s.nans()) for array in _ties(s, *shapes))


LATE = {f"late{back}": _late(back) for back in (1, 16, 28)}
"""The matrix unit's own rounding exceeds the bound on these; see docs/numerics.md."""

PRODUCT: dict[str, Draw] = {
    "normal": _normal,
    "positive": _positive,
    "wide": _wide,
    "balanced": _balanced,
    "dominant": _dominant,
    "repeated": _repeated,
    "cancelling": _cancelling,
    "scaled_lines": _scaled_lines,
    "idle_peaks": _idle_peaks(22),
    "lossy": _lossy,
    **LATE,
    "subnormal_left": _subnormal_left,
    "subnormal_right": _subnormal_right,
    "subnormal_terms": _tiny_terms(-8),
    "tiny_terms": _tiny_terms(4),
    "huge_operands": _huge_operands,
    "huge_sums": _huge_sums,
    "outliers": _outliers,
    "infinities": _infinities,
    "nans": _nans,
    "whole": _whole,
}


def _wild_inputs(s: Source, x: Shape, *weights: Shape) -> Arrays:
    """A wild weight would reach every result."""
    return s.sprinkled(s.normal(x), np.inf, -np.inf, *s.nans()), *_normal(s, *weights)


MLP: dict[str, Draw] = {
    "normal": _normal,
    "positive": _positive,
    "wide": _wide,
    "huge_hidden": _scaled(45, 45, -60),
    "tiny_hidden": _scaled(-57, -57, 50),
    "wild_inputs": _wild_inputs,
    "whole": _whole,
}

ARGMAX: dict[str, Draw] = {"normal": _normal, "ties": _ties, "nans": _tied_nans, "infinities": _infinities}


def _values(draw: Callable[[Source, Shape], Array]) -> Draw:
    return lambda s, q, k, v: (s.normal(q), s.normal(k), draw(s, v))


def _rising(s: Source, q: Shape, k: Shape, v: Shape) -> Arrays:
    """Every tile raises the running maximum."""
    return s.positive(q), s.positive(k) * np.linspace(-8, 8, k[0])[:, None], s.normal(v)


def _infinite_keys(s: Source, q: Shape, k: Shape, v: Shape) -> Arrays:
    """The first half of every row's scores is -inf."""
    keys = s.normal(k)
    keys[: k[0] // 2, 0] = -np.inf
    return s.positive(q), keys, s.normal(v)


ATTENTION: dict[str, Draw] = {
    "normal": _normal,
    "peaked": _scaled(3, 2, 0),
    "rising": _rising,
    "huge_scores": _scaled(40, 40, 0),
    "large_values": _values(lambda s, v: np.ldexp(s.positive(v), 59)),
    "huge_values": _values(lambda s, v: s.positive(v) * (s.limits.max / 2)),
    "tiny_values": _values(lambda s, v: np.ldexp(s.positive(v), -110)),
    "wild_values": _values(lambda s, v: s.sprinkled(s.normal(v), np.inf, -np.inf, np.nan)),
    "infinite_keys": _infinite_keys,
    "wild_queries": _wild_inputs,
}


def _masked(bias: float, where: Callable[[Array, Array], Array]) -> Draw:
    """`where` takes an item's row and column, each as a share of its axis."""

    def draw(s: Source, q: Shape, k: Shape, v: Shape, mask: Shape) -> Arrays:
        row, column = np.indices(mask)
        return *_normal(s, q, k, v), np.where(where(row / mask[0], column / mask[1]), bias, 0)

    return draw


MASKED_ATTENTION: dict[str, Draw] = {
    "causal": _masked(-np.inf, lambda row, column: column > row),
    "first_tiles_masked": _masked(-np.inf, lambda _, column: column < 0.6),
    "first_tiles_faint": _masked(-1e30, lambda _, column: column < 0.6),
    "rows_masked": _masked(-np.inf, lambda row, _: row < 0.1),
}
