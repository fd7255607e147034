"""A bar chart of ratios, as SVG, from the rows that `run --json` writes."""

import math
import statistics
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

_WIDTH, _LEFT, _TOP, _ROW, _BAR = 720, 110, 64, 28, 11
_PER_DOUBLING = 130
_ONE = _LEFT + _PER_DOUBLING // 2
_COLOURS = {"h100": "#1f6fb2", "ragged": "#e08a1e"}


def _place(ratio: float) -> float:
    return round(_ONE + _PER_DOUBLING * math.log2(ratio), 1)


def draw(rows: Sequence[dict[str, Any]]) -> str:
    """One pair of bars for each program, round and ragged, on a logarithmic scale."""
    rows = [row for row in rows if row["set"] in _COLOURS and not row["variant"]]
    if unrated := [f"{row['set']}/{row['name']}" for row in rows if "ratio" not in row]:
        raise SystemExit(f"a mean would leave out {', '.join(unrated)}, for want of a ratio")
    ratios = {name: {row["name"]: row["ratio"] for row in rows if row["set"] == name} for name in _COLOURS}
    if not ratios["h100"]:
        raise SystemExit("the rows hold nothing of the set h100")
    programs = sorted(ratios["h100"], key=lambda program: -ratios["h100"][program])
    bottom = _TOP + _ROW * len(programs)
    svg = ElementTree.Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {_WIDTH} {bottom + 28}",
        style="font: 12px sans-serif",
    )

    def add(tag: str, text: str = "", **attributes: object) -> None:
        named = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    add("rect", width="100%", height="100%", fill="white")
    add("text", f"Speed against the best peer, on an {rows[0]['device']}", x=_LEFT, y=22, font_size=15)
    for ratio in (1, 2, 4, 8):
        x = _place(ratio)
        add("line", x1=x, x2=x, y1=_TOP - 6, y2=bottom, stroke="#333" if ratio == 1 else "#ddd")
        add("text", f"{ratio}\N{MULTIPLICATION SIGN}", x=x, y=bottom + 16, text_anchor="middle")
    for row, program in enumerate(programs):
        add("text", program, x=_LEFT - 8, y=_TOP + _ROW * row + _BAR + 4, text_anchor="end")
    for order, (name, colour) in enumerate(_COLOURS.items()):
        if not ratios[name]:
            continue
        mean = statistics.geometric_mean(ratios[name].values())
        add("rect", x=_LEFT + 240 * order, y=35, width=_BAR, height=_BAR, fill=colour)
        add("text", f"{name} sizes: geometric mean {mean:.2f}", x=_LEFT + 240 * order + 16, y=45)
        for row, program in enumerate(programs):
            if found := ratios[name].get(program):
                y = _TOP + _ROW * row + _BAR * order
                start, end = sorted((_ONE, _place(found)))
                add("rect", x=start, y=y, width=round(end - start, 1), height=_BAR, fill=colour)
                add("text", f"{found:.2f}", x=end + 4, y=y + _BAR - 2, font_size=10)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
