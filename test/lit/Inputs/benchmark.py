"""Prints one of the speed suite's programs at the given sizes: benchmark.py softmax 32768 4096."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))

from benchmarks import programs
from benchmarks.builder import Program

program = Program()
outputs = getattr(programs, sys.argv[1])(program, *map(int, sys.argv[2:]))
sys.stdout.write(program.text(*(outputs if isinstance(outputs, tuple) else (outputs,))))
