"""Checks a model's counts on a chip against their limits."""

import json
import operator
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chips import BIN, CHIPS, HERE, METAL
from figures import Figures
from gemcut_counts import compile_shaders
from markdown_tables import cell
from model_headers import MODELS, header
from workgroups import Fill, fills

RECORDED = HERE / "recorded.json"
HEADING = ("Chip", "Model", "Spills", "Product: occupancy", "Product: instructions", "Attention: occupancy",
           "Attention: instructions", "Workgroups", "Decode: instructions", "Dispatches")  # fmt: skip


def recorded() -> dict[str, Any]:
    """Has the version of "mesa", and by "CHIP MODEL" the figures of "llama.cpp" and the limits of "decode"."""
    return dict(json.loads(RECORDED.read_text()))


def call(*command: object) -> None:
    """Hides this machine's GPU, since whatever did not fit it would be offloaded to the CPU."""
    environment = os.environ | {"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull}
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)


def compile_for(api: str, source: Path, *flags: object) -> Path:
    artifact = source.with_suffix(".gemcut")
    call(BIN / "gemcut", "compile", source, "--device", api, "-o", artifact, *flags)
    return artifact


def api_of(chip: str) -> str:
    return "metal" if chip == METAL else "vulkan"


def compile_model(name: str, api: str, folder: Path) -> Path:
    source = folder / api / f"{name}.gguf"
    source.parent.mkdir(exist_ok=True)
    source.write_bytes(header(name, MODELS[name]))
    if api == "vulkan":
        return compile_for(api, source, "--random-weights")
    with tempfile.TemporaryDirectory() as dump:
        artifact = compile_for(api, source, "--random-weights", "--dump-ir", dump, "--layers", 0)
        call(BIN.parent / "tests/drivers/metal-to-spirv", artifact, *Path(dump).glob("*shaders.mlir"))
    return artifact


@dataclass
class Check:
    text: str  # For the table.
    misses: list[str]


def compare(what: str, ours: list[Any], limits: list[Any], is_met: Callable[[Any, Any], bool], whose: str) -> Check:
    pairs = [(one, limit) for one, limit in zip(ours, limits, strict=False) if None not in (one, limit)]
    misses = [f"{what}: {one}, against {limit} {whose}" for one, limit in pairs if not is_met(one, limit)]
    text = ", ".join(map(cell, ours))
    return Check(f"{text} / {', '.join(map(cell, limits))}" if pairs else text, misses)


@dataclass
class Result:
    chip: str
    model: str
    mesa: str
    ours: Figures
    spilling: dict[str, int]  # By shader.
    fills: list[Fill]
    peer: Figures | None = None
    decode_limits: tuple[float | None, int | None] = (None, None)  # Of instructions, and of dispatches.

    @property
    def key(self) -> str:
        return f"{self.chip} {self.model}"

    def checks(self) -> Iterator[Check]:
        """In the order of the table's columns."""
        ours, peer = self.ours, self.peer
        yield Check(
            cell(ours.spills) + (f" / {cell(peer.spills)}" if peer else ""),
            [f"{name} has {spills} spills" for name, spills in self.spilling.items()],
        )
        for field in ("product_occupancy", "product_instructions", "attention_occupancy", "attention_instructions"):
            one, limit = getattr(ours, field), getattr(peer, field, None)
            is_met = operator.ge if field.endswith("occupancy") else operator.le
            lists = [figure if isinstance(figure, list) else [figure] for figure in (one, limit)]
            yield compare(field.replace("_", "'s "), lists[0], lists[1], is_met, "in llama.cpp")

        emptiest = min(self.fills, key=lambda fill: (fill.workgroups / fill.wanted, -fill.wanted))
        short = {(fill.kernel, fill.rows): fill for fill in self.fills if fill.workgroups < fill.wanted}
        yield Check(
            f"{emptiest.workgroups} / {emptiest.wanted}",
            [
                f"{kernel} has {workgroups} workgroups of {wanted}, and {share:.0%} of {rows} rows at depth {depth}"
                for kernel, rows, depth, share, workgroups, wanted in short.values()
            ],
        )
        instructions, dispatches = self.decode_limits
        yield compare("decode's instructions", [ours.decode_instructions], [instructions], operator.le, "on record")
        yield compare("dispatches for a token", [ours.dispatches], [dispatches], operator.le, "on record")

    def misses(self) -> list[str]:
        return [miss for check in self.checks() for miss in check.misses]

    def row(self) -> list[str]:
        cells = (f"**{check.text}**" if check.misses else check.text for check in self.checks())
        return [CHIPS[self.chip], self.model, *cells]


def measure(artifact: Path, chip: str, folder: Path) -> Result:
    """Counts of instructions and occupancy on record hold only for the Mesa that gave them."""
    compiled = compile_shaders(artifact, chip, folder)
    spilling = {shader.name: shader.spills for shader in compiled.shaders.values() if shader.spills}
    result = Result(chip, artifact.stem, compiled.mesa, compiled.figures(), spilling, list(fills(compiled.steps)))
    known = recorded()
    is_comparable = known["mesa"] == result.mesa
    if is_comparable and result.key in known["llama.cpp"]:
        result.peer = Figures(**known["llama.cpp"][result.key])
    instructions, dispatches = known["decode"].get(result.key, (None, None))
    result.decode_limits = (instructions if is_comparable else None, dispatches)
    return result
