"""Follows each page of the manual from top to bottom, as its reader would."""

import re
import shlex

import pytest
from manual import PAGES, ROOT, Shell

_FIGURE = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?( ([num]?s|[kMG]?B|bytes)\b)?")


def without_figures(text):
    return re.sub(r"(?m)^ | $", "", re.sub(" +", " ", _FIGURE.sub("0", text)))


def matches(shown, printed, varies):
    if varies:
        shown, printed = without_figures(shown), without_figures(printed)
    lines = (
        r"(.*\n)*" if line == "…" else re.escape(line).replace("…", ".*") + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch("".join(lines), printed) is not None


def run_transcript(shell, block):
    assert block.text.startswith("$ "), f"{block.place}: a transcript begins with a command"
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text):
        result = shell.run(command)
        report = f"{block.place}: {command}\nexits with {result.returncode}, and prints:\n{result.stdout}"
        assert (result.returncode != 0) == ("error: " in shown), report
        assert matches(shown, result.stdout, "varies" in block.marks), report


def follow(shell, block):
    if name := block.marks.get("file"):
        (shell.folder / name).write_text(block.text, "utf-8")
    elif source := block.marks.get("from"):
        assert block.text in (ROOT / source).read_text("utf-8"), f"{block.place}: {source} has changed"
    elif block.language == "console":
        run_transcript(shell, block)
    elif block.language == "sh":
        shell.output(block.text)
    elif block.language == "xir":
        shell.output("xirc - --emit plan", block.text)
    else:
        assert block.language == "text", f"{block.place}: nothing checks a block of '{block.language}'"


def lacks_device(shell, block):
    return "needs" in block.marks and block.marks["needs"] not in shell.output("xirrun --list-devices")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    shell = Shell(tmp_path)
    passed_over = []
    for block in page.blocks:
        assert block.marks.keys() <= {"file", "from", "varies", "needs", "skip"}, block.place
        if lacks_device(shell, block):
            passed_over.append(block.place)
        elif "skip" not in block.marks:
            follow(shell, block)
    if passed_over:
        pytest.skip(f"no device for {', '.join(passed_over)}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_files_are_named_and_used(page):
    commands = [block.text for block in page.blocks if block.language in ("sh", "console")]
    for name in (block.marks["file"] for block in page.blocks if "file" in block.marks):
        assert name in page.spans, f"the reader is never told to save {name}"
        assert any(name in text for text in commands), f"no command uses {name}"


_SKIPPED = [block for page in PAGES for block in page.blocks if "skip" in block.marks]


@pytest.mark.parametrize("block", _SKIPPED, ids=lambda block: block.place)
def test_skipped_commands_exist(block, tmp_path):
    assert block.marks["skip"] in ("dev", "install", "h100", "slow")
    shell = Shell(tmp_path)
    for line in block.text.replace("\\\n", "").splitlines():
        if command := re.match(r"\./dev (\w+)", line):
            assert re.search(rf"(?m)^  {command[1]} ", shell.run(shlex.quote(str(ROOT / "dev"))).stdout), line
        words = shlex.split(line, comments=True)
        flags = [word.partition("=")[0] for word in words if word.startswith("--")]
        command = re.search(r"python3 -m benchmarks(\.\w+| \w+)|\bxir(c|run|-\w+)(?= )", line)
        if command and flags:
            known = re.findall(r"--[\w-]+", shell.output(f"{command[0]} --help"))
            assert set(flags) <= set(known), line


def test_comparison():
    assert matches("a … c\n…\nz\n", "a b c\nx\ny\nz\n", varies=False)
    assert not matches("a\n", "a\nb\n", varies=False)
    assert not matches("1.0\n", "1.5\n", varies=False)
    assert matches("run   1.5 ms\n", "run 20.25 s \n", varies=True)
    assert not matches("check passed\n", "check failed\n", varies=True)
