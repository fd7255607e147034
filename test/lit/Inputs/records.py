"""Adds to a record of the peers, and prints what the benchmarks would compare with after each step."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))

from benchmarks.records import Record, Timing, best, left_out
from benchmarks.suite import Case

case = Case("tiny", "softmax")
record = Record("device", cases={str(case): {"size": {"rows": 1}, "peers": {"resized": {"us": 1}}}})
steps = ("slow", Timing(9, 0)), ("slow", "timed out"), ("wrong", Timing(2, 1e-3)), ("broken", "crashed")
for peer, result in steps:
    record.add(case, peer, result)
    name, timing = best([record], case)
    print(f"{name} takes {timing.us}; left out: {left_out([record], case)}")
