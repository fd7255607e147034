"""What the manual refers to exists: pages, headings, files, names in the code, and flags."""

import re

import pytest
from manual import PAGES, ROOT, Page, Shell

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
each_tool = pytest.mark.parametrize("tool", ["xirc", "xirrun"])


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("help"))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][\w-]*|-[A-Za-z]\b)", text))


def flags_of(shell, command):
    return flags_in(" ".join(re.findall(r"(?m)^  (-\S+)", shell.output(f"{command} --help"))))


def links_in(page):
    """Each as a path and an anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", re.sub(r"`[^`]+`", "", page.prose)):
        name, _, anchor = link.partition("#")
        yield (page.path.parent / name).resolve() if name else page.path, anchor


@each_page
def test_links_resolve(page):
    for path, anchor in links_in(page):
        assert path.exists()
        assert not anchor or anchor in Page(path).anchors(), f"{path.name} has no heading for #{anchor}"


def test_readme_lists_every_page():
    assert {page.path for page in PAGES[1:]} <= {path for path, _ in links_in(PAGES[0])}


@each_page
def test_paths_and_names_exist(page):
    folders = "|".join(re.escape(path.name) for path in ROOT.iterdir() if not path.name.startswith("build"))
    path = rf"(?:{folders})/[\w./-]*"
    for span in page.spans:
        assert not re.fullmatch(path, span) or (ROOT / span).exists(), span
    for name, file in re.findall(rf"`(\w+)`\s+in\s+`({path}\.\w+)`", page.prose):
        assert re.search(rf"\b{name}\b", (ROOT / file).read_text("utf-8")), f"{file} has no {name}"


@each_tool
def test_table_of_flags_equals_help(shell, tool):
    table = Page(ROOT / "docs" / f"{tool}.md").prose.partition("## Flags")[2].partition("\n## ")[0]
    assert flags_in(" ".join(re.findall(r"(?m)^\| (`.*?) \| ", table))) == flags_of(shell, tool)


def test_choices_are_described(shell):
    choices = ",".join(re.findall(r"\{(.*?)\}", shell.output("xirc --help"))).split(",")
    assert set(choices) <= {span for page in PAGES for span in page.spans}


def test_flags_in_prose_exist(shell):
    known = {tool: flags_of(shell, tool) for tool in ("xirc", "xirrun", "xir-differential")}
    anyones = flags_of(shell, "python3 -m benchmarks suite").union(*known.values())
    for page in PAGES:
        for span in page.spans:
            tool = span.split()[0]
            if tool in known or tool.startswith("--"):
                assert flags_in(span) <= known.get(tool, anyones), f"{page.name}: {span}"
