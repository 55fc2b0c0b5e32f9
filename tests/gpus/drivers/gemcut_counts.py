"""An artifact's shaders on a chip, and the launches of its steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chips import BIN, Shader, run_on


@dataclass(frozen=True)
class Dispatch:
    """With the default schedule."""

    kernel: str
    rows: int
    products: int  # For each row.
    products_per_key: int
    integer_products: bool
    cache: str  # The type of its KV cache, if it has one.
    launches: list[dict[str, int]]

    @property
    def main_launch(self) -> dict[str, int]:
        return max(
            self.launches, key=lambda one: (one["work_per_key"] * one["workgroups"], one["work"] * one["workgroups"])
        )

    @property
    def matrix_passes(self) -> int:
        """Floats go through cooperative matrices twice, as a high and a low f16 half."""
        return 1 if self.integer_products else 2


@dataclass
class Compiled:
    driver: str
    shaders: dict[int, Shader]  # By the numbers that launches give.
    steps: dict[int, list[Dispatch]]  # By rows.


def compile_shaders(artifact: Path, chip: str, folder: Path, rows: Sequence[int], pattern: str = "") -> Compiled:
    run = run_on(chip, folder, [BIN.parent / "tests" / "drivers" / "compile-shaders", artifact, pattern, *rows])
    report: dict[str, Any] = json.loads(run.output)
    shaders = {}
    for (number, name), shader in zip(report["shaders"], run.shaders, strict=True):
        shader.name, shader.file = name, shader.file.rename(folder / f"{name}.txt")
        shaders[number] = shader
    steps = {int(rows): [Dispatch(**one) for one in step] for rows, step in report["steps"].items()}
    return Compiled(report["driver"], shaders, steps)
