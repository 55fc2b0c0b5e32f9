"""Results as Markdown, and how they get into a page."""

import re
from collections.abc import Iterable
from pathlib import Path

import targets
from results import COMPILE_MEMORY, COMPILE_TIME, FIRST_TOKEN, ModelResults
from targets import TARGETS, Comparison, comparisons, label

BEGIN, END = "<!-- compare.py writes from here -->", "<!-- to here -->"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else '**missed**'}"


def aim(c: Comparison) -> str:
    if c.target.aim is not None:
        return verdict(f"{c.target.aim:g}", c.ratio >= c.target.aim)
    if c.target.figure == FIRST_TOKEN and c.model.parameters < targets.SMALL_MODEL_PARAMETERS:
        return verdict(c.text(targets.SMALL_MODEL_FIRST_TOKEN), c.ours < targets.SMALL_MODEL_FIRST_TOKEN)
    return ""


def against_peers(results: list[ModelResults]) -> str:
    rows = [
        [
            f"{target.title}: {c.model.figures[target.figure].size}",
            label(c.model, results),
            c.text(c.ours),
            c.text(c.peer),
            f"`{c.setting}`",
            "{}, {}".format(*c.runs),
            f"{c.ratio:.2f}",
            verdict(f"{target.must:g}", c.met),
            aim(c),
        ]
        for target in TARGETS
        for c in comparisons(target, results)
    ]
    return table(["Measure", "Model", "gemcut", "Best peer", "Its setting", "Runs", "Ratio", "Must reach", "Aim"], rows)


def resources(results: list[ModelResults]) -> str:
    def row(model: ModelResults) -> list[str]:
        cells = [label(model, results), f"{model.bytes_per_token / 1e9:.2f} GB" if model.bytes_per_token else ""]
        share, memory = targets.bandwidth_share(model), targets.most_memory(model)
        if share is None or model.bandwidth is None:
            cells.append("")
        else:
            cells.append(verdict(f"{share:.1%} of {model.bandwidth / 1e9:g} GB/s", share >= targets.BANDWIDTH_AIM))
        cells.append("" if memory is None else verdict(f"{memory / 1e6:.0f} MB", memory < targets.MEMORY_LIMIT))
        seconds, compile_memory = (model.figures[name].ours() for name in (COMPILE_TIME, COMPILE_MEMORY))
        return [*cells, f"{seconds:.1f} s", f"{compile_memory / 1e6:.0f} MB"]

    bandwidth = f"Decode's share of the bandwidth (aim: {targets.BANDWIDTH_AIM:.0%})"
    memory = f"Private memory beyond the KV (limit: {targets.MEMORY_LIMIT / 1e6:.0f} MB)"
    return table(["Model", "Read for a token", bandwidth, memory, "Compile", "Its private memory"], map(row, results))


def full(results: list[ModelResults]) -> str:
    return against_peers(results) + "\n" + resources(results)


def summary(results: list[ModelResults]) -> str:
    """Each model's ratios alone, for a README."""
    ratios = {t.title: {c.model.name: c for c in reversed(list(comparisons(t, results)))} for t in TARGETS}
    columns = {title: by_model for title, by_model in ratios.items() if by_model}

    def cell(c: Comparison | None) -> str:
        return "" if c is None else f"{c.ratio:.2f}×" + ("" if c.met else f" (target {c.target.must:g}, missed)")

    names = dict.fromkeys(model.name for model in results)
    rows = ([name, *(cell(by_model.get(name)) for by_model in columns.values())] for name in names)
    return table(["Against the best peer", *columns], rows)


def page_parts(path: Path) -> tuple[str, str]:
    """What comes before and after the tables. A page that exists must say where they go."""
    if not path.exists():
        return BEGIN, END + "\n"
    parts = re.fullmatch(f"(.*?{re.escape(BEGIN)}).*?({re.escape(END)}.*)", path.read_text(), re.DOTALL)
    if parts is None:
        raise SystemExit(f"compare.py: {path} has no place for tables; add the lines {BEGIN} and {END}")
    return parts[1], parts[2]


def write_into(path: Path, tables: str) -> None:
    before, after = page_parts(path)
    path.write_text(f"{before}\n\n{tables}\n{after}")
