"""Peers' timings on one device, and their JSON form."""

import json
from collections.abc import Iterable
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
        entry = self.cases.setdefault(str(case), {"size": case.size, "peers": {}})
        if isinstance(result, str):
            entry["peers"][peer] = {"failure": result}
        else:
            entry["peers"][peer] = {"us": round(result.us, 1), "error": float(f"{result.error:.2g}")}

    def timings(self, case: Case) -> dict[str, Timing]:
        """Nothing, if the case has changed its size since it was recorded."""
        entry = self.cases.get(str(case))
        if entry is None or entry["size"] != case.size:
            return {}
        return {peer: Timing(**result) for peer, result in entry["peers"].items() if "us" in result}


def recorded(device: str) -> list[Record]:
    return [record for record in map(Record.load, sorted(FOLDER.glob("*.json"))) if record.device == device]


def best(records: Iterable[Record], case: Case) -> tuple[str, Timing] | None:
    """The fastest peer that is accurate enough, in any of the records."""
    timings = [pair for record in records for pair in record.timings(case).items() if pair[1].within(case)]
    return min(timings, key=lambda pair: pair[1].us, default=None)
