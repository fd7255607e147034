"""refuses.py TABLE: each line `PROGRAM ==> TEXT` is X_eTaL that xirc must refuse, with TEXT in its message.

In PROGRAM, ⏎ ends a line. Before it, `FLAGS :: ` gives more of the command line.
"""

import shlex
import subprocess
import sys
from pathlib import Path

cases = [line.split(" ==> ") for line in Path(sys.argv[1]).read_text("utf-8").splitlines() if " ==> " in line]
assert cases
for case, text in cases:
    flags, _, program = case.rpartition(" :: ")
    Path("p.xtl").write_text(program.replace("⏎", "\n"), "utf-8")
    command = ["xirc", "p.xtl", "--emit", "xir", *shlex.split(flags)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 1 or text not in result.stderr:
        sys.exit(f"{case}\nwanted: {text}\nstatus {result.returncode}: {result.stderr}")
