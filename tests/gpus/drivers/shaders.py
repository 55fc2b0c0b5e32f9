"""Prints what a chip's driver makes of each shader of an artifact that the chip could run."""

import argparse
from pathlib import Path

from chips import CHIPS, ROOT, Shader
from gemcut_counts import compile_shaders
from markdown_tables import table

HEADING = ("Shader", "Subgroup", "Registers", "Shared KiB", "Occupancy", "Spills", "Multiplies by",
           "Instructions for 1,024 issued")  # fmt: skip


def describe(shader: Shader, commonest: int) -> list[object]:
    shared = None if shader.shared_bytes is None else shader.shared_bytes / 1024
    row: list[object] = [shader.name, shader.subgroup, shader.registers, shared, shader.occupancy, shader.spills]
    executed = shader.hot_loops
    if executed is None or not executed.products.total():
        return [*row, None, None, None]
    scale = 1024 / executed.useful_products()
    mix = ", ".join(f"{name} {count * scale:.0f}" for name, count in executed.instructions.most_common(commonest))
    return [*row, " and ".join(executed.kinds()), executed.instructions.total() * scale, mix]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "artifact", type=Path, help="compiled with --device vulkan, or for Metal and then given to metal-to-spirv"
    )
    parser.add_argument("chip", choices=CHIPS)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the shaders' names")
    parser.add_argument("--commonest", type=int, default=4, help="how many kinds of instruction to name")
    args = parser.parse_args()

    folder = ROOT / "build" / "tests" / "drivers" / "listings" / args.chip
    compiled = compile_shaders(args.artifact, args.chip, folder, args.pattern)

    def defaults(number: int) -> str:
        found = {
            (rows, launch["workgroups"])
            for rows, step in compiled.steps.items()
            for dispatch in step
            for launch in dispatch.launches
            if launch["shader"] == number
        }
        return ", ".join(f"{rows}: {workgroups}" for rows, workgroups in sorted(found))

    rows = [[*describe(shader, args.commonest), defaults(number)] for number, shader in compiled.shaders.items()]
    print(table([*HEADING, "Commonest", "Default for rows: workgroups"], rows))
    print(f"\nMesa {compiled.mesa}. The listings are in {folder}.")


if __name__ == "__main__":
    main()
