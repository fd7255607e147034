"""The suite's programs in XIR, one generator each. Each defines values in `p` and gives the outputs."""

import math

from .builder import Program, Value

Outputs = Value | tuple[Value, ...]


def _dense(x: Value, weights: Value) -> Value:
    """The last row of `weights` is the bias."""
    return x @ weights.drop(-1) + weights.take(-1).ravel().down(x.shape[0])


def _row_wise(op: str, x: Value) -> Value:
    return x.reduce(op, len(x.shape)).across(x.shape[-1])


def row_softmax(x: Value) -> Value:
    powers = (x - _row_wise("max", x)).map("exp")
    return powers / _row_wise("add", powers)


def _is_row_max(x: Value) -> Value:
    return x.map("eq", _row_wise("max", x)).cast("f32")


def row_argmax(x: Value) -> Value:
    rows, width = x.shape
    best = _is_row_max(x)
    positions = x.program.const("f32", (width,), *range(1, width + 1)).down(rows)
    return (best * positions + (1 - best) * (width + 1)).reduce("min", 2).cast("i64")


def _layers(p: Program, width: int, hidden: int, out: int) -> tuple[Value, Value]:
    return p.input("wb1", "f32", width + 1, hidden), p.input("wb2", "f32", hidden + 1, out)


def _mlp(x: Value, first: Value, second: Value) -> Value:
    return 1 / (1 + (-_dense(_dense(x, first).map("max", 0), second)).map("exp"))


def dot(a: Value, b: Value) -> Value:
    return (a * b).reduce("add", 1)


def _cross(a: Value, b: Value) -> Value:
    return a.rotate(1) * b.rotate(2) - a.rotate(2) * b.rotate(1)


def pairs(op: str, a: Value, b: Value) -> Value:
    """Combines a[…, i, k] with b[…, j, k] into an array over […, i, j, k]."""
    *batch, i, k = range(1, len(a.shape) + 1)
    left = a.across(b.shape[-2]).transpose(*batch, i, k + 1, k)
    right = b.across(a.shape[-2]).transpose(*batch, k, k + 1, i)
    return left.map(op, right)


def pipeline(p: Program, n: int) -> Outputs:
    x, w = p.input("x", "f32", n), p.input("w", "f32", n)
    return (x + x * w).map("max", 0).reduce("add")


def softmax(p: Program, rows: int, width: int) -> Outputs:
    return row_softmax(p.input("m", "f32", rows, width))


def argmax(p: Program, rows: int, width: int) -> Outputs:
    return row_argmax(p.input("m", "f32", rows, width))


def topk(p: Program, rows: int, width: int, k: int) -> Outputs:
    rest = m = p.input("m", "f32", rows, width)
    span = (1 + m.reduce("max", 2) - m.reduce("min", 2)).across(width)
    for _ in range(k):
        rest = rest - span * _is_row_max(rest)
    return (m - rest).map("gt", 0).cast("f32")


def embed(p: Program, entries: int, width: int, bags: int, bag: int) -> Outputs:
    return p.input("t", "f32", entries, width).lookup(p.input("ids", "i64", bags, bag)).reduce("add", 2)


def matvec(p: Program, m: int, k: int) -> Outputs:
    return p.input("a", "f32", m, k) @ p.input("x", "f32", k)


def gemm_f32(p: Program, m: int, k: int, n: int) -> Outputs:
    return p.input("a", "f32", m, k) @ p.input("b", "f32", k, n)


def gemm_f64(p: Program, m: int, k: int, n: int) -> Outputs:
    return p.input("a", "f64", m, k) @ p.input("b", "f64", k, n)


def weight_grad(p: Program, batch: int, m: int, n: int) -> Outputs:
    return p.input("x", "f32", batch, m).transpose() @ p.input("dy", "f32", batch, n)


def mlp(p: Program, batch: int, width: int, hidden: int, out: int) -> Outputs:
    return _mlp(p.input("x", "f32", batch, width), *_layers(p, width, hidden, out))


