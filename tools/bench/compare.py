#!/usr/bin/env python3
"""Measures gemcut beside llama.cpp and ik_llama.cpp on the same GGUF files, and writes tables and a chart.

The programs take turns, so that a machine's changing load falls on all. Run nothing else meanwhile.
With no MODEL, it draws saved results again.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import chart
import results
import rounds
import tables
from process import run
from programs import Gemcut, Peers, Work
from results import BASELINE, COMPILE_MEMORY, COMPILE_TIME, MEMORY, OURS, Figure, ModelResults

MEASURES = ["prefill", "decode", "depth", "first-token"]


class Model(NamedTuple):
    name: str
    path: Path
    depth: int


def parse_model(argument: str) -> Model:
    parts = re.fullmatch(r"(?:([^=/]+)=)?(.+?)(?:@(\d+))?", argument)
    if parts is None or not Path(parts[2]).is_file():
        raise argparse.ArgumentTypeError(f"{argument} names no file; give [NAME=]FILE[@DEPTH]")
    return Model(parts[1] or Path(parts[2]).stem, Path(parts[2]).absolute(), int(parts[3] or 0))


def positive(argument: str) -> int:
    if int(argument) < 1:
        raise argparse.ArgumentTypeError(f"{argument} is too few; give 1 or more")
    return int(argument)


def program(argument: str) -> Path:
    return Path(argument).absolute()


def compile_model(model: Model, gemcut: Gemcut, options: argparse.Namespace) -> ModelResults:
    """Compiling also brings both files into the page cache."""
    compiled = run(gemcut.compile_command(model.path, options.cpu))
    (test,) = gemcut.bench(Work(0, 1))
    return ModelResults(
        model.name,
        target=test["target"],
        parameters=test["model_n_params"],
        bytes_per_token=None if test["expert_weight_bytes"] else test["dense_weight_bytes"],
        bandwidth=options.bandwidth and options.bandwidth * 1e9,
        figures={
            COMPILE_TIME: Figure(samples={OURS: [compiled.seconds]}),
            COMPILE_MEMORY: Figure(samples={OURS: [compiled.private_bytes]}),
        },
    )


def measure(model: Model, saved: list[ModelResults], options: argparse.Namespace) -> None:
    """Merges each figure into `saved`, and into the file of results, as soon as it is done."""
    peers = Peers(options.llama_bench, options.ik_llama_bench, options.ik_sweep_bench, options.threads)
    settings = peers.for_rates(model.path)
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        gemcut = Gemcut(options.gemcut, Path(folder).absolute() / "model.gemcut", options.threads)
        found = compile_model(model, gemcut, options)
        builds = [gemcut]
        if options.baseline:
            builds.append(Gemcut(options.baseline, gemcut.artifact.with_stem(BASELINE), options.threads, BASELINE))
            run(builds[-1].compile_command(model.path, options.cpu))
        os.sync()  # Otherwise the first runs would share the machine with the writing of the artifacts.

        def keep(figures: dict[str, Figure]) -> None:
            if gemcut.private_bytes:
                figures[f"{MEMORY}, {next(iter(figures))}"] = Figure(samples={OURS: list(gemcut.private_bytes)})
            gemcut.private_bytes.clear()
            found.figures |= figures
            results.merge(saved, found)
            if options.results:
                results.save(saved, options.results)

        work = Work(options.p * ("prefill" in options.only), options.n * ("decode" in options.only))
        gemcut.private_bytes.clear()
        if work.prompt or work.generated:
            keep(rounds.measure_rates(builds, settings, work, options.rounds))
        if "first-token" in options.only:
            keep(rounds.measure_first_token(gemcut, peers.for_first_token(model.path), options.rounds))
        if "depth" in options.only and model.depth:
            shallow = shallow_figures(found, saved, [setting.name for setting in settings])
            deep = Work(options.p, options.n, model.depth)
            keep(rounds.measure_depth(gemcut, settings, deep, options.depth_rounds, shallow))


def shallow_figures(model: ModelResults, saved: list[ModelResults], settings: list[str]) -> dict[str, Figure]:
    for old in saved:
        figures = [old.figures.get(name, Figure()) for name in (results.PREFILL, results.DECODE)]
        if (old.name, old.target) == (model.name, model.target) and all(
            setting in figure.samples for figure in figures for setting in settings
        ):
            return old.figures
    sys.exit(f"compare.py: the depth needs every peer's prefill and decode of {model.name}; add them to --only")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "models", nargs="*", type=parse_model, metavar="[NAME=]MODEL[@DEPTH]", help="GGUF files; a depth adds its tests"
    )
    add("--llama-bench", type=program, help="a build for this machine's own CPU, or for that of --cpu")
    add("--ik-llama-bench", type=program, help="ik_llama.cpp's llama-bench, likewise")
    add("--ik-sweep-bench", type=program, help="its llama-sweep-bench, for a depth (default: beside its llama-bench)")
    add("--gemcut", type=program, default="build/bin/gemcut")
    add("--baseline", type=program, help="an earlier build's gemcut, which takes its turn in prefill and decode")
    add("--cpu", default="native", help="the instruction set that gemcut compiles for")
    add("--threads", type=positive)
    add("--bandwidth", type=float, help="what those threads can read from memory, in GB a second")
    add("--only", type=lambda text: text.split(","), default=MEASURES, help=f"some of {','.join(MEASURES)}")
    add("--rounds", type=positive, default=3, help="(default: 3)")
    add("--depth-rounds", type=positive, default=1, help="each fills the context again (default: 1)")
    add("-p", type=positive, default=512, help="tokens to prefill (default: 512)")
    add("-n", type=positive, default=32, help="tokens to decode (default: 32)")
    add("--scratch", type=Path, help="a folder with room for the largest model")
    add("--results", type=Path, help="a JSON file that keeps every sample; new figures replace its old ones")
    add("--merge", type=Path, action="append", default=[], help="another such file to take figures from")
    add("--table", type=Path, help="a Markdown page to write the full tables into")
    add("--summary", type=Path, help="one for the ratios alone")
    add("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_intermixed_args()

    if unknown := set(options.only) - set(MEASURES):
        parser.error(f"there is no measure named {min(unknown)}; use some of {','.join(MEASURES)}")
    if not options.models:
        return options
    programs = [path for path in (options.llama_bench, options.ik_llama_bench) if path]
    if not programs or not options.threads:
        parser.error("measuring needs --threads, and --llama-bench or --ik-llama-bench")
    depths = [model.depth for model in options.models if model.depth and "depth" in options.only]
    if options.ik_llama_bench and depths:
        options.ik_sweep_bench = options.ik_sweep_bench or options.ik_llama_bench.with_name("llama-sweep-bench")
        programs.append(options.ik_sweep_bench)
        if any(depth % options.p for depth in depths) or options.n > options.p:
            parser.error(
                "ik_llama.cpp fills its context -p tokens at a time; give a multiple as the depth, and -n <= -p"
            )
    for path in filter(None, [options.gemcut, options.baseline, *programs]):
        if not os.access(path, os.X_OK):
            parser.error(f"{path} is not a program; build it, or give its path")
    return options


def main() -> None:
    options = parse_options()
    pages = [page for page in [(options.table, tables.full), (options.summary, tables.summary)] if page[0]]
    for path, _ in pages:
        tables.page_parts(path)
    saved = results.load(options.results) if options.results and options.results.exists() else []
    for path in options.merge:
        for merged in results.load(path):
            results.merge(saved, merged)
    if options.bandwidth and not options.models:
        for redrawn in saved:
            redrawn.bandwidth = options.bandwidth * 1e9
    if options.results and saved:
        results.save(saved, options.results)
    for model in options.models:
        print(model.name, file=sys.stderr)
        measure(model, saved, options)
    if not saved:
        sys.exit("compare.py: there are no results to draw; name a model, or a file with --results")

    print(tables.full(saved), end="")
    for path, render in pages:
        tables.write_into(path, render(saved))
    if options.chart:
        options.chart.write_text(chart.draw(saved))


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"compare.py: {error}; check the paths given")
