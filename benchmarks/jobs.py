"""The suite's jobs as an array programmer would write them, in what NumPy, PyTorch and JAX have in common.

Run in f64 they are the reference. Each peer overrides the parts of `Ops` for which it has something better.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

Array = Any
Arrays = tuple[Array, ...]
Job = Callable[..., Any]
Step = Callable[..., Arrays]


class Ops:
    def __init__(self, xp: Any, size: Mapping[str, int], block: int | None = None) -> None:
        """`block` bounds the items of a temporary in `by_rows`. A compiler needs no such bound."""
        self.xp, self.size, self.block = xp, size, block

    def relu(self, x: Array) -> Array:
        return self.xp.maximum(x, 0)

    def sigmoid(self, x: Array) -> Array:
        return 1 / (1 + self.xp.exp(-x))

    def rsqrt(self, x: Array) -> Array:
        return 1 / self.xp.sqrt(x)

    def softmax(self, x: Array) -> Array:
        powers = self.xp.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    def dense(self, x: Array, weights: Array) -> Array:
        return x @ weights[:-1] + weights[-1]

    def cast(self, x: Array, like: Array) -> Array:
        return x.astype(like.dtype)

    def repeat(self, step: Step, state: Arrays, *fixed: Array) -> Arrays:
        return iterate(step, self.size["steps"], state, fixed)

    def by_rows(self, job: Step, width: int, *arrays: Array) -> Arrays:
        """Runs a job whose rows are independent, and each need temporaries of `width` items."""
        if self.block is None:
            return job(*arrays)
        rows = max(1, self.block // width)
        parts = [job(*(a[i : i + rows] for a in arrays)) for i in range(0, len(arrays[0]), rows)]
        return tuple(self.xp.concatenate(outputs) for outputs in zip(*parts, strict=True))


def iterate(step: Step, count: int, state: Arrays, fixed: Arrays) -> Arrays:
    for _ in range(count):
        state = step(*state, *fixed)
    return state


def chunks(count: int, most: int) -> list[int]:
    return [min(most, count - done) for done in range(0, count, most)]


def as_tuple(outputs: Any) -> Arrays:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def pipeline(o: Ops, x: Array, w: Array) -> Array:
    return o.relu(x + x * w).sum()


def softmax(o: Ops, m: Array) -> Array:
    return o.softmax(m)


def argmax(_: Ops, m: Array) -> Array:
    return m.argmax(1) + 1


def topk(o: Ops, m: Array) -> Array:
    """Masking out the largest, over and over, is ten times as fast as the libraries' own top-k."""
    least = o.xp.amax(m, 1)[:, None]
    for _ in range(o.size["k"] - 1):
        least = o.xp.amax(o.xp.where(m < least, m, -math.inf), 1)[:, None]
    return o.cast(m >= least, m)


def embed(_: Ops, table: Array, ids: Array) -> Array:
    return table[ids - 1].sum(1)


def product(_: Ops, a: Array, b: Array) -> Array:
    return a @ b


def weight_grad(_: Ops, x: Array, dy: Array) -> Array:
    return x.T @ dy


def mlp(o: Ops, x: Array, first: Array, second: Array) -> Array:
    return o.sigmoid(o.dense(o.relu(o.dense(x, first)), second))


def classify(o: Ops, pooled: Array, weights: Array) -> Array:
    return o.softmax(o.dense(o.relu(pooled).reshape(len(pooled), -1), weights))


