"""Peers' timings on one device, and their JSON form."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .suite import Case

FOLDER = Path(__file__).parent / "records"


@dataclass(frozen=True)
class Timing:
    us: float
    error: float | None = None

    def __str__(self) -> str:
        return f"{self.us:.1f} us, error {self.error:.1e}"

    def within(self, case: Case) -> bool:
        return self.error is None or self.error <= case.tolerance


@dataclass
class Record:
    device: str
    versions: dict[str, str] = field(default_factory=dict)
    # By case: its size, and for each peer a timing or the reason why there is none.
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "Record":
        return Record(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self), indent=1, sort_keys=True) + "\n")
        draft.replace(path)

    def add(self, case: Case, peer: str, result: Timing | str) -> None:
        """A failure never displaces a timing, or a short time limit would weaken the record."""
        results = self.results(case)
        if isinstance(result, str):
            results.setdefault(peer, {"failure": result})
        else:
            results[peer] = {"us": round(result.us, 1), "error": float(f"{result.error:.2g}")}
        self.cases[str(case)] = {"size": case.size, "peers": results}

    def results(self, case: Case) -> dict[str, dict[str, Any]]:
        """Nothing, if the case has changed its size since it was recorded."""
        entry = self.cases.get(str(case))
        return dict(entry["peers"]) if entry and entry["size"] == case.size else {}

    def timings(self, case: Case) -> dict[str, Timing]:
        return {peer: Timing(**result) for peer, result in self.results(case).items() if "us" in result}


def recorded(device: str) -> list[Record]:
    return [record for record in map(Record.load, sorted(FOLDER.glob("*.json"))) if record.device == device]


def _accurate(records: Sequence[Record], case: Case) -> list[tuple[str, Timing]]:
    return [pair for record in records for pair in record.timings(case).items() if pair[1].within(case)]


def best(records: Sequence[Record], case: Case) -> tuple[str, Timing] | None:
    """The fastest peer that is accurate enough, in any of the records."""
    return min(_accurate(records, case), key=lambda pair: pair[1].us, default=None)


def left_out(records: Sequence[Record], case: Case) -> list[str]:
    """The peers that were tried, and only ever failed or were not accurate enough."""
    tried = {peer for record in records for peer in record.results(case)}
    return sorted(tried - {peer for peer, _ in _accurate(records, case)})
