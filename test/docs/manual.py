"""The manual's pages, and a shell that sees what their reader would. docs/testing.md has the rules."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("XIR_BUILD", ROOT / "build"))
_FENCE = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    marks: dict[str, str]
    text: str


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.text = path.read_text("utf-8")
        self.prose = _FENCE.sub("", self.text)
        self.blocks = [self._block(fence) for fence in _FENCE.finditer(self.text)]
        self.spans = re.findall(r"`([^`]+)`", self.prose)

    def _block(self, fence):
        line = self.text.count("\n", 0, fence.start()) + 1
        language, *marks = fence[2].split() or [""]
        text = re.sub(f"(?m)^{fence[1]}", "", fence[3])
        return Block(f"{self.name}:{line}", language, dict(mark.partition("=")[::2] for mark in marks), text)

    def anchors(self):
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]


class Shell:
    """Runs commands in a folder that passes for the repository's root. Exports last between them."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
        (folder / "build").symlink_to(BUILD)
        (folder / ".exports").touch()
        path = [BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        self._environment = os.environ | {
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": str(BUILD / "python"),
            "XIR_CACHE_DIR": str(folder / ".cache"),
            # The outputs in the manual are PoCL's, whatever else the machine has.
            "OCL_ICD_VENDORS": "pocl.icd",
        }

    def run(self, command, text=""):
        """Gives `text` to the command. The result's `stdout` holds both streams."""
        script = f". ./.exports; trap 'export -p > .exports' EXIT; set -e -o pipefail\n{command}"
        return subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self._environment,
            input=text,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
            check=False,
        )

    def output(self, command, text=""):
        result = self.run(command, text)
        assert result.returncode == 0, f"{command}\n{result.stdout}"
        return result.stdout
