"""Tables of figures."""

from collections.abc import Iterable, Sequence


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 or value.is_integer() else f"{value:.1f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def line(row: Sequence[object]) -> str:
    return f"| {' | '.join(map(cell, row))} |"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(map(line, (heading, ["---"] * len(heading), *rows)))
