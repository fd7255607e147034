"""Writes XIR as X_eTaL's lowering does: numbered names, shared subexpressions, bodies in hex.

A Value knows its type and shape, so that generators can broadcast without repeating sizes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Shape = tuple[int, ...]
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def spell(shape: Sequence[int]) -> str:
    return "[" + " ".join(map(str, shape)) + "]"


def hexed(text: str) -> str:
    return "x" + text.encode().hex()


class Program:
    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.lines: list[str] = []
        self._known: dict[str, Value] = {}

    def input(self, name: str, scalar: str, *shape: int) -> Value:
        self.inputs.append(Value(self, f"%{name}", scalar, shape))
        self.lines.append(f"%{name} = input {scalar} {spell(shape)}")
        return self.inputs[-1]

    def define(self, stem: str, operation: str, scalar: str, shape: Shape) -> Value:
        if operation not in self._known:
            self._known[operation] = value = Value(self, f"%{stem}_{len(self.lines)}", scalar, shape)
            self.lines.append(f"{value} = {operation}")
        return self._known[operation]

    def const(self, scalar: str, shape: Shape, *items: float) -> Value:
        text = " ".join(repr(float(item) if scalar[0] == "f" else int(item)) for item in items)
        return self.define("const", f"const {scalar} {spell(shape)} {text}", scalar, shape)

    def region(self, mode: str, body: Callable[..., Value], *arguments: Value) -> Value:
        """`mode` is `each` or `repeat:N`."""
        inner = Program()
        shapes = [argument.shape for argument in arguments]
        if mode == "each":
            shapes[0] = ()
        result = body(*(inner.input(f"arg{i}", a.scalar, *shapes[i]) for i, a in enumerate(arguments)))
        operation = f"region {mode} {' '.join(map(str, arguments))} body {hexed(inner.text(result))}"
        return self.define("region", operation, result.scalar, arguments[0].shape)

    def text(self, *outputs: Value) -> str:
        return "\n".join([*self.lines, *(f"output {value}" for value in outputs), ""])


@dataclass(frozen=True)
class Value:
    program: Program
    name: str
    scalar: str
    shape: Shape

    def __str__(self) -> str:
        return self.name

    def _derive(self, operation: str, shape: Shape, scalar: str = "", stem: str = "") -> Value:
        return self.program.define(stem or operation.split()[0], operation, scalar or self.scalar, shape)

    def _resized(self, axis: int, *lengths: int) -> Shape:
        return (*self.shape[: axis - 1], *lengths, *self.shape[axis:])

    def lift(self, other: Value | float) -> Value:
        return other if isinstance(other, Value) else self.program.const(self.scalar, (), other)

    def map(self, op: str, *others: Value | float) -> Value:
        operands = [self, *map(self.lift, others)]
        shape = max((operand.shape for operand in operands), key=len)
        scalar = "bool" if op in COMPARISONS else self.scalar
        return self._derive(f"map {op} {' '.join(map(str, operands))}", shape, scalar, op)

    def __add__(self, other: Value | float) -> Value:
        return self.map("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.map("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.map("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.map("div", other)

    def __radd__(self, other: float) -> Value:
        return self.lift(other) + self

    def __rsub__(self, other: float) -> Value:
        return self.lift(other) - self

    def __rmul__(self, other: float) -> Value:
        return self.lift(other) * self

    def __rtruediv__(self, other: float) -> Value:
        return self.lift(other) / self

    def __neg__(self) -> Value:
        return self.map("neg")

    def __and__(self, other: Value) -> Value:
        return self.map("and", other)

    def __or__(self, other: Value) -> Value:
        return self.map("or", other)

    def __matmul__(self, other: Value) -> Value:
        return self._derive(f"matmul {self} {other}", self.shape[:-1] + other.shape[1:])

    def select(self, yes: Value, no: Value) -> Value:
        return yes._derive(f"select {self} {yes} {no}", max(self.shape, yes.shape, no.shape, key=len))

    def cast(self, scalar: str) -> Value:
        return self._derive(f"cast {scalar} {self}", self.shape, scalar)

    def reduce(self, op: str, axis: int | None = None) -> Value:
        if axis is None:
            return self._derive(f"reduce {op} {self}", (), stem=op)
        return self._derive(f"reduce {op} axis={axis} {self}", self._resized(axis), stem=op)

    def take(self, count: int, axis: int = 1) -> Value:
        return self._derive(f"take {count} {_axis(axis)}{self}", self._resized(axis, abs(count)))

    def drop(self, count: int, axis: int = 1) -> Value:
        left = self.shape[axis - 1] - abs(count)
        return self._derive(f"drop {count} {_axis(axis)}{self}", self._resized(axis, left))

    def item(self, position: int) -> Value:
        """The item at `position`, from 0, along the first axis."""
        return self.drop(position).take(1).reshape(*self.shape[1:])

    def ravel(self) -> Value:
        return self._derive(f"ravel {self}", (math.prod(self.shape),))

    def reshape(self, *shape: int) -> Value:
        return self._derive(f"reshape {spell(shape)} {self}", shape)

    def transpose(self, *places: int) -> Value:
        order = places or range(len(self.shape), 0, -1)
        shape = tuple(length for _, length in sorted(zip(order, self.shape, strict=True)))
        return self._derive(" ".join(map(str, ["transpose", *places, self])), shape)

    def rotate(self, *amounts: int, axis: int = 1) -> Value:
        shape = self.shape if len(amounts) == 1 else (len(amounts), *self.shape)
        return self._derive(f"rotate {_axis(axis)}{' '.join(map(str, amounts))} {self}", shape)

    def lookup(self, positions: Value) -> Value:
        return self._derive(f"lookup {positions} {self}", self._resized(1, *positions.shape))

    def concat(self, other: Value | float, axis: int = 1) -> Value:
        other = self.lift(other)
        length = sum((value.shape or (1,))[axis - 1] for value in (self, other))
        return self._derive(f"concat {_axis(axis)}{self} {other}", self._resized(axis, length))

    def table(self, op: str, other: Value) -> Value:
        scalar = other.scalar if op == "right" else self.scalar
        return self._derive(f"table {op} {self} {other}", self.shape + other.shape, scalar, op)

    def across(self, length: int) -> Value:
        """Repeats each item along a new last axis."""
        return self.table("left", self.program.const("i64", (length,), 0))

    def down(self, length: int) -> Value:
        """Repeats the whole along a new first axis."""
        return self.program.const("i64", (length,), 0).table("right", self)

    def guard(self, message: str) -> Value:
        return self._derive(f"guard {self} {hexed(message)}", ())

    def predicated(self, op: str, *operands: Value) -> Value:
        """A map that is computed only if this bool holds."""
        operation = f"map {op} {' '.join(map(str, operands))}"
        return operands[0]._derive(f"predicated {self} {hexed(operation)}", operands[0].shape)

    def finite(self) -> Value:
        """This value, after the check that X_eTaL puts on numbers."""
        each = (self - self).map("eq", 0)
        every = each.ravel().cast("i64").reduce("mul", 1).map("eq", 1) if self.shape else each
        every.map("not").guard("numbers must be finite")
        return self


def _axis(axis: int) -> str:
    return "" if axis == 1 else f"axis={axis} "
