"""Draws the rates in a results file of bench/run, and prints the SVG."""

import argparse
import sys
import textwrap
from collections.abc import Iterator
from html import escape
from pathlib import Path

from goals import SCENARIOS, peers, skips_syncs
from processes import progress
from results import BATON, Cell, Results

COLUMNS, PANEL_WIDTH, MARGIN = 2, 430, 20
NAME_WIDTH, BAR_WIDTH, BAR_HEIGHT, LINE = 72, 230, 14, 20
TITLE_HEIGHT, PANEL_GAP, CAPTION_CHARACTERS = 24, 16, 135
# It brings its own background, since a page's theme need not be the one that the browser prefers.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600 } .minor { fill: #59636e } .page { fill: #fff }
.baton { fill: #0969da } .peer { fill: #afb8c1 } .range { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .minor { fill: #9198a1 } .page { fill: #0d1117 }
  .baton { fill: #388bfd } .peer { fill: #59636e } .range { stroke: #e6edf3 }
}
"""


def label(x: float, y: float, words: str, kind: str = "") -> str:
    style = f' class="{kind}"' if kind else ""
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words, quote=False)}</text>'


def panel(scenario: str, cells: list[Cell], x: int, y: int) -> Iterator[str]:
    yield label(x, y + 12, f"{scenario}: {SCENARIOS[scenario].description}", "title")
    scale = BAR_WIDTH / max(sample.rate for cell in cells for sample in cell.samples)
    left = x + NAME_WIDTH
    for index, cell in enumerate(sorted(cells, key=lambda cell: -cell.rate)):
        top, rates = y + TITLE_HEIGHT + index * LINE, [sample.rate for sample in cell.samples]
        low, high = left + min(rates) * scale, left + max(rates) * scale
        kind = "baton" if cell.broker == BATON else "peer"
        size = f'width="{cell.rate * scale:.1f}" height="{BAR_HEIGHT}"'
        yield label(x, top + 11, cell.broker)
        yield f'<rect class="{kind}" x="{left}" y="{top}" {size}/>'
        yield f'<path class="range" d="M{low:.1f} {top + BAR_HEIGHT / 2}H{high:.1f}"/>'
        remark = ", unsynced" if skips_syncs(cell) else ""
        yield label(high + 6, top + 11, f"{float(f'{cell.rate:.3g}'):,.0f}{remark}")


def svg(results: Results) -> str:
    """A panel for each scenario that Baton and a peer both ran."""
    panels = [
        (name, [results.measured(name)[BATON], *peers(results, name)])
        for name in results.scenarios
        if BATON in results.measured(name) and peers(results, name)
    ]
    if not panels:
        raise ValueError("it has no scenario that both Baton and a peer ran")
    title = "Messages a second. Each panel has a scale of its own, from zero"
    parts, y = [label(MARGIN, MARGIN + 8, title, "title")], MARGIN + 28
    for start in range(0, len(panels), COLUMNS):
        row = panels[start : start + COLUMNS]
        for column, (name, cells) in enumerate(row):
            parts += panel(name, cells, MARGIN + column * PANEL_WIDTH, y)
        y += TITLE_HEIGHT + LINE * max(len(cells) for _, cells in row) + PANEL_GAP
    caption = (
        f"{results.method}. A line runs from the slowest window to the fastest. "
        f"{results.hardware}, shared with the load generator."
    )
    for line in textwrap.wrap(caption, CAPTION_CHARACTERS):
        parts.append(label(MARGIN, y + 4, line, "minor"))
        y += 16
    width, height = 2 * MARGIN + COLUMNS * PANEL_WIDTH, y + 6
    frame = f'width="{width}" height="{height}"'
    return "\n".join(
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" {frame} viewBox="0 0 {width} {height}">',
            f"<title>{BATON} beside its peers, in messages a second</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="page" {frame} rx="6"/>',
            *parts,
            "</svg>",
        )
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/chart", description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file that bench/run names as it ends")
    path = parser.parse_args().results
    try:
        print(svg(Results.read_rates(path)))
    except (OSError, ValueError) as error:
        progress(f"bench/chart: {path}: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
