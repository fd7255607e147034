"""Maps one program over more rows than a machine holds, on a Dask cluster.

The program is compiled once and pickled to each worker, which opens one session and binds the weights once.
Run as `python examples/cluster.py [SCHEDULER_ADDRESS]`; without an address, it starts two local workers.
"""

import sys

import dask.array
import numpy as np
from distributed import Client, Worker, WorkerPlugin, get_worker
from numpy.typing import NDArray

import xirc

Floats = NDArray[np.float32]
ROWS, WIDTH, CLASSES = 4096, 64, 10
LAYER = f"""
%x = input f32 [{ROWS} {WIDTH}]
%w = input f32 [{WIDTH} {CLASSES}]
%scores = matmul %x %w
output %scores
"""


class Resident(WorkerPlugin):  # type: ignore[misc]
    """A worker's session. Workers that join later get one too."""

    name = "xirc"

    def __init__(self, program: xirc.Program, weights: Floats) -> None:
        self.program = program
        self.weights = weights

    def setup(self, worker: Worker) -> None:
        self.session = self.program.session()
        self.session.bind(w=self.weights)


def score(block: Floats) -> Floats:
    resident = get_worker().plugins[Resident.name]
    assert isinstance(resident, Resident)
    # Shapes are fixed, so a short last block is padded.
    whole = block if len(block) == ROWS else np.pad(block, ((0, ROWS - len(block)), (0, 0)))
    scores: Floats = resident.session(x=whole)
    return scores[: len(block)]


def main() -> None:
    weights = np.random.default_rng(0).uniform(-0.1, 0.1, (WIDTH, CLASSES)).astype(np.float32)
    rows = dask.array.random.default_rng(1).random((100_000, WIDTH), np.float32, chunks=(ROWS, WIDTH))
    local = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(sys.argv[1]) if sys.argv[1:] else Client(**local) as client:
        client.register_plugin(Resident(xirc.compile(LAYER), weights))
        scores = rows.map_blocks(
            score, chunks=(rows.chunks[0], (CLASSES,)), meta=np.empty((0, 0), np.float32)
        )
        error = abs(scores - rows @ weights).max().compute()
        runs = client.run(lambda dask_worker: dask_worker.plugins[Resident.name].session.runs)
    print(f"{sum(runs.values())} blocks on {len(runs)} workers; the largest error is {error:.1e}")


if __name__ == "__main__":
    main()
