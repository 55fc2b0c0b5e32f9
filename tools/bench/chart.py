"""Results as an SVG chart: a panel for each measure, and in it a bar for each model."""

from collections.abc import Iterator
from xml.sax.saxutils import escape

from measures import MEASURES, Comparison, comparisons, label
from results import ModelResults

# The background is the page's, so each colour is a middle tone that reads on white and on black.
TEXT, FASTER, SLOWER = "#747d88", "#2f81f7", "#d9730d"

COLUMNS = 2
LETTER_WIDTH, BAR_WIDTH, FIGURES_WIDTH, LEGEND_WIDTH = 7, 150, 170, 870
LEGEND_HEIGHT, TITLE_HEIGHT, ROW_HEIGHT, GAP = 34, 22, 22, 20


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="14" rx="2" fill="{colour}"/>'


def document(title: str, width: int, height: int, shapes: list[str]) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="-4 0 {width} {height}" '
        f'role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{TEXT}">'
    )
    return "\n".join([opening, f"<title>{escape(title)}</title>", *shapes, "</svg>\n"])


def panel(rows: list[Comparison], results: list[ModelResults], left: int) -> Iterator[str]:
    """The bars start at `left`."""
    scale = BAR_WIDTH / max(1, *(c.ratio for c in rows))
    yield text(0, 12, rows[0].measure.title, 'font-size="14" font-weight="bold"')
    for index, c in enumerate(rows):
        top = TITLE_HEIGHT + index * ROW_HEIGHT
        yield text(left - 8, top + 15, label(c.model, results), 'text-anchor="end"')
        yield bar(left, top + 4, c.ratio * scale, FASTER if c.ratio >= 1 else SLOWER)
        after = left + max(1, c.ratio) * scale + 6
        yield text(after, top + 15, f"{c.ratio:.2f}×", 'font-weight="bold"')
        yield text(after + 50, top + 15, f"{c.text(c.ours).removesuffix(' ms')} vs {c.text(c.peer)}", 'font-size="11"')
    line = f"M{left + scale:.1f} {TITLE_HEIGHT}v{len(rows) * ROW_HEIGHT}"
    yield f'<path d="{line}" stroke="{TEXT}" stroke-width="2"/>'


def legend() -> Iterator[str]:
    yield text(
        0, 14, "gemcut's speed as a multiple of the best peer's, which the line marks. Rates are tokens per second."
    )
    for x, colour, words in [(640, FASTER, "faster"), (750, SLOWER, "slower")]:
        yield bar(x, 3, 14, colour) + text(x + 20, 14, words)


def draw(results: list[ModelResults]) -> str:
    panels = [rows for measure in MEASURES if (rows := list(comparisons(measure, results)))]
    left = LETTER_WIDTH * max(len(label(model, results)) for model in results) + 16
    panel_width = left + BAR_WIDTH + FIGURES_WIDTH
    shapes, top = list(legend()), LEGEND_HEIGHT
    for first in range(0, len(panels), COLUMNS):
        side_by_side = panels[first : first + COLUMNS]
        for column, rows in enumerate(side_by_side):
            shapes += [f'<g transform="translate({column * panel_width} {top})">', *panel(rows, results, left), "</g>"]
        top += TITLE_HEIGHT + max(map(len, side_by_side)) * ROW_HEIGHT + GAP
    return document("gemcut's speed against the best peer's", max(COLUMNS * panel_width, LEGEND_WIDTH), top, shapes)
