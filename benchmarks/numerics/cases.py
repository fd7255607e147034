"""The programs under test. A form is a program at one size, and a case is a form on one kind of data."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..builder import Program, Shape, Value
from ..lab import DTYPES
from ..programs import pairs, row_argmax, row_softmax
from . import data
from .bound import Array, Exactly, Within, plain_product, widened

Expectation = Exactly | Within


@dataclass(frozen=True)
class Form:
    name: str
    scalar: str
    shapes: tuple[Shape, ...]
    build: Callable[..., Value]
    """Takes the inputs."""
    expect: Callable[..., Expectation]
    """Takes their arrays."""
    draws: Mapping[str, data.Draw]
    split: int = 1
    """The parts into which the product's terms are cut."""
    turned: tuple[int, ...] = ()
    """The positions of the inputs that are stored transposed."""
    packs: bool = False
    """Whether factors are laid out beforehand."""
    halves: bool = False
    """Whether a product tries f16 pieces first."""

    def text(self) -> str:
        program, inputs = Program(), []
        for i, shape in enumerate(self.shapes):
            value = program.input(f"in{i + 1}", self.scalar, *(shape[::-1] if i in self.turned else shape))
            inputs.append(value.transpose() if i in self.turned else value)
        return program.text(self.build(*inputs))


@dataclass(frozen=True)
class Case:
    form: Form
    draw: str

    def __str__(self) -> str:
        return f"{self.form.name}_{self.draw}"

    def operands(self) -> data.Arrays:
        dtype = np.dtype(DTYPES[self.form.scalar])
        source = data.Source(np.random.default_rng(zlib.crc32(str(self).encode())), np.finfo(dtype))
        return tuple(array.astype(dtype) for array in self.form.draws[self.draw](source, *self.form.shapes))

    def expectation(self) -> Expectation:
        with np.errstate(all="ignore"):
            expected = self.form.expect(*self.operands())
        return Exactly(expected.plain) if self.draw == "whole" else expected

    def held_to(self, expected: Expectation, target: str) -> Expectation:
        cut = self.draw in data.LATE and self.form.scalar == "f32" and target != "gpu"
        return replace(expected, allowance=2) if cut and isinstance(expected, Within) else expected


def _expect_product(a: Array, b: Array) -> Expectation:
    left, right = widened(a), widened(b)
    return Within(plain_product(a, b), left @ right, abs(left) @ abs(right))


def _batched(a: Value, b: Value) -> Value:
    return pairs("mul", a, b.transpose(1, 3, 2)).reduce("add", 4)


def _products(scalar: str) -> list[Form]:
    def form(name: str, m: int, k: int, n: int) -> Form:
        shapes = (m, k), (k, n)
        return Form(f"{name}_{scalar}", scalar, shapes, Value.__matmul__, _expect_product, data.PRODUCT)

    batches = (3, 128, 96), (3, 96, 64)
    return [
        form("plain", 128, 192, 128),
        form("short", 128, 29, 128),
        form("long", 128, 4096, 48),
        replace(form("transposed", 128, 192, 64), turned=(0, 1)),
        replace(form("turned_left", 256, 192, 64), turned=(0,)),
        form("ragged", 131, 77, 45),
        replace(form("split", 128, 2039, 48), split=8),
        replace(form("packed", 1031, 93, 29 if scalar == "f32" else 13), packs=True),
        Form(f"batched_{scalar}", scalar, batches, _batched, _expect_product, data.PRODUCT),
    ]


def _halved_products() -> list[Form]:
    def form(name: str, *shapes: Shape) -> Form:
        build = Value.__matmul__ if len(shapes[0]) == 2 else _batched
        return Form(name, "f32", shapes, build, _expect_product, data.PRODUCT, packs=True, halves=True)

    return [
        form("halves", (1031, 77), (77, 150)),
        form("long_halves", (1024, 1500), (1500, 300)),
        replace(form("turned_halves", (1100, 130), (130, 140)), turned=(0, 1)),
        form("batched_halves", (2, 1024, 96), (2, 96, 64)),
    ]


def _mlp(x: Value, first: Value, second: Value) -> Value:
    return (x @ first).map("max", 0) @ second


def _expect_mlp(x: Array, first: Array, second: Array) -> Expectation:
    """Each product may use its own bound, and the first's error passes through the second."""
    plain = plain_product(np.fmax(plain_product(x, first), 0), second)
    x, first, second = map(widened, (x, first, second))
    hidden = np.fmax(x @ first, 0)
    return Within(plain, hidden @ second, (abs(x) @ abs(first) + hidden) @ abs(second))


def _argmax(x: Value, centres: Value) -> Value:
    return row_argmax(x @ centres.transpose())


def _expect_argmax(x: Array, centres: Array) -> Expectation:
    scores = plain_product(x, centres.T)
    best = scores == np.fmax.reduce(scores, 1, keepdims=True)
    return Exactly(1 + np.where(best.any(1), best.argmax(1), len(centres)))


_TEMPERATURE = 0.125


def _attention(q: Value, k: Value, v: Value, mask: Value | None = None) -> Value:
    scores = (q @ k.transpose()) * _TEMPERATURE
    return row_softmax(scores + mask if mask else scores) @ v


def _softmax(scores: Array) -> Array:
    powers = np.exp(scores - np.fmax.reduce(scores, 1, keepdims=True))
    weights: Array = powers / powers.sum(1, keepdims=True)
    return weights


def _expect_attention(q: Array, k: Array, v: Array, mask: Array | float = 0) -> Expectation:
    """To first order, a score's error is a relative error in its weight, and in the weights' sum."""
    plain = plain_product(_softmax(plain_product(q, k.T) * _TEMPERATURE + mask), v)
    q, k, v = map(widened, (q, k, v))
    weights = _softmax(q @ k.T * _TEMPERATURE + mask)
    doubts = np.where(weights == 0, 0, weights * (abs(q) @ abs(k.T)) * _TEMPERATURE)
    return Within(plain, weights @ v, (weights * (1 + doubts.sum(1, keepdims=True)) + doubts) @ abs(v))


def _chains() -> list[Form]:
    even, ragged = ((128, 64), (512, 64), (512, 64)), ((67, 24), (229, 24), (229, 40))
    tall = (1031, 32), (229, 32), (229, 40)
    argmax = Form("argmax", "f32", ((200, 32), (301, 32)), _argmax, _expect_argmax, data.ARGMAX)
    attention = Form("attention", "f32", even, _attention, _expect_attention, data.ATTENTION)
    return [
        Form("mlp", "f32", ((200, 96), (96, 128), (128, 32)), _mlp, _expect_mlp, data.MLP),
        argmax,
        attention,
        replace(argmax, name="halved_argmax", shapes=((1031, 30), (301, 30)), packs=True, halves=True),
        replace(attention, name="packed_attention", shapes=tall, packs=True, halves=True),
        Form("masked", "f32", (*ragged, (67, 229)), _attention, _expect_attention, data.MASKED_ATTENTION),
    ]


FORMS = {form.name: form for form in (*_products("f32"), *_products("f64"), *_halved_products(), *_chains())}