def cnn(p: Program, batch: int, height: int, width: int, filters: int, classes: int) -> Outputs:
    h, w = height - 2, width - 2
    features = filters * (h // 2) * (w // 2)
    x = p.input("x", "f32", batch, height, width)
    k, weights = p.input("k", "f32", filters, 9), p.input("wb", "f32", features + 1, classes)
    shifted = x.rotate(-1, 0, 1, axis=3).rotate(-1, 0, 1, axis=3)
    windows = shifted.drop(-1, 4).drop(1, 4).drop(-1, 5).drop(1, 5).reshape(9, batch * h * w)
    maps = (k @ windows).reshape(filters, batch, h * w).transpose(2, 1, 3).reshape(batch, filters, h, w)
    cells = maps.map("max", 0).reshape(batch, filters, h // 2, 2, w // 2, 2)
    return row_softmax(_dense(cells.reduce("max", 6).reduce("max", 4).reshape(batch, features), weights))


def attention(p: Program, queries: int, keys: int, depth: int) -> Outputs:
    q = p.input("q", "f32", queries, depth)
    k, v = p.input("k", "f32", keys, depth), p.input("v", "f32", keys, depth)
    return row_softmax((q @ k.transpose()) * depth**-0.5) @ v


def nearest(p: Program, points: int, centres: int, depth: int) -> Outputs:
    x, c = p.input("x", "f32", points, depth), p.input("c", "f32", centres, depth)
    return row_argmax(x @ c.transpose() - (0.5 * (c * c).reduce("add", 2)).down(points))


def train_step(p: Program, batch: int, width: int, hidden: int, classes: int) -> Outputs:
    def descend(weights: Value, below: Value, delta: Value) -> Value:
        return weights - 0.5 * (below.transpose() @ delta).concat(
            delta.reduce("add", 1).reshape(1, delta.shape[1])
        )

    x, y = p.input("x", "f32", batch, width), p.input("y", "f32", batch, classes)
    first, second = _layers(p, width, hidden, classes)
    active = _dense(x, first).map("max", 0)
    delta = (row_softmax(_dense(active, second)) - y) / batch
    back = (delta @ second.drop(-1).transpose()) * active.map("gt", 0).cast("f32")
    return descend(first, x, back), descend(second, active, delta)


def nbody(p: Program, n: int) -> Outputs:
    *position, mass = (p.input(name, "f32", n) for name in ("x", "y", "z", "mass"))
    dx, dy, dz = (-axis.table("sub", axis) for axis in position)
    squared = dx * dx + dy * dy + dz * dz + 0.01
    pull = mass.down(n) / (squared * squared.map("sqrt"))
    return tuple((d * pull).reduce("add", 2) for d in (dx, dy, dz))


def heat(p: Program, height: int, width: int, steps: int) -> Outputs:
    def step(u: Value) -> Value:
        return u + 0.2 * (u.rotate(-1) + u.rotate(1) + u.rotate(-1, axis=2) + u.rotate(1, axis=2) - 4 * u)

    return p.region(f"repeat:{steps}", step, p.input("u", "f32", height, width))


def mandelbrot(p: Program, side: int, steps: int) -> Outputs:
    n = side * side

    def step(state: Value, cr: Value, ci: Value) -> Value:
        x, y, count = map(state.item, range(3))
        inside = (x * x + y * y).map("le", 4)
        x, y = inside.select(x * x - y * y + cr, x), inside.select(2 * x * y + ci, y)
        count = count + inside.cast("f64")
        return x.concat(y).concat(count).reshape(3, n)

    cr, ci = p.input("cr", "f64", n), p.input("ci", "f64", n)
    return p.region(f"repeat:{steps}", step, p.const("f64", (3, n), 0), cr, ci).item(2)


def _nearer_hit(state: Value, ray: Value, triangles: Value) -> Value:
    """One Möller-Trumbore test. The state holds the best distance and the triangle's number."""
    best, number = state.item(0), state.item(1)
    corners = triangles.lookup(number.cast("i64")).finite()
    base = corners.item(0)
    first, second, offset = corners.item(1) - base, corners.item(2) - base, -base
    h, q = _cross(ray, second), _cross(offset, first)
    scale = 1 / dot(first, h)
    u, v, t = dot(offset, h) * scale, dot(ray, q) * scale, dot(second, q) * scale
    hit = u.map("ge", 0) & v.map("ge", 0) & (u + v).map("le", 1) & t.map("gt", 0)
    return hit.select(t.map("min", best), best).concat(number + 1)


def raycast(p: Program, side: int, triangles: int) -> Outputs:
    def cast(pixel: Value, scene: Value) -> Value:
        place = (pixel - 1).map("mod", side), (pixel - 1).map("idiv", side)
        x, y = (axis.cast("f32") / side - 0.5 for axis in place)
        ray = x.concat(y).concat(1).finite()
        start = pixel.program.const("f32", (2,), 1000, 1)
        return pixel.program.region(f"repeat:{triangles}", _nearer_hit, start, ray, scene).item(0)

    return p.region(
        "each", cast, p.input("pixel", "i64", side * side), p.input("tri", "f32", triangles, 3, 3)
    )


def rollout(p: Program, batch: int, frame: int, hidden: int, steps: int) -> Outputs:
    x = p.input("x", "f32", batch, 3 * frame)
    layers = _layers(p, 3 * frame, hidden, frame)
    for _ in range(steps):
        x = x.drop(frame, 2).concat(_mlp(x, *layers), 2)
    return x


def layer_norm(p: Program, rows: int, width: int) -> Outputs:
    x, gain, bias = p.input("x", "f32", rows, width), p.input("g", "f32", width), p.input("b", "f32", width)
    centred = x - (x.reduce("add", 2) / width).across(width)
    deviation = ((centred * centred).reduce("add", 2) / width + 1e-5).map("sqrt")
    return centred / deviation.across(width) * gain.down(rows) + bias.down(rows)


def covariance(p: Program, rows: int, width: int) -> Outputs:
    x = p.input("x", "f32", rows, width)
    centred = x - (x.reduce("add", 1) / rows).down(rows)
    return (centred.transpose() @ centred) / (rows - 1)


def multi_head(p: Program, heads: int, length: int, depth: int) -> Outputs:
    q, k, v = (p.input(name, "f32", heads, length, depth) for name in "qkv")
    weights = row_softmax(pairs("mul", q, k).reduce("add", 4) / math.sqrt(depth))
    return pairs("mul", weights, v.transpose(1, 3, 2)).reduce("add", 4)


def life(p: Program, height: int, width: int, steps: int) -> Outputs:
    def step(alive: Value) -> Value:
        around = alive.rotate(-1, 0, 1, axis=2).rotate(-1, 0, 1, axis=2).reduce("add", 1).reduce("add", 1)
        return (around.map("eq", 3) | (around.map("eq", 4) & alive.map("eq", 1))).cast("i32")

    return p.region(f"repeat:{steps}", step, p.input("alive", "i32", height, width))


def permute(p: Program, batch: int, channels: int, side: int) -> Outputs:
    return p.input("x", "f32", batch, channels, side, side).transpose(1, 4, 2, 3)


def min_plus(p: Program, m: int, k: int, n: int) -> Outputs:
    a, b = p.input("a", "f32", m, k), p.input("b", "f32", k, n)
    return pairs("add", a, b.transpose()).reduce("min", 3)
