"""What compare_quantization.py measured: as JSON, as a table, and as a plot of KL divergence against bytes."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import tables
from chart import FASTER, SLOWER, TEXT, bar, document, text

# gemcut compiles to the size of each of these. The last is the one whose quality it must match in fewer bytes.
MATCHED_TYPES = ("IQ3_M", "IQ4_XS", "Q4_K_M")

PLOT_WIDTH, PLOT_HEIGHT, LEFT, TOP, BOTTOM, LEGEND_HEIGHT = 240, 170, 50, 24, 34, 30


@dataclass
class Point:
    size: int
    divergences: dict[str, float]  # By text.


@dataclass
class Curves:
    peer: dict[str, Point]  # By type.
    ours: dict[str, Point] = field(default_factory=dict)  # By the type whose size was asked for.

    def texts(self) -> list[str]:
        return list(self.peer[MATCHED_TYPES[0]].divergences)

    def best_of_peer(self, kind: str, scored: str) -> float:
        """The least divergence of any type that is no larger than this one."""
        return min(point.divergences[scored] for point in self.peer.values() if point.size <= self.peer[kind].size)

    def saving(self, scored: str) -> str:
        """How many fewer bytes give the last matched type's divergence, whose logarithm is interpolated."""
        goal = self.peer[MATCHED_TYPES[-1]]
        wanted, points = goal.divergences[scored], sorted(self.ours.values(), key=lambda point: point.size)
        if points[0].divergences[scored] <= wanted:
            return f"over {1 - points[0].size / goal.size:.0%}"
        for small, large in pairwise(points):
            high, low = small.divergences[scored], large.divergences[scored]
            if low <= wanted:
                size = small.size + (large.size - small.size) * math.log(high / wanted) / math.log(high / low)
                return f"{1 - size / goal.size:.0%}"
        return "none"


Results = dict[str, Curves]


def load(path: Path) -> Results:
    def points(saved: dict[str, dict[str, Any]]) -> dict[str, Point]:
        return {kind: Point(**point) for kind, point in saved.items()}

    models = json.loads(path.read_text()) if path.exists() else {}
    return {name: Curves(points(curves["peer"]), points(curves["ours"])) for name, curves in models.items()}


def save(path: Path, results: Results) -> None:
    path.write_text(json.dumps({name: asdict(curves) for name, curves in results.items()}, indent=1) + "\n")


def table(results: Results) -> str:
    def cell(curves: Curves, kind: str, scored: str) -> str:
        ours, theirs = curves.ours[kind].divergences[scored], curves.best_of_peer(kind, scored)
        return f"**{ours / theirs:.2f}** ({ours:#.2g} vs {theirs:#.2g})"

    rows = [
        [name, scored, *(cell(curves, kind, scored) for kind in MATCHED_TYPES), curves.saving(scored)]
        for name, curves in results.items()
        for scored in curves.texts()
    ]
    sizes = [f"At {kind}'s size" for kind in MATCHED_TYPES]
    return tables.table(["Model", "Text", *sizes, f"Bytes saved at {MATCHED_TYPES[-1]}'s KL"], rows)


def plot(title: str, curves: Curves, scored: str) -> Iterator[str]:
    """Megabytes run across, and the logarithm of the divergence upwards."""
    points = [*curves.peer.values(), *curves.ours.values()]
    least, most = 0.97 * min(p.size for p in points) / 1e6, 1.03 * max(p.size for p in points) / 1e6
    low, high = (pick(math.log10(p.divergences[scored]) for p in points) for pick in (min, max))

    def x(megabytes: float) -> float:
        return PLOT_WIDTH * (megabytes - least) / (most - least)

    def y(divergence: float) -> float:
        return PLOT_HEIGHT * (high + 0.1 - math.log10(divergence)) / (high - low + 0.2)

    yield text(0, -8, title, 'font-size="14" font-weight="bold"')
    yield f'<path d="M0 0V{PLOT_HEIGHT}H{PLOT_WIDTH}" fill="none" stroke="{TEXT}"/>'
    for mark in (digit * 10.0**power for power in range(-4, 2) for digit in (1, 2, 5)):
        if 0 <= y(mark) <= PLOT_HEIGHT:
            yield f'<path d="M0 {y(mark):.1f}H{PLOT_WIDTH}" stroke="{TEXT}" opacity="0.2"/>'
            yield text(-5, y(mark) + 4, f"{mark:g}", 'text-anchor="end"')
    step = 10 * math.ceil((most - least) / 50)
    for megabytes in range(step * math.ceil(least / step), math.ceil(most), step):
        yield text(x(megabytes), PLOT_HEIGHT + 15, f"{megabytes}", 'text-anchor="middle"')
    for colour, curve in [(SLOWER, curves.peer), (FASTER, curves.ours)]:
        places = sorted((x(point.size / 1e6), y(point.divergences[scored])) for point in curve.values())
        line = " ".join(f"{across:.1f},{down:.1f}" for across, down in places)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{across:.1f}" cy="{down:.1f}" r="3" fill="{colour}"/>' for across, down in places)
    for kind in MATCHED_TYPES:
        point = curves.peer[kind]
        yield text(x(point.size / 1e6) + 5, y(point.divergences[scored]) - 4, kind, 'font-size="10"')


def draw(results: Results) -> str:
    """A row of plots for each model, and a column for each text."""
    across, down = LEFT + PLOT_WIDTH, TOP + PLOT_HEIGHT + BOTTOM
    shapes = [text(0, 14, "KL divergence from the float model, against the file's megabytes. Lower is better.")]
    for x, colour, words in [(560, FASTER, "gemcut"), (650, SLOWER, "llama.cpp with an imatrix")]:
        shapes.append(bar(x, 3, 14, colour) + text(x + 20, 14, words))
    for row, (name, curves) in enumerate(results.items()):
        for column, scored in enumerate(curves.texts()):
            shapes.append(f'<g transform="translate({column * across + LEFT} {LEGEND_HEIGHT + row * down + TOP})">')
            shapes += [*plot(f"{name}, {scored}", curves, scored), "</g>"]
    columns = max(3, *(len(curves.texts()) for curves in results.values()))
    return document("KL divergence against bytes", columns * across + 20, LEGEND_HEIGHT + len(results) * down, shapes)