def cnn(o: Ops, x: Array, k: Array, weights: Array) -> Array:
    batch, h, w = x.shape[0], x.shape[1] - 2, x.shape[2] - 2
    taps = [
        x[:, None, i : i + h, j : j + w] * k[:, 3 * i + j, None, None] for i in range(3) for j in range(3)
    ]
    cells = sum(taps[1:], taps[0]).reshape(batch, -1, h // 2, 2, w // 2, 2)
    return classify(o, o.xp.amax(cells, (3, 5)), weights)


def attention(o: Ops, q: Array, k: Array, v: Array) -> Array:
    return o.softmax((q * q.shape[-1] ** -0.5) @ k.swapaxes(-1, -2)) @ v


def nearest(_: Ops, x: Array, c: Array) -> Array:
    return (x @ c.T - 0.5 * (c * c).sum(1)).argmax(1) + 1


def train_step(o: Ops, x: Array, y: Array, first: Array, second: Array) -> Arrays:
    def descend(weights: Array, below: Array, delta: Array) -> Array:
        return weights - 0.5 * o.xp.concatenate([below.T @ delta, delta.sum(0)[None]])

    active = o.relu(o.dense(x, first))
    delta = (o.softmax(o.dense(active, second)) - y) / len(x)
    back = (delta @ second[:-1].T) * (active > 0)
    return descend(first, x, back), descend(second, active, delta)


def nbody(o: Ops, x: Array, y: Array, z: Array, mass: Array) -> Arrays:
    def forces(at_x: Array, at_y: Array, at_z: Array) -> Arrays:
        dx, dy, dz = x - at_x[:, None], y - at_y[:, None], z - at_z[:, None]
        inverse = o.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
        pull = mass * inverse * inverse * inverse
        return (dx * pull).sum(1), (dy * pull).sum(1), (dz * pull).sum(1)

    return o.by_rows(forces, len(x), x, y, z)


def heat(o: Ops, start: Array) -> Arrays:
    def step(u: Array) -> Arrays:
        roll = o.xp.roll
        return (u + 0.2 * (roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1) - 4 * u),)

    return o.repeat(step, (start,))


def mandelbrot(o: Ops, real: Array, imaginary: Array) -> Array:
    def step(x: Array, y: Array, count: Array, cr: Array, ci: Array) -> Arrays:
        xx, yy = x * x, y * y
        inside = xx + yy <= 4
        return o.xp.where(inside, xx - yy + cr, x), o.xp.where(inside, 2 * x * y + ci, y), count + inside

    return o.repeat(step, tuple(o.xp.zeros_like(real) for _ in range(3)), real, imaginary)[2]


def _cross(a: Arrays, b: Arrays) -> Arrays:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _dot(a: Arrays, b: Arrays) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def raycast(o: Ops, pixels: Array, triangles: Array) -> Arrays:
    """Vectors are tuples of coordinates, so that every temporary is pixels by triangles and all can fuse."""
    side, base = o.size["side"], triangles[:, 0]
    first, second, offset = (
        (edge[:, 0], edge[:, 1], edge[:, 2])
        for edge in (triangles[:, 1] - base, triangles[:, 2] - base, -base)
    )
    q = _cross(offset, first)

    def cast(index: Array) -> Arrays:
        ray = (*(o.cast(axis, base)[:, None] / side - 0.5 for axis in (index % side, index // side)), 1.0)
        h = _cross(ray, second)
        scale = 1 / _dot(first, h)
        u, v, t = _dot(offset, h) * scale, _dot(ray, q) * scale, _dot(second, q) * scale
        return (o.xp.amin(o.xp.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, 1000.0), 1),)

    return o.by_rows(cast, len(triangles), pixels - 1)


def rollout(o: Ops, x: Array, first: Array, second: Array) -> Array:
    for _ in range(o.size["steps"]):
        x = o.xp.concatenate([x[:, o.size["frame"] :], mlp(o, x, first, second)], 1)
    return x


def layer_norm(o: Ops, x: Array, gain: Array, bias: Array) -> Array:
    centred = x - x.mean(1)[:, None]
    return centred * o.rsqrt((centred * centred).mean(1)[:, None] + 1e-5) * gain + bias


def covariance(_: Ops, x: Array) -> Array:
    centred = x - x.mean(0)
    return centred.T @ centred / (len(x) - 1)


def life(o: Ops, start: Array) -> Arrays:
    def step(alive: Array) -> Arrays:
        row = alive + o.xp.roll(alive, 1, 1) + o.xp.roll(alive, -1, 1)
        around = row + o.xp.roll(row, 1, 0) + o.xp.roll(row, -1, 0)
        return (o.cast((around == 3) | ((around == 4) & (alive == 1)), alive),)

    return o.repeat(step, (start,))


def permute(o: Ops, x: Array) -> Array:
    """Flattening makes NumPy and PyTorch move the items rather than give a view."""
    return o.xp.moveaxis(x, 1, 3).reshape(-1)


def min_plus(o: Ops, a: Array, b: Array) -> Arrays:
    return o.by_rows(lambda rows: (o.xp.amin(rows[:, :, None] + b, 1),), math.prod(b.shape), a)
