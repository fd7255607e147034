"""The table of results."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .bundles import Result
from .records import Record, best, left_out

_COLUMNS = "{:<26} {:>10} {:>8} {:>8} {:<12} {:>10} {:>8} {:>7}  {}"
HEADER = _COLUMNS.format(
    "program", "us", "error", "launches", "target", "peer us", "error", "ratio", "best peer"
)


def summarise(result: Result, records: Sequence[Record]) -> dict[str, Any]:
    """One row as data. A wrong result has no ratio."""
    row: dict[str, Any] = {"set": result.case.set, "name": result.case.name, "variant": result.variant}
    row |= {"correct": result.correct, "note": result.note, **(result.bench or {})}
    if result.timing:
        row["error"] = result.timing.error
    if peers := left_out(records, result.case):
        row["peers_left_out"] = peers
    if peer := best(records, result.case):
        row |= {"peer": peer[0], "peer_us": peer[1].us, "peer_error": peer[1].error}
        if result.correct:
            row["ratio"] = peer[1].us / row["run_us"]
    return row


def line(row: dict[str, Any]) -> str:
    def cell(key: str, style: str = "") -> str:
        return "-" if row.get(key) is None else format(row[key], style)

    text = _COLUMNS.format(
        f"{row['set']}/{row['name']}.{row['variant']}".rstrip("."),
        *(cell("run_us", ".1f"), cell("error", ".1e"), cell("launches"), cell("target")),
        *(cell("peer_us", ".1f"), cell("peer_error", ".1e")),
        cell("ratio", ".2f") if row["correct"] else "FAILED",
        cell("peer"),
    )
    return "\n    ".join([text, *row["note"].splitlines()])


def _peers_left_out(rows: Sequence[dict[str, Any]]) -> list[str]:
    cases = defaultdict(set)
    for row in rows:
        for peer in row.get("peers_left_out", ()):
            cases[peer].add(f"{row['set']}/{row['name']}")
    return [f"no accurate result from {peer}: {', '.join(sorted(cases[peer]))}" for peer in sorted(cases)]


def totals(rows: Sequence[dict[str, Any]]) -> str:
    groups = defaultdict(list)
    for row in rows:
        groups[f"{row['set']} {row['variant']}".strip()].append(row)
    lines = ["device: " + ", ".join(sorted({row["device"] for row in rows if "device" in row}))]
    for title, group in groups.items():
        text = f"{title}: {sum(row['correct'] for row in group)} of {len(group)} correct"
        if rated := [row for row in group if "ratio" in row]:
            mean = statistics.geometric_mean(row["ratio"] for row in rated)
            worst = min(rated, key=lambda row: row["ratio"])
            text += f"; geometric mean of {len(rated)} ratios {mean:.3f}"
            text += f", least {worst['ratio']:.2f} ({worst['name']})"
        lines.append(text)
    return "\n".join([*lines, *_peers_left_out(rows)])
