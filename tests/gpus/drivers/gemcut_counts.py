"""An artifact's shaders on a chip, and the launches of its steps."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from chips import BIN, Shader, run_on
from figures import PREFILL_ROWS, Figures, Use, count

ROWS = (1, 32, PREFILL_ROWS)


class Cache(NamedTuple):
    heads: int
    head_size: int
    window: int  # 0 for a global layer.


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
    def kv(self) -> Cache:
        found = re.search(r"<(\d+)x(\d+)x\w+(?:, window (\d+))?", self.cache)
        assert found is not None, self.cache
        return Cache(*(int(number or 0) for number in found.groups()))

    @property
    def main_launch(self) -> dict[str, int]:
        """Those that prepare rows or merge sums take one row at a time, or see no keys."""
        return max(self.launches, key=lambda one: (one["work_per_key"], one["rows_per_item"], one["work"]))

    @property
    def matrix_passes(self) -> int:
        """Floats go through cooperative matrices twice, as a high and a low f16 half."""
        return 1 if self.integer_products else 2


@dataclass
class Compiled:
    mesa: str  # Its version.
    shaders: dict[int, Shader]  # By the numbers that launches give.
    steps: dict[int, list[Dispatch]]  # By rows.

    def figures(self) -> Figures:
        def use(dispatch: Dispatch) -> Use:
            shader = self.shaders[dispatch.main_launch["shader"]]
            return Use(shader, dispatch.products + dispatch.products_per_key, dispatch.matrix_passes)

        prefill = [dispatch for dispatch in self.steps[PREFILL_ROWS] if dispatch.rows == PREFILL_ROWS]
        attention = defaultdict(list)
        for dispatch in prefill:
            if dispatch.products_per_key:
                attention[dispatch.kv.head_size].append(use(dispatch))
        products, decode = ([use(one) for one in step if one.products] for step in (prefill, self.steps[1]))
        figures = count(self.shaders.values(), products, attention, decode)
        figures.dispatches = sum(len(dispatch.launches) for dispatch in self.steps[1])
        return figures


def compile_shaders(artifact: Path, chip: str, folder: Path, pattern: str = "") -> Compiled:
    run = run_on(chip, folder, [BIN.parent / "tests" / "drivers" / "compile-shaders", artifact, pattern, *ROWS])
    report: dict[str, Any] = json.loads(run.output)
    shaders = {}
    for (number, name), shader in zip(report["shaders"], run.shaders, strict=True):
        shader.name, shader.file = name, shader.file.rename(folder / f"{name}.txt")
        shaders[number] = shader
    steps = {int(rows): [Dispatch(**one) for one in step] for rows, step in report["steps"].items()}
    return Compiled(re.findall(r"Mesa ([\d.]+)", report["driver"])[0], shaders, steps)
