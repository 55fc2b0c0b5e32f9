#!/usr/bin/env python3
"""Measures KL divergence against bytes for `gemcut compile --size`, beside llama.cpp's types with an importance matrix.

Each program scores its own files against its own run of the float model, over the same windows. What the results
file already holds is not measured again.
"""

import argparse
import re
import tempfile
from pathlib import Path

import quantization_report
import tables
from process import run
from quantization_report import MATCHED_TYPES, Curves, Point

PEER_TYPES = ("IQ3_XXS", "IQ3_M", "Q3_K_M", "IQ4_XS", "Q4_K_S", "Q4_K_M", "Q5_K_M")
WINDOW = 512


def absolute(path: str) -> Path:
    return Path(path).absolute()


def named(argument: str) -> tuple[str, list[Path]]:
    name, _, paths = argument.partition("=")
    files = [absolute(path) for path in paths.split(",")]
    if not paths or not all(file.exists() for file in files):
        raise argparse.ArgumentTypeError(f"{argument} is not a name, = and files that exist")
    return name, files


def figure(pattern: str, output: str) -> float:
    if (found := re.search(pattern + r" *([\d.]+)", output)) is None:
        raise SystemExit(f"compare_quantization.py: no line matches `{pattern}` in:\n{output[-1000:]}")
    return float(found[1])


def measure_peer(options: argparse.Namespace, gguf: Path, folder: Path) -> dict[str, Point]:
    imatrix, quantized = folder / "imatrix.gguf", folder / "quantized.gguf"
    common = ["-t", options.threads, "-c", WINDOW]
    gather = ["-f", options.imatrix_text, "-o", imatrix, "--no-ppl"]
    run([options.llama_bin / "llama-imatrix", "-m", gguf, *common, *gather])

    def score(model: Path, text: Path, *flags: str) -> str:
        logits = folder / f"{text.name}.logits"
        scoring = ["-f", text, "--chunks", options.chunks, "--kl-divergence-base", logits, *flags]
        return run([options.llama_bin / "llama-perplexity", "-m", model, *common, *scoring]).stdout

    for _, [text] in options.text:
        score(gguf, text)
    points = {}
    for kind in PEER_TYPES:
        run([options.llama_bin / "llama-quantize", "--imatrix", imatrix, gguf, quantized, kind, options.threads])
        scores = {name: score(quantized, text, "--kl-divergence") for name, [text] in options.text}
        points[kind] = Point(quantized.stat().st_size, {name: figure("Mean +KLD:", s) for name, s in scores.items()})
    return points


def measure_ours(options: argparse.Namespace, checkpoint: Path, size: int, folder: Path) -> Point:
    exact, quantized = folder / "float.gemcut", folder / "quantized.gemcut"
    compile_to = [options.gemcut, "compile", checkpoint, "--device", "cpu", "-o"]
    run([*compile_to, exact, "--profile", "precise"])
    run([*compile_to, quantized, "--size", size])
    scoring = ["--against", exact, "--chunks", options.chunks, "--ctx-size", WINDOW, "--threads", options.threads]
    scores = {
        name: run([options.gemcut, "perplexity", quantized, "--file", text, *scoring]).stdout
        for name, [text] in options.text
    }
    return Point(quantized.stat().st_size, {name: figure("mean KL divergence:", s) for name, s in scores.items()})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=named, metavar="NAME=CHECKPOINT,GGUF", help="two float forms of one")
    parser.add_argument("--text", type=named, action="append", metavar="NAME=FILE", help="a text to score")
    parser.add_argument("--imatrix-text", type=absolute, help="what llama.cpp calibrates on")
    parser.add_argument("--llama-bin", type=absolute, help="has llama-imatrix, llama-quantize and llama-perplexity")
    parser.add_argument("--gemcut", type=absolute, default="build/bin/gemcut")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--chunks", type=int, default=8, help="the windows to score of each text")
    parser.add_argument("--only-peer", action="store_true", help="leave gemcut for a later run")
    parser.add_argument("--results", type=absolute, required=True, help="a JSON file that keeps every figure")
    parser.add_argument("--table", type=absolute, help="a page to write the tables into")
    parser.add_argument("--chart", type=absolute, help="an SVG file to draw")
    options = parser.parse_args()
    if options.models and not (options.text and options.imatrix_text and options.llama_bin):
        parser.error("measuring needs --text, --imatrix-text and --llama-bin")
    if any(len(files) != 2 for _, files in options.models):
        parser.error("give each model as NAME=CHECKPOINT,GGUF")
    return options


def main() -> None:
    options = parse_arguments()
    results = quantization_report.load(options.results)
    for name, (checkpoint, gguf) in options.models:
        with tempfile.TemporaryDirectory() as folder:
            if name not in results:
                results[name] = Curves(measure_peer(options, gguf, Path(folder)))
                quantization_report.save(options.results, results)
            curves = results[name]
            for kind in MATCHED_TYPES:
                if kind not in curves.ours and not options.only_peer:
                    curves.ours[kind] = measure_ours(options, checkpoint, curves.peer[kind].size, Path(folder))
                    quantization_report.save(options.results, results)
    complete = {name: curves for name, curves in results.items() if len(curves.ours) == len(MATCHED_TYPES)}
    if not complete:
        return
    print(quantization_report.table(complete))
    if options.table:
        tables.write_into(options.table, quantization_report.table(complete), "compare_quantization.py")
    if options.chart:
        options.chart.write_text(quantization_report.draw(complete))


if __name__ == "__main__":
    main()
