"""Every way in which a peer may do each job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType

from .jobs import Job
from .suite import NAMES, Case

# Library calls to try besides the common spelling, as functions of the peer's module.
_TORCH_CALLS = {
    "embed": "embedding_bag",
    "cnn": "conv2d",
    "attention": "fused_attention",
    "multi_head": "fused_attention",
    "layer_norm": "fused_layer_norm",
}
_JAX_CALLS = {"cnn": "conv2d"}
# Of those, the ones that Inductor generates code for. It passes the others on to the same library.
_COMPILED_TORCH_CALLS = ("conv2d", "fused_layer_norm")
# How many steps of a loop a compiler sees at once.
_UNROLLS = {"heat": (1, 2), "life": (1, 2), "mandelbrot": (16, 32, 64)}
_SPLIT_PRECISIONS = ("TF32_TF32_F32_X3", "BF16_BF16_F32_X6")
# The jobs with f32 matrix products, those that take longest to compile first.
_PRODUCTS = (
    *("train_step", "rollout", "cnn", "mlp", "multi_head", "attention"),
    *("gemm_f32", "weight_grad", "covariance", "nearest"),
)


@dataclass(frozen=True)
class Peer:
    case: Case
    system: str
    call: str = ""
    unroll: int = 0
    precision: str = ""

    def __str__(self) -> str:
        unroll = f"unroll {self.unroll}" if self.unroll else ""
        return " ".join(filter(None, (self.system, self.call, self.precision, unroll)))

    def job(self, module: ModuleType) -> Job:
        job: Job = getattr(module, self.call) if self.call else self.case.job
        return job


def tries_of(case: Case, gpu: bool) -> Iterator[Peer]:
    unrolls = _UNROLLS.get(case.name, (0,))
    if not gpu:
        yield Peer(case, "numpy")
    for call in sorted({"", _TORCH_CALLS.get(case.name, "")}):
        yield Peer(case, "torch", call)
        if not call or call in _COMPILED_TORCH_CALLS:
            yield from (Peer(case, "torch.compile", call, unroll) for unroll in unrolls)
    precisions = ("", *_SPLIT_PRECISIONS) if gpu and case.name in _PRODUCTS else ("",)
    for call in sorted({"", _JAX_CALLS.get(case.name, "")}):
        yield from (Peer(case, "jax", call, n, precision) for n in unrolls for precision in precisions)


def slowest_first(peers: Sequence[Peer], system: str) -> list[Peer]:
    """That system's tries, those that take longest to compile first."""
    names = ["raycast", *_PRODUCTS, *_UNROLLS, *NAMES]
    return sorted((peer for peer in peers if peer.system == system), key=lambda p: names.index(p.case.name))
