"""Runs a program on a simulated chip, and reads the driver's statistics for its shaders."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hot_loops import Executed, UnmatchedLoops, hot_loops

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BIN = Path(os.environ.get("GEMCUT_BIN", ROOT / "build" / "bin"))
NOT_INSTALLED = 77

CHIPS = {
    "rdna2": "RDNA 2",
    "rdna3": "RDNA 3",
    "rdna4": "RDNA 4",
    "ampere": "Ampere",
    "iris-xe": "Iris Xe",
    "b580": "B580",
    "m1": "M1",
    "m1-metal": "M1, Metal's shaders",
}
METAL = "m1-metal"

# A multiprocessor's shared memory on GeForce Ampere, and the part of it reserved for each workgroup.
AMPERE_SHARED_BYTES, AMPERE_RESERVED_BYTES = 100 << 10, 1 << 10


@dataclass
class Shader:
    chip: str
    name: str
    statistics: dict[str, Any]  # By the driver's own names.
    file: Path

    @cached_property
    def listings(self) -> dict[str, str]:
        _, *parts = re.split(r"^=== (.*)\n", self.file.read_text(), flags=re.MULTILINE)
        return dict(zip(parts[::2], parts[1::2], strict=True))

    def declared(self, field: str) -> int | None:
        """A number from the heading of its NIR."""
        found = re.search(rf"^{field}: (\d+)", next(iter(self.listings.values()), ""), re.MULTILINE)
        return int(found[1]) if found else None

    def statistic(self, *names: str) -> int | None:
        return next((self.statistics[name] for name in names if name in self.statistics), None)

    @property
    def subgroup(self) -> int:
        return self.statistic("Max dispatch width") or self.declared("max_subgroup_size") or 32

    @property
    def registers(self) -> int | None:
        return self.statistic("VGPRs", "Number of GPRs", "Max live registers", "GPRs")

    @property
    def shared_bytes(self) -> int | None:
        return self.declared("shared_size") or (0 if self.listings else None)

    @property
    def spills(self) -> int:
        """Counts spills to memory: the driver's count or, if it only keeps an array there, that array's words."""
        counted = self.statistic("Spilled VGPRs", "Spills to memory", "Spills")
        assert counted is not None, f"the driver for {self.chip} gave no count of spills"
        return counted or -(-(self.statistic("Scratch size", "SLM size", "Scratch Memory Size", "Scratch") or 0) // 4)

    @property
    def occupancy(self) -> int | None:
        """The threads that can be resident on a SIMD of AMD's, a multiprocessor of NVIDIA's or a core of Apple's."""
        if waves := self.statistic("Subgroups per SIMD"):
            return 32 * waves  # A wave of 64 counts as two.
        if warps := self.statistic("Max warps/SM"):
            threads, shared = self.declared("workgroup_size") or 1, (self.shared_bytes or 0) + AMPERE_RESERVED_BYTES
            return threads * min(32 * warps // threads, AMPERE_SHARED_BYTES // shared)
        return self.statistic("Threads")

    @cached_property
    def hot_loops(self) -> Executed | None:
        try:
            return hot_loops(self.listings, self.subgroup, least_lanes=8 if self.chip == "iris-xe" else 16)
        except UnmatchedLoops as error:
            raise UnmatchedLoops(f"cannot count {self.name}, in {self.file}: {error}") from error

    def instructions_per_product(self, matrix_passes: int = 1) -> float | None:
        executed = self.hot_loops
        if executed is None or not executed.products.total():
            return None
        return executed.instructions.total() / executed.useful_products(matrix_passes)


@dataclass
class Run:
    output: str
    shaders: list[Shader]  # In the order in which they were made.
    dispatches: list[dict[str, Any]]


def is_installed() -> bool:
    command = [str(HERE / "run.sh"), "b580", os.devnull, "/bin/true"]
    return subprocess.run(command, check=False).returncode != NOT_INSTALLED


def run_on(chip: str, folder: Path, command: Sequence[object], **environment: str) -> Run:
    """The folder is emptied, and gets the listings."""
    shutil.rmtree(folder, ignore_errors=True)
    words = [str(word) for word in (HERE / "run.sh", chip, folder.resolve(), *command)]
    done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True, check=False)
    if done.returncode == NOT_INSTALLED:
        raise SystemExit("Mesa's drivers are not unpacked or their shims not built; run `make test-drivers`")
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed on {chip}, with status {done.returncode}:\n{done.stderr[-2000:]}")

    log = folder / "log.jsonl"
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    pipelines: dict[int, dict[str, Any]] = {}
    for record in records:
        if "pipeline" in record:
            pipelines.setdefault(record["pipeline"], {}).update(record)
    shaders = [Shader(chip, one.get("name", ""), one, folder / f"{number}.txt") for number, one in pipelines.items()]
    return Run(done.stdout, shaders, [record for record in records if "dispatch" in record])
