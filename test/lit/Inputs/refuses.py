"""refuses.py TABLE [FILE]: each line `PROGRAM ==> TEXT` is what xirc must refuse, with TEXT in its message.

In PROGRAM, ⏎ ends a line. Before it, `FLAGS :: ` gives more of the command line. FILE names each
program, and so gives its language, which is X_eTaL by default.
"""

import shlex
import subprocess
import sys
from pathlib import Path

cases = [line.split(" ==> ") for line in Path(sys.argv[1]).read_text("utf-8").splitlines() if " ==> " in line]
assert cases
name = sys.argv[2] if len(sys.argv) > 2 else "p.xtl"
emit = "xir" if name.endswith(".xtl") else "plan"
for case, text in cases:
    flags, _, program = case.rpartition(" :: ")
    Path(name).write_text(program.replace("⏎", "\n"), "utf-8")
    command = ["xirc", name, "--emit", emit, *shlex.split(flags)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 1 or text not in result.stderr:
        sys.exit(f"{case}\nwanted: {text}\nstatus {result.returncode}: {result.stderr}")
