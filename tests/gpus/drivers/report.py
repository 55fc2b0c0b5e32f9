"""Prints what Mesa's drivers make of the benchmark models, as Markdown, and fails if a target is missed."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from itertools import product, repeat
from pathlib import Path

from chips import BIN, CHIPS, METAL
from driver_targets import HEADING, RECORDED, Result, api_of, compile_for, compile_model, measure, recorded
from llama_cpp_counts import llama_cpp_figures
from markdown_tables import line, table
from model_headers import MODELS

TIMED = "gemma3-4b"
# On RDNA 2, llama.cpp does two f16 multiply-adds in one instruction and sums in f16. This is printed, but does not
# fail.
OUT_OF_REACH = re.compile(r"- rdna2 \S+: attention's instructions")
LEGEND = """\
After the stroke is llama.cpp's figure, or in the last three columns the target. Bold is a target missed.
Occupancy is in threads. Instructions are for 1,024 multiply-adds in prefill, and for 32 weights in decode. Attention
has a figure for each size of head. These are counts, and not speeds."""


def measure_both(case: tuple[str, Path], llama_bench: Path | None) -> tuple[Result, str]:
    """Also gives llama.cpp's build."""
    chip, artifact = case
    with tempfile.TemporaryDirectory() as folder:
        result, build = measure(artifact, chip, Path(folder, "gemcut")), recorded()["llama.cpp build"]
        if llama_bench and chip != METAL:
            build, result.peer = llama_cpp_figures(llama_bench, result.model, chip, Path(folder))
    return result, build


def seconds_to_compile(header: Path) -> float:
    """From a whole file, so that its weights are packed and written too."""
    whole = header.with_name("whole.gguf")
    subprocess.run([BIN / "gemcut-random-gguf", header, whole], check=True)
    start = time.monotonic()
    compile_for("vulkan", whole)
    return time.monotonic() - start


def record(what: list[str], results: list[Result], build: str) -> None:
    known = recorded()
    if known["mesa"] != results[0].mesa:
        known = {"mesa": results[0].mesa, "llama.cpp build": build, "llama.cpp": {}, "decode": {}}
    for result in results:
        if "decode" in what:
            known["decode"][result.key] = [result.ours.decode_instructions, result.ours.dispatches]
        if "llama.cpp" in what and result.peer:
            known["llama.cpp"][result.key], known["llama.cpp build"] = asdict(result.peer), build

    def text(value: object) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{\n" + ",\n".join(f'    "{key}": {json.dumps(one)}' for key, one in sorted(value.items())) + "\n  }"

    RECORDED.write_text("{\n" + ",\n".join(f'  "{key}": {text(value)}' for key, value in known.items()) + "\n}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-bench", type=Path, help="count its shaders, in place of the figures on record")
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=list(CHIPS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--record", nargs="+", choices=["llama.cpp", "decode"], help=f"renew these in {RECORDED.name}")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    if args.llama_bench and not args.llama_bench.is_file():
        parser.error(f"there is no {args.llama_bench}; give the path of a llama-bench that was built for Vulkan")
    if "llama.cpp" in (args.record or []) and not args.llama_bench:
        parser.error("there is nothing to record of llama.cpp; give --llama-bench")

    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(args.jobs) as pool:
        apis = {api_of(chip) for chip in args.chips}
        artifacts = {
            (model, api): pool.submit(compile_model, model, api, Path(folder))
            for model, api in product(args.models, apis)
        }
        cases = [(chip, artifacts[model, api_of(chip)].result()) for chip, model in product(args.chips, args.models)]
        print(table(HEADING, []), flush=True)
        results = []
        for result, build in pool.map(measure_both, cases, repeat(args.llama_bench)):  # noqa: B007
            print(line(result.row()), flush=True)
            results.append(result)
        print(f"\n{LEGEND} Mesa {results[0].mesa}; llama.cpp {build}{'' if args.llama_bench else ', on record'}.")
        if TIMED in args.models and "vulkan" in apis:
            seconds = seconds_to_compile(Path(folder, "vulkan", f"{TIMED}.gguf"))
            print(f"\nCompiling {TIMED} for Vulkan took {seconds:.0f} s, where the target is under 60.")

    if recorded()["mesa"] != results[0].mesa:
        print(f"\nDecode's instructions were not checked: their limits are from Mesa {recorded()['mesa']}.")
    misses = [f"- {result.key}: {miss}" for result in results for miss in result.misses()]
    alone = [result.key for result in results if not result.peer and result.chip != METAL]
    misses += [f"- {key}: nothing of llama.cpp's is on record; give LLAMA_BENCH" for key in alone]
    print("", "Missed:" if misses else "No target is missed.", *misses, sep="\n")
    if args.record:
        record(args.record, results, build)
    return 0 if all(OUT_OF_REACH.match(miss) for miss in misses) else 1


if __name__ == "__main__":
    raise SystemExit(main())
