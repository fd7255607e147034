"""Calls our tools: where they were built, or from a folder that is packed for another machine."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Every machine has its own of these, and they must match its loader and its OpenCL drivers.
_SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|OpenCL)\.so")
_SECONDS_PER_RUN = 120


class ToolError(Exception):
    """xirc or xirrun failed. The message is what it said."""

    @staticmethod
    def of(status: int, said: str) -> "ToolError":
        return ToolError(f"status {status}: {said.strip()[-600:]}")


def call(command: Sequence[str | Path], **options: Any) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, **options)
    except subprocess.CalledProcessError as failure:
        raise ToolError.of(failure.returncode, failure.stderr) from None
    except (OSError, subprocess.TimeoutExpired) as failure:
        raise ToolError(str(failure)) from None


def pack_runner(tool: Path, folder: Path) -> None:
    """Copies a tool and its libraries into `folder`."""
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    call(["strip", "-o", folder / tool.name, tool])
    for name, path in re.findall(r"(\S+) => (/\S+)", call(["ldd", tool]).stdout):
        if not _SYSTEM_LIBRARY.match(name):
            shutil.copyfile(path, folder / "lib" / name)


def run_packed(tool: Path, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs a copy that `pack_runner` made. Each line of `stdin` asks for a run."""
    libraries = filter(None, (str(tool.parent / "lib"), os.environ.get("LD_LIBRARY_PATH")))
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    seconds = _SECONDS_PER_RUN * max(1, stdin.count("\n"))
    return call([tool, *arguments], env=environment, input=stdin, timeout=seconds)
