"""What binding a large file costs a whole xirrun, beside a plain read of the same file."""

import math
import struct
import tempfile
from pathlib import Path

import numpy as np

from .cost import Cost, spend
from .ours import ToolError, call

_FEW_ITEMS, _LARGE_ITEMS = 16, 2**28
_ROUNDS = 5


def _write_ones(path: Path, items: int) -> None:
    """In pieces, since a child's peak memory is at least its parent's."""
    piece = np.ones(min(items, 1 << 20), np.float32)
    with path.open("wb") as file:
        if path.suffix == ".npy":
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (items,)}
            )
        elif path.suffix == ".xta":
            file.write(struct.pack("<8sBB6xQ", b"XTLARR01", 1, 1, items))
        for _ in range(items // piece.size):
            file.write(piece.data)


def _median_cost(*command: str | Path) -> Cost:
    return sorted(spend(*command) for _ in range(_ROUNDS))[_ROUNDS // 2]


def _cost_of_sum(tools: Path, data: Path, items: int) -> Cost:
    """The sum makes the device read every item."""
    source = data.with_suffix(".xir")
    source.write_text(f"%x = input f32 [{items}]\n%sum = reduce add %x\noutput %sum\n")
    call([tools / "xirc", source])
    _write_ones(data, items)
    command = (tools / "xirrun", source.with_suffix(".bundle"), f"--bind=x={data}")
    total = float(call(command).stdout)  # This run also builds the kernels.
    if not math.isclose(total, items, rel_tol=1e-5):
        raise ToolError(f"the sum of {items} ones is {total}")
    return _median_cost(*command)


def time_binding(tools: Path, suffix: str) -> None:
    """The file is in the page cache."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, f"x{suffix}")
        idle, whole = (_cost_of_sum(tools, data, items) for items in (_FEW_ITEMS, _LARGE_ITEMS))
        reading, size = _median_cost("cat", data).seconds, data.stat().st_size / 1e6
    added = whole.seconds - idle.seconds
    print(
        f"bind and sum {size:.0f} MB of {suffix}: {whole.seconds * 1e3:.0f} ms and {whole.megabytes:.0f} MB, "
        f"{whole.megabytes / size:.2f}x its size; the file adds {added * 1e3:.0f} ms, "
        f"{added / reading:.2f}x the {reading * 1e3:.0f} ms of cat",
        flush=True,
    )
