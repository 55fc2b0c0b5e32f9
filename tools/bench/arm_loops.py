#!/usr/bin/env python3
"""Estimates the throughput of the Arm matmuls' inner loops with llvm-mca, and prints a table.

Nothing runs. llvm-mca models a core's pipelines, and takes every load to hit the first-level cache.
It needs the gguf package: use .venv/bin/python.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

FORMATS = ["q4_0", "q4_k", "q5_0", "q5_k", "q6_k", "q8_0", "iq4_xs", "mxfp4", "bf16"]

# Each target's cores, by LLVM's names, with the number of their vector pipelines. It has no model of Apple's.
CORES = {"neon": {"neoverse-n1": 2}, "neon-i8mm": {"neoverse-v1": 4, "neoverse-v2": 4}}

MULTIPLY_ADDS = {"sdot": 16, "smmla": 32, "fmla": 4}
ITERATIONS = 100
WIDTH = 1024


@dataclass(frozen=True)
class Loop:
    """A loop of one basic block."""

    instructions: tuple[str, ...]

    def count(self, pattern: str) -> int:
        return sum(bool(re.match(pattern, instruction)) for instruction in self.instructions)

    @property
    def product(self) -> str | None:
        """The instruction that multiplies weights by inputs. Beside a dot product, fmla only applies the scales."""
        return next((name for name in MULTIPLY_ADDS if self.count(name + r"\s")), None)

    @property
    def multiply_adds(self) -> int:
        if self.product == "sdot":  # Those with no lane index only add up the inputs.
            return self.count(r"sdot\s.*\]") * MULTIPLY_ADDS["sdot"]
        return self.count(self.product) * MULTIPLY_ADDS[self.product] if self.product else 0

    @property
    def unpacks(self) -> bool:
        """Whether it reads the packed matrix, as for one row, and not weights that were unpacked for many."""
        return self.count(r"(fcvtl|shll|ushr|eor|tbl)2?\s") > 0

    @property
    def spills(self) -> int:
        """The loads and stores of vectors on the stack."""
        return self.count(r"(ld|st)\w+\s+[qdsv{].*\[sp\b")


def product_loops(assembly: str) -> list[Loop]:
    """The innermost loops that multiply, in the matmuls' functions for whole strips."""
    loops = []
    for function in re.findall(r"^product\.(?!\S*\.by\d)\S*:.*?^\.Lfunc_end", assembly, re.MULTILINE | re.DOTALL):
        for block in re.split(r"^(?=\.LBB)", function, flags=re.MULTILINE)[1:]:
            label = block.partition(":")[0]
            lines = [line.partition("//")[0].strip() for line in block.splitlines()[1:]]
            instructions = [line for line in lines if line and not line.startswith(".")]
            ends = [i for i, instruction in enumerate(instructions) if instruction.endswith(label)]
            if ends:
                loops.append(Loop(tuple(instructions[: ends[0] + 1])))
    return [loop for loop in loops if loop.multiply_adds]


def write_model(file: Path, name: str) -> None:
    """One layer of Llama, with every matrix in one format. Kernels do not depend on the values, which are zeros."""
    kind = gguf.GGMLQuantizationType[name.upper()]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(1)
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(8)
    writer.add_layer_norm_rms_eps(1e-6)
    matrix = np.zeros(gguf.quant_shape_to_byte_shape((WIDTH, WIDTH), kind), np.uint8)
    parts = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    for tensor in ["token_embd", *(f"blk.0.{part}" for part in parts)]:
        writer.add_tensor(f"{tensor}.weight", matrix, raw_dtype=kind)
    for tensor in ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]:
        writer.add_tensor(f"{tensor}.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def matmul_loops(gemcut: Path, name: str, target: str) -> tuple[Loop, Loop]:
    """The loop for one row, and the one for a whole tile of rows."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_model(folder / "model.gguf", name)
        flags = ["-o", folder / "model.gemcut", "--cpu", target, "--dump-ir", folder]
        run([gemcut, "compile", folder / "model.gguf", *map(str, flags)])
        (file,) = folder.glob("*.s")
        loops = product_loops(file.read_text())
    one = min((loop for loop in loops if loop.unpacks), key=lambda loop: loop.multiply_adds)
    return one, max((loop for loop in loops if not loop.unpacks), key=lambda loop: loop.multiply_adds)


def run(command: list[str | Path], stdin: str = "") -> str:
    try:
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"there is no {command[0]}; run `make`, or give its path with --gemcut or --llvm-mca")
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout


def cycles(llvm_mca: str, loop: Loop, core: str) -> float:
    report = run(
        [llvm_mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"], "\n".join(loop.instructions)
    )
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / ITERATIONS


def cell(llvm_mca: str, loop: Loop, core: str, pipelines: int) -> str:
    """Multiply-adds in a cycle, and their share of what the core's pipelines can do with the loop's instruction."""
    rate = loop.multiply_adds / cycles(llvm_mca, loop, core)
    return f"{rate:.1f} ({rate / (pipelines * MULTIPLY_ADDS[loop.product or 'fmla']):.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [kind.name.lower() for kind in gguf.GGMLQuantizationType]
    parser.add_argument("--formats", nargs="+", default=FORMATS, choices=known, metavar="FORMAT")
    parser.add_argument("--gemcut", type=Path, default=Path(__file__).parents[2] / "build/bin/gemcut")
    parser.add_argument("--llvm-mca", default="llvm-mca-22")
    arguments = parser.parse_args()

    columns = [f"{core}, {rows}" for cores in CORES.values() for core in cores for rows in ("one row", "many")]
    print("Estimated multiply-adds in a cycle\n")
    print(f"| Format | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name in arguments.formats:
        cells = []
        for target, cores in CORES.items():
            loops = matmul_loops(arguments.gemcut, name, target)
            cells += [cell(arguments.llvm_mca, loop, *core) for core in cores.items() for loop in loops]
        print(f"| {name.upper()} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
