"""Results as Markdown, and their insertion into a page."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from measures import MEASURES, Comparison, bandwidth_share, comparisons, label, most_memory
from results import BASELINE, COMPILE_MEMORY, COMPILE_TIME, DECODE, PREFILL, SEQUENCES, TOGETHER, Figure, ModelResults

END = "<!-- to here -->"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def against_peers(results: list[ModelResults]) -> str:
    rows = [
        [
            f"{measure.title}: {c.model.figures[measure.figure].size}",
            label(c.model, results),
            c.text(c.ours),
            c.text(c.peer),
            f"`{c.setting}`",
            "{}, {}".format(*c.runs),
            f"{c.ratio:.2f}",
        ]
        for measure in MEASURES
        for c in comparisons(measure, results)
    ]
    return table(["Measure", "Model", "gemcut", "Best peer", "Its setting", "Runs", "Ratio"], rows)


def resources(results: list[ModelResults]) -> str:
    def row(model: ModelResults) -> list[str]:
        share, memory = bandwidth_share(model), most_memory(model)
        seconds, compile_memory = (model.figures[name].ours() for name in (COMPILE_TIME, COMPILE_MEMORY))
        return [
            label(model, results),
            f"{model.bytes_per_token / 1e9:.2f} GB" if model.bytes_per_token else "",
            f"{share:.1%} of {model.bandwidth / 1e9:g} GB/s" if share and model.bandwidth else "",
            "" if memory is None else f"{memory / 1e6:.0f} MB",
            f"{seconds:.1f} s",
            f"{compile_memory / 1e6:.0f} MB",
        ]

    bandwidth, memory = "Decode's share of the bandwidth", "Private memory beyond the KV"
    return table(["Model", "Read for a token", bandwidth, memory, "Compile", "Its private memory"], map(row, results))


def against_baseline(results: list[ModelResults]) -> str:
    """Empty if no earlier build was measured."""

    def ratio(figure: Figure) -> str:
        return f"{figure.ours() / median(figure.samples[BASELINE]):.2f}" if BASELINE in figure.samples else ""

    rows = [
        [label(model, results), *(ratio(model.figures.get(name, Figure())) for name in (PREFILL, DECODE, TOGETHER))]
        for model in results
    ]
    rows = [row for row in rows if any(row[1:])]
    return table(["Against the baseline", "Prefill", "Decode", f"{SEQUENCES} sequences"], rows) if rows else ""


def full(results: list[ModelResults]) -> str:
    return "\n".join(filter(None, [against_peers(results), against_baseline(results), resources(results)]))


def summary(results: list[ModelResults]) -> str:
    """Each model's ratios alone, for a README."""
    ratios = {m.title: {c.model.name: c for c in reversed(list(comparisons(m, results)))} for m in MEASURES}
    columns = {title: by_model for title, by_model in ratios.items() if by_model}

    def cell(c: Comparison | None) -> str:
        return "" if c is None else f"{c.ratio:.2f}×"

    names = dict.fromkeys(model.name for model in results)
    rows = ([name, *(cell(by_model.get(name)) for by_model in columns.values())] for name in names)
    return table(["Against the best peer", *columns], rows)


def page_parts(path: Path, program: str = "compare.py") -> tuple[str, str]:
    """Returns the text before and after the tables. An existing page must have the marker lines."""
    begin = f"<!-- {program} writes from here -->"
    if not path.exists():
        return begin, END + "\n"
    parts = re.fullmatch(f"(.*?{re.escape(begin)}).*?({re.escape(END)}.*)", path.read_text(), re.DOTALL)
    if parts is None:
        raise SystemExit(f"{program}: {path} has no place for tables; add the lines {begin} and {END}")
    return parts[1], parts[2]


def write_into(path: Path, tables: str, program: str = "compare.py") -> None:
    before, after = page_parts(path, program)
    path.write_text(f"{before}\n\n{tables}\n{after}")
